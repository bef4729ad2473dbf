"""CSV as oscilloscopes, spreadsheets and people save it. The numbers are spooled to a binary file."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from curverig_agents.trace_files.arrays import StoredArray, raw_array
from curverig_agents.trace_files.cells import NUMBER, Line, NumberReader, lines_of
from curverig_agents.trace_files.table import TraceTable, check_length, from_stored
from curverig_common.errors import InputError, unknown_name
from curverig_common.jobs.capture import CaptureOptions

_TIME = re.compile(r"(time|t|x|x-axis|seconds?|sample|sequence|zeit|temps)([ _]*[(\[/].*|[ _][mun]?s)?", re.I)
_CHANNEL = re.compile(r"(trace|wave(form)?|capture|segment|ch(annel)?)[ _#]*(\d+|[a-h])\b.*", re.I)
_COUNTERS = {"", "#", "id", "index", "n", "no", "number", "trace"}
LABEL_HEADERS = {"label", "labels", "class", "group"}
# Fewer values may rise evenly by chance.
_SHORTEST_AXIS = 8


def read_text(path: Path, options: CaptureOptions, spool: Path) -> TraceTable:
    headers, lines = _split_head(lines_of(path), options)
    first = next(lines)
    headers = [cells for cells in headers if len(cells) >= len(first.cells)]
    names = [cell.lower() for cell in headers[-1]] if headers else []
    label_at = _label_column(names, options)
    counted = len(names) == len(first.cells) > 1 and names[0] in _COUNTERS and label_at != 0
    skipped = {
        at for at, name in enumerate(names) if name in LABEL_HEADERS or at == label_at or (counted and not at)
    }
    timed = any(_TIME.fullmatch(cells[0]) for cells in headers)
    later_times = {at for cells in headers for at, cell in enumerate(cells) if at and _TIME.fullmatch(cell)}
    if len(later_times) != 1 or timed:  # Several are the samples' units, or their names.
        later_times = set()
    skipped |= later_times & set(range(len(first.cells)))
    channels = any(map(_names_channels, headers))

    reader, labels, width = NumberReader(), [], len(first.cells) - len(skipped)
    count = full_lines = 0
    shortest = longest = width
    widths: list[int] = []
    with spool.open("wb") as file:
        for line in itertools.chain([first], lines):
            values = reader.read(line, skipped)
            check_length(f"line {line.number}", len(line.cells), len(first.cells), options)
            shortest, longest = min(shortest, len(values)), max(longest, len(values))
            if options.ragged:
                widths.append(len(values))
            count, full_lines = count + 1, full_lines + (shortest == width)
            file.write(values[:width].tobytes().ljust(8 * width, b"\0"))
            if label_at is not None:
                labels.append("".join(line.cells[label_at : label_at + 1]))
    reader.finish()

    stored = raw_array(spool, 0, (count, width), np.dtype(np.float64))
    rising = width > 1 and _rises_evenly(stored[:256, :1].ravel(), 0.5, 2 if timed else _SHORTEST_AXIS)
    way = options.traces_in or _orientation(
        timed or bool(later_times), rising, channels, label_at is not None
    )
    axis = int((timed and not counted) or rising)
    if way == "rows":
        table = from_stored(_from_column(axis, stored.cut(count, shortest)))
        table = table._replace(longest=longest - axis, lengths=np.array(widths) - axis if widths else None)
        return table._replace(labels=np.array(labels) if labels else None)
    if label_at is not None or longest > width:
        raise InputError("with traces in columns, labels need a file, and no line may outgrow the first")
    table = from_stored(_from_column(axis, stored.cut(full_lines, width)).transposed())
    # A column is as long as the lines that reach it.
    lengths = count - np.searchsorted(np.sort(widths), np.arange(axis, width), side="right")
    return table._replace(longest=count, lengths=lengths)


def _split_head(lines: Iterator[Line], options: CaptureOptions) -> tuple[list[list[str]], Iterator[Line]]:
    """The last two lines before the numbers, which may hold names and units; and the lines from there."""
    headers: list[list[str]] = []
    # A word and then numbers: a setting if a header follows, and otherwise a trace that must not be lost.
    doubtful: list[Line] = []
    words = {*_COUNTERS, *LABEL_HEADERS, (options.labels_in or "").lower()} - {""}
    had_axis = False
    for line in lines:
        cells = line.cells
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        named = cells[0].lower() in words or _TIME.fullmatch(cells[0])
        axis = not had_axis and _numbers_the_columns(cells if cells[0] else cells[1:])
        if named or axis or 2 * numbers <= len(cells):
            headers, doubtful, had_axis = [*headers[-1:], cells], [], had_axis or axis
        elif not NUMBER.fullmatch(cells[0]) and len(doubtful) < 100:
            doubtful.append(line)
        else:
            doubtful = [each for each in doubtful if len(each.cells) == len(cells)]
            return headers, itertools.chain(doubtful, [line], lines)
    if doubtful:
        return headers, iter(doubtful)
    raise InputError("it holds no line of numbers")


def _names_channels(header: list[str]) -> bool:
    names = [cell for cell in header[1:] or header if not _TIME.fullmatch(cell)]
    return bool(names) and all(map(_CHANNEL.fullmatch, names))


def _numbers_the_columns(cells: list[str]) -> bool:
    """The header that pandas writes, or one of times."""
    if len(cells) > 2 and cells == [str(index) for index in range(len(cells))]:
        return True
    return all(map(NUMBER.fullmatch, cells)) and _rises_evenly(
        np.array([cell.replace(",", ".") for cell in cells], float), 0.01, _SHORTEST_AXIS
    )


def _rises_evenly(values: NDArray[np.float64], tolerance: float, at_least: int) -> bool:
    if len(values) < at_least or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool(steps.min() > 0 and np.abs(steps - steps.mean()).max() <= tolerance * steps.mean())


def _label_column(names: list[str], options: CaptureOptions) -> int | None:
    if not options.labels_in:
        return None
    if names and options.labels_in.lower() not in names:
        raise unknown_name("column", options.labels_in, names)
    if names.count(options.labels_in.lower()) != 1:
        raise InputError(f"its header needs one column named {options.labels_in!r}")
    return names.index(options.labels_in.lower())


def _orientation(timed: bool, rising: bool, channels: bool, labelled: bool) -> str:
    if labelled:
        return "rows"
    if channels or (timed and rising):
        return "columns"
    if timed or rising:
        raise InputError(
            "one of its columns may count the samples or the traces: "
            "give --traces-in columns or --traces-in rows"
        )
    return "rows"


def _from_column(first: int, array: StoredArray) -> StoredArray:
    return StoredArray(
        (len(array), array.shape[1] - first),
        array.dtype,
        lambda rows, columns: array[rows, columns.start + first : columns.stop + first],
    )
