"""TVLA of traces that were recorded elsewhere, a block at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curverig_agents.leakage.align import COMPARED_SAMPLES, Samples, find_shift
from curverig_agents.leakage.capture_faults import CaptureFaults
from curverig_agents.leakage.findings import Findings
from curverig_agents.leakage.float_sums import FloatSums
from curverig_agents.leakage.sums import FIXED, GROUPS, RANDOM, RANDOM_A, Sums
from curverig_agents.leakage.thresholds import threshold
from curverig_agents.leakage.verdict import conclude
from curverig_agents.trace_files import TraceTable, read_traces
from curverig_agents.trace_files.arrays import stacked
from curverig_agents.trace_files.labels import is_fixed, read_labels
from curverig_common.captures import CaptureOptions, Part
from curverig_common.errors import InputError
from curverig_common.jobs.tvla import Stretch, TvlaResult
from curverig_common.results import Source

_VALUES_AT_ONCE = 2**21
_ROWS_AT_ONCE = 2**14
WINDOW = 2**15
"""Samples that are taken through every trace together: their sums stay in the cache."""

Groups = NDArray[np.int8]


class _Origin(NamedTuple):
    """What an export of ours knows beyond its samples."""

    source: Source
    first_sample: int = 0
    stretches: Sequence[Stretch] = ()
    timing: str | None = None
    doubts: Sequence[str] = ()


def analyse_files(files: Mapping[Part, Path], options: CaptureOptions) -> TvlaResult:
    """`files` are those that `CaptureOptions.parse` has passed."""
    if "traces" not in files:
        fixed, random = (read_traces(files[part], options) for part in ("fixed", "random"))
        return analyse(fixed, random, options.alpha, options.source, options.window, options.align)
    table = read_traces(files["traces"], options)
    labels = read_labels(files["labels"], table) if "labels" in files else table.labels
    if labels is None:
        raise InputError(
            "no labels were found: give --labels FILE, or --labels-in NAME for a file that has named parts"
        )
    if table.about and not (options.labels_in or options.fixed_label or "labels" in files):
        if not np.isin(labels, range(GROUPS)).all():
            raise InputError(f"{files['traces']}: some of its traces' groups are missing")
        groups = labels.astype(np.int8)
    else:
        groups = _halves(is_fixed(labels, options.fixed_label))
    return _test(table, groups, _origin(table, options.source), options.alpha, options.window, options.align)


def analyse(
    fixed: TraceTable,
    random: TraceTable,
    alpha: float,
    source: Source,
    window: tuple[int, int] | None = None,
    max_shift: int = 0,
) -> TvlaResult:
    both = TraceTable(stacked([fixed.samples, random.samples]), max(fixed.longest, random.longest))
    groups = _halves(np.arange(len(both.samples)) < len(fixed.samples))
    return _test(both, groups, _Origin(source), alpha, window, max_shift)


def _halves(fixed: NDArray[np.bool_]) -> Groups:
    """Each class's earlier and later traces, so that the control also catches drift."""
    groups = np.empty(len(fixed), np.int8)
    for members, (earlier, later) in ((np.flatnonzero(fixed), FIXED), (np.flatnonzero(~fixed), RANDOM)):
        groups[members] = later
        groups[members[: len(members) // 2]] = earlier
    return groups


def _origin(table: TraceTable, source: Source) -> _Origin:
    if table.about is None:
        return _Origin(source)
    from curverig_agents.leakage.trace_store import Description  # Zarr is slow to import.

    try:
        about = Description.model_validate(table.about)
    except ValueError:
        raise InputError("the export's description is damaged, or from a later release of curverig") from None
    return _Origin(about.source, about.first_sample, about.stretches, about.timing, about.doubts)


def _test(
    table: TraceTable,
    groups: Groups,
    origin: _Origin,
    alpha: float,
    window: tuple[int, int] | None,
    align: int,
) -> TvlaResult:
    counts = np.bincount(groups, minlength=GROUPS)
    for name, halves in (("fixed", FIXED), ("random", RANDOM)):
        if (count := counts[list(halves)].sum()) < 2:
            held = "only one trace" if count else "no trace"
            raise InputError(f"the {name} class has {held}, and a t-test needs two: give a row for each")
    shortest, first = table.samples.shape[1], origin.first_sample
    start, end = window or (first, first + shortest)
    samples = range(max(start, first), min(end, first + shortest))
    if not samples:
        raise InputError(
            f"the window starts at sample {start:,}, but the traces have {shortest:,}, from {first:,} on"
        )
    shifts = _shifts(table, int(np.argmax(groups >= RANDOM_A)), align)
    findings = Findings.begin(samples, threshold(alpha, len(samples), len(groups)), list(origin.stretches))
    faults, dtype = CaptureFaults(len(groups)), table.samples.dtype
    for at in samples[::WINDOW]:
        piece = range(at, min(at + WINDOW, samples.stop))
        sums = Sums(len(piece)) if dtype.kind in "iu" and dtype.itemsize <= 2 else FloatSums(len(piece))
        for these, rows in _blocks(table, range(piece.start - first, piece.stop - first), shifts):
            _require_finite(rows, these.start, piece, groups)
            faults.include(rows, these.start)
            sums.add(_as_int16(rows) if isinstance(sums, Sums) else rows, groups[these])
        findings.add_window(sums, piece)
    timing = (
        f"traces have from {shortest:,} to {table.longest:,} samples" if shortest != table.longest else None
    )
    # A campaign has judged its own capture, knowing its scope.
    doubts = origin.doubts if table.about else faults.doubts()
    return conclude(findings, counts.tolist(), origin.source, alpha, doubts, origin.timing or timing)


def _shifts(table: TraceTable, reference: int, max_shift: int) -> NDArray[np.int64]:
    none = np.zeros(len(table.samples), np.int64)
    if not max_shift:
        return none
    start = range(min(table.samples.shape[1], COMPARED_SAMPLES + 2 * max_shift))
    model = table.samples[reference, : start.stop]
    return np.array(
        [find_shift(row, model, max_shift) for _, rows in _blocks(table, start, none) for row in rows]
    )


def _blocks(table: TraceTable, columns: range, shifts: NDArray[np.int64]) -> Iterator[tuple[slice, Samples]]:
    """Those columns of each trace, once it is shifted. What a shift uncovers repeats the trace's end."""
    reach, width = int(np.abs(shifts).max()), table.samples.shape[1]
    low, high = max(columns.start - reach, 0), min(columns.stop + reach, width)
    step = min(_ROWS_AT_ONCE, max(1, _VALUES_AT_ONCE // (high - low)))
    for first in range(0, len(shifts), step):
        these = slice(first, first + step)
        rows = table.samples[these, low:high]
        if reach:
            places = np.clip(np.arange(columns.start, columns.stop) + shifts[these, None], 0, width - 1)
            rows = np.take_along_axis(rows, places - low, axis=1)
        yield these, rows


def _as_int16(rows: Samples) -> NDArray[np.int16]:
    """No t changes when every sample moves by the same amount."""
    return (rows.astype(np.int32) - 2**15 if rows.dtype.kind == "u" else rows).astype(np.int16, copy=False)


def _require_finite(rows: Samples, first_row: int, piece: range, groups: Groups) -> None:
    if rows.dtype.kind == "f" and not (fine := np.abs(rows) < np.float64(1e38)).all():
        row, column = np.argwhere(~fine)[0]
        fixed = np.isin(groups[: first_row + row + 1], FIXED)
        name, number = "fixed" if fixed[-1] else "random", np.count_nonzero(fixed == fixed[-1])
        raise InputError(f"{name} trace {number} has {rows[row, column]} at sample {piece.start + column}")
