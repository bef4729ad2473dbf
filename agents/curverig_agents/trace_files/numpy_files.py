"""NumPy's .npy, and a folder of them, which is also what an .npz unpacks to."""

import io
from pathlib import Path
from typing import IO, Any

import numpy as np

from curverig_agents.trace_files.arrays import StoredArray, raw_array, two_dimensions
from curverig_agents.trace_files.pickled import read_object_array
from curverig_agents.trace_files.table import TraceTable, from_named, from_rows, from_stored
from curverig_common.errors import InputError
from curverig_common.jobs.capture import CaptureOptions
from curverig_common.user_files import read_json

MAGIC = np.lib.format.MAGIC_PREFIX
ABOUT_FILE = "about.json"
_MOST_PICKLED_BYTES = 4 * 2**30


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """A .npy file's shape, whether it is stored by columns, and its type."""
    npy: Any = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    # NumPy would read as much as the header claims for itself, and only then find it too long.
    start, head = file.tell(), io.BytesIO(file.read(2**17))
    shape, by_columns, dtype = read(head)
    file.seek(start + head.tell())
    return shape, by_columns, dtype


def open_npy(path: Path) -> StoredArray:
    with path.open("rb") as file:
        shape, by_columns, dtype = _read_header(file)
        offset = file.tell()
    if dtype.hasobject:
        raise InputError(f"{path.name} holds pickled objects: save it as plain numbers or text")
    rows, columns = two_dimensions(shape)
    if by_columns:
        return raw_array(path, offset, (columns, rows), dtype).transposed()
    return raw_array(path, offset, (rows, columns), dtype)


def read_npy(path: Path, options: CaptureOptions) -> TraceTable:
    with path.open("rb") as file:
        shape, _, dtype = _read_header(file)
        if not dtype.hasobject:
            return from_stored(open_npy(path), options)
        if path.stat().st_size > _MOST_PICKLED_BYTES:
            raise InputError("its pickle is over the limit of 4 GiB: save the traces as a plain array")
        return from_rows(read_object_array(file.read(), shape), options)


def read_npy_folder(folder: Path, options: CaptureOptions) -> TraceTable:
    paths, about = {path.stem: path for path in folder.glob("*.npy")}, folder / ABOUT_FILE
    if not paths:
        raise InputError("it holds no .npy file, Zarr array or ChipWhisperer project")
    return from_named(
        paths,
        lambda name: read_npy(paths[name], options),
        lambda name: open_npy(paths[name]),
        options,
        read_json(about) if about.exists() else None,
    )
