"""Tells the formats apart, by their first bytes where they have such."""

import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from curverig_agents.trace_files import numpy_files
from curverig_agents.trace_files.project import read_project
from curverig_agents.trace_files.table import TraceTable
from curverig_agents.trace_files.text import read_text
from curverig_common.errors import InputError
from curverig_common.jobs.capture import CaptureOptions
from curverig_common.user_files import NotTextError, about_file

_ZARR_FILES = ("zarr.json", ".zarray", ".zgroup")
_MOST_MEMBERS = 100_000


class _Scratch:
    """A temporary folder, made when it is first needed, that goes with this object."""

    @cached_property
    def folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="curverig-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


def read_traces(path: Path, options: CaptureOptions | None = None) -> TraceTable:
    """The samples stay in the file, or in a temporary one, until they are asked for."""
    require_stored(path)
    options, scratch = options or CaptureOptions(), _Scratch()
    with blamed_on(path):
        table = _read(path, options, scratch)

    def read(rows: slice, columns: slice, _kept_alive: _Scratch = scratch) -> NDArray[Any]:
        with blamed_on(path):
            return table.samples.read(rows, columns)

    return table._replace(samples=replace(table.samples, read=read))


def require_stored(path: Path) -> None:
    """Every reader goes through its file more than once."""
    path.stat()  # A file that is absent is not a damaged one.
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a pipe or a device: save its content as a file first")


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    with about_file(path):
        try:
            yield
        except InputError:
            raise
        except MemoryError:
            raise InputError("reading it takes more memory than there is") from None
        except Exception as error:  # The formats' libraries answer damage with errors of many types.
            of_the_system = isinstance(error, OSError) and error.errno and error.strerror
            raise InputError(of_the_system or f"it is damaged or cut short: {error}") from None


def _read(path: Path, options: CaptureOptions, scratch: _Scratch) -> TraceTable:
    """The libraries are slow to import, so each waits for a file that needs it."""
    if path.is_dir():
        return _read_folder(path, options)
    with path.open("rb") as file:
        head = file.read(8)
    if not head:
        raise InputError("it is empty")
    if head.startswith(numpy_files.MAGIC):
        return numpy_files.read_npy(path, options)
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return _read_folder(_unpacked(path, scratch.folder), options)
    if head.startswith(b"\x89HDF"):
        from curverig_agents.trace_files.hdf5 import read_hdf5

        return read_hdf5(path, options)
    if path.suffix.lower() == ".trs":
        from curverig_agents.trace_files.trs import read_trs

        return read_trs(path, options)
    if path.suffix.lower() == ".cwp":
        return read_project(path, options)
    try:
        return read_text(path, options, scratch.folder / "samples")
    except NotTextError:
        known = ".npy, .npz, .cwp, .trs, .ets, HDF5, Zarr or CSV"
        raise InputError(f"it is in no known format: give {known}") from None


def _read_folder(folder: Path, options: CaptureOptions) -> TraceTable:
    if any((folder / name).exists() for name in _ZARR_FILES):
        from curverig_agents.trace_files.zarr_arrays import read_zarr

        return read_zarr(folder, options)
    if projects := sorted(folder.glob("*.cwp")):
        if len(projects) > 1:
            raise InputError(f"it holds several projects: {', '.join(each.name for each in projects)}")
        return read_project(projects[0], options)
    return numpy_files.read_npy_folder(folder, options)


def _unpacked(path: Path, folder: Path) -> Path:
    """zipfile makes no links, writes nothing outside `folder`, and stops at each member's stated size."""
    with zipfile.ZipFile(path) as archive:
        if len(archive.infolist()) > _MOST_MEMBERS:
            raise InputError(f"it is over the limit of {_MOST_MEMBERS:,} files in an archive")
        size, free = sum(member.file_size for member in archive.infolist()), shutil.disk_usage(folder).free
        if size > free // 2:
            raise InputError(f"it unpacks to {size:,} bytes, over half of what is free in TMPDIR")
        archive.extractall(folder)
    inside = [each for each in folder.iterdir() if each.name != "__MACOSX"]
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder
