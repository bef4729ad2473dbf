"""A file's traces as one array, with their labels."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curverig_agents.trace_files.arrays import StoredArray, sliced
from curverig_common.errors import InputError, unknown_name
from curverig_common.jobs.capture import CaptureOptions
from curverig_common.jobs.tvla import MAX_TRACES

GROUP_ARRAY = "group"
_USUAL_NAMES = ("traces", "waves", "samples")
_MOST_SAMPLES = 10**9
_LONGEST_LABEL = 1024


class TraceTable(NamedTuple):
    samples: StoredArray
    """A row for each trace, cut to the shortest."""
    longest: int
    labels: NDArray[Any] | None = None
    about: dict[str, Any] | None = None
    """The description in an export of ours, whose labels are its groups unless others were asked for."""
    lengths: NDArray[np.int64] | None = None
    """Of each trace before it was cut, from a reader of ragged rows."""

    def each_length(self) -> NDArray[np.int64] | None:
        """None if they differ and the reader has not said how."""
        if self.lengths is not None:
            return self.lengths
        counts, widths = np.array(self.samples.uncut or [self.samples.shape]).T
        return np.repeat(widths, counts) if widths.max() == self.longest else None


def from_stored(array: StoredArray, options: CaptureOptions | None = None) -> TraceTable:
    if array.dtype.kind not in "iuf":
        raise InputError(f"its samples are not numbers, but of the type {array.dtype}")
    if min(array.shape) < 1:
        raise InputError("it holds no samples")
    rows = array.transposed() if options and options.traces_in == "columns" else array
    if len(rows) > MAX_TRACES or rows.shape[1] > _MOST_SAMPLES:
        raise InputError(
            f"its {len(rows):,} traces of {rows.shape[1]:,} samples are over the limit "
            f"of {MAX_TRACES:,} traces or {_MOST_SAMPLES:,} samples"
        )
    return TraceTable(rows, rows.shape[1])


def from_array(array: NDArray[Any]) -> TraceTable:
    return from_stored(sliced(array.shape, array.dtype, array.__getitem__))


def from_rows(rows: Sequence[NDArray[Any]], options: CaptureOptions) -> TraceTable:
    if not rows:
        raise InputError("it holds no traces")
    if any(row.ndim != 1 for row in rows):
        raise InputError("one of its traces is not a row of samples")
    lengths = [len(row) for row in rows]
    for number, length in enumerate(lengths, 1):
        check_length(f"row {number:,}", length, lengths[0], options)
    shortest = min(lengths)
    table = from_array(np.stack([row[:shortest] for row in rows]))
    return table._replace(longest=max(lengths), lengths=np.array(lengths))


def check_length(place: str, length: int, first: int, options: CaptureOptions) -> None:
    if length != first and not options.ragged:
        raise InputError(
            f"it is ragged or cut short: {place} has {length:,} values, and the first {first:,}. "
            "If the operation's time varies, --ragged tests that for a timing leak"
        )


def from_named(
    names: Collection[str],
    traces: Callable[[str], TraceTable],
    values: Callable[[str], StoredArray],
    options: CaptureOptions,
    attributes: dict[str, Any] | None = None,
) -> TraceTable:
    """From a file of several arrays. `traces` and `values` open one of `names`."""
    about = attributes if attributes and "curverig_format" in attributes else None
    labels = options.labels_in or (GROUP_ARRAY if about else None)
    if not names:
        raise InputError("it holds no array")
    for name in (options.array, labels):
        if name and name not in names:
            raise unknown_name("array", name, names)
    others = [name for name in names if name != labels]
    usual = [name for name in others if name.lower() in _USUAL_NAMES]
    candidates = [options.array] if options.array else usual or others
    if len(candidates) != 1:
        held = ", ".join(sorted(names)[:20])
        raise InputError(f"it holds {held}: say with --array which has the traces")
    table = traces(candidates[0])._replace(about=about)
    return table._replace(labels=one_for_each(values(labels), table)) if labels else table


def one_for_each(labels: StoredArray, table: TraceTable) -> NDArray[Any]:
    count = len(table.samples)
    if labels.shape not in ((1, count), (count, 1)):
        found = " by ".join(f"{size:,}" for size in labels.shape if size != 1) or "1"
        raise InputError(f"there are {found} labels for {count:,} traces")
    if labels.itemsize > _LONGEST_LABEL:
        raise InputError(f"its labels are over the limit of {_LONGEST_LABEL:,} bytes each")
    return labels[:].ravel()
