"""HDF5, and eShard's .ets, which is HDF5. Whatever would lead into another file is refused."""

import math
from pathlib import Path
from typing import Any

import h5py

from curverig_agents.trace_files.arrays import StoredArray, check_chunk_size, sliced
from curverig_agents.trace_files.table import TraceTable, from_named, from_stored
from curverig_common.errors import InputError
from curverig_common.jobs.capture import CaptureOptions


def read_hdf5(path: Path, options: CaptureOptions) -> TraceTable:
    links: dict[str, Any] = {}
    with h5py.File(path, "r") as file:
        file.visititems_links(links.__setitem__)  # It follows hard links only.
        for name, link in links.items():
            if isinstance(link, h5py.ExternalLink):
                raise InputError(f"{name!r} is a link to another file, and those are not followed")
        names = [name for name in links if isinstance(file.get(name), h5py.Dataset)]
    return from_named(
        names, lambda name: from_stored(_open(path, name), options), lambda name: _open(path, name), options
    )


def _open(path: Path, name: str) -> StoredArray:
    def take(index: Any) -> Any:
        with h5py.File(path, "r") as file:
            return file[name][index]

    with h5py.File(path, "r") as file:
        dataset = file[name]
        # Before its shape, for which a virtual dataset may open its sources.
        if dataset.is_virtual or dataset.external:
            raise InputError(f"{name!r} keeps its values in other files, and those are not read")
        if chunks := dataset.chunks:
            check_chunk_size(math.prod(chunks) * dataset.dtype.itemsize)
            needed = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, chunks, strict=True))
            whole = dataset.id.get_num_chunks() >= needed
        else:
            whole = dataset.id.get_storage_size() >= dataset.nbytes
        if not whole:
            raise InputError(f"it is cut short: part of {name!r} was never written")
        return sliced(dataset.shape, dataset.dtype, take)
