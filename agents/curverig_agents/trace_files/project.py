"""ChipWhisperer's projects. Its own loader unpickles, so this reads only the traces' arrays."""

import re
from pathlib import Path, PureWindowsPath

from curverig_agents.trace_files.arrays import StoredArray, stacked
from curverig_agents.trace_files.numpy_files import open_npy
from curverig_agents.trace_files.table import TraceTable, check_length, from_stored
from curverig_common.errors import InputError
from curverig_common.jobs.capture import CaptureOptions
from curverig_common.user_files import read_text_file


def read_project(path: Path, options: CaptureOptions) -> TraceTable:
    segments = [_open_segment(*files) for files in _segments(path)]
    if not segments:
        raise InputError("it holds no traces")
    widths, row = [segment.shape[1] for segment in segments], 1
    for segment, width in zip(segments, widths, strict=True):
        check_length(f"row {row:,}", width, widths[0], options)
        row += len(segment)
    return from_stored(stacked(segments))._replace(longest=max(widths))


def project_files(path: Path) -> list[Path]:
    """All that `read_project` reads."""
    return [path, *(file for files in _segments(path) for file in files)]


def _segments(path: Path) -> list[tuple[Path, Path]]:
    """The settings file and the array of each segment that is enabled."""
    project = _settings(path)
    configs = [
        _below(path.parent, name)
        for key, name in project.items()
        if key.startswith("tracefile")
        and project.get(key.replace("tracefile", "enabled"), "").lower() != "false"
    ]
    return [(each, _below(each.parent, f"{_settings(each)['prefix']}traces.npy")) for each in configs]


def _open_segment(config: Path, traces: Path) -> StoredArray:
    # The array has spare rows of zeros.
    stored, count = open_npy(traces), int(_settings(config)["numtraces"])
    if not 0 <= count <= len(stored):
        raise InputError(f"{traces.name} holds {len(stored):,} traces, and the project counts {count:,}")
    return stored.cut(count, stored.shape[1])


def _below(folder: Path, name: str) -> Path:
    relative = PureWindowsPath(name)
    if relative.anchor or ".." in relative.parts:
        raise InputError(f"it names {name!r}, which is outside the project's folder")
    path = folder.joinpath(*relative.parts)
    if not path.is_file():
        raise InputError(f"the project's file {name} is missing: it needs its data folder with it")
    return path


def _settings(path: Path) -> dict[str, str]:
    pairs = re.findall(r"^[ \t]*(\w+)[ \t]*=(.*)$", read_text_file(path), re.MULTILINE)
    return {key.lower(): value.strip().strip('"') for key, value in pairs}
