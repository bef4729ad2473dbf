"""TVLA of traces that were recorded elsewhere, a block at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from curverig_agents.jobs.context import JobContext, Stopwatch
from curverig_agents.leakage.align import COMPARED_SAMPLES, Samples, find_shift
from curverig_agents.leakage.capture_faults import CaptureFaults, resolution
from curverig_agents.leakage.findings import Findings
from curverig_agents.leakage.float_sums import FloatSums
from curverig_agents.leakage.lengths import Timing, compare_lengths
from curverig_agents.leakage.origin import Description, Origin
from curverig_agents.leakage.sums import FIXED, GROUPS, RANDOM, RANDOM_A, Sums
from curverig_agents.leakage.verdict import conclude
from curverig_agents.trace_files import TraceTable, read_traces
from curverig_agents.trace_files.arrays import stacked
from curverig_agents.trace_files.labels import is_fixed, read_labels
from curverig_common.errors import InputError
from curverig_common.jobs.capture import CaptureOptions, Part
from curverig_common.jobs.tvla import TvlaResult
from curverig_common.results import Source

_VALUES_AT_ONCE = 2**21
_ROWS_AT_ONCE = 2**14
WINDOW = 2**15
"""Samples that are taken through every trace together: their sums stay in the cache."""
_UNWATCHED = JobContext()

Groups = NDArray[np.int8]


def analyse_files(
    files: Mapping[Part, Path], options: CaptureOptions, context: JobContext = _UNWATCHED
) -> TvlaResult:
    """`files` are those that `CaptureOptions.parse` has passed."""
    if "traces" not in files:
        fixed, random = (read_traces(files[part], options) for part in ("fixed", "random"))
        return analyse(fixed, random, options.alpha, options.source, options.window, options.align, context)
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
    origin = _origin(table, options.source)
    return _test(table, groups, origin, options.alpha, options.window, options.align, context)


def analyse(
    fixed: TraceTable,
    random: TraceTable,
    alpha: float,
    source: Source,
    window: tuple[int, int] | None = None,
    max_shift: int = 0,
    context: JobContext = _UNWATCHED,
) -> TvlaResult:
    each = fixed.each_length(), random.each_length()
    lengths = None if each[0] is None or each[1] is None else np.concatenate([each[0], each[1]])
    longest = max(fixed.longest, random.longest)
    both = TraceTable(stacked([fixed.samples, random.samples]), longest, lengths=lengths)
    groups = _halves(np.arange(len(both.samples)) < len(fixed.samples))
    return _test(both, groups, Origin(source=source), alpha, window, max_shift, context)


def _halves(fixed: NDArray[np.bool_]) -> Groups:
    """Each class's earlier and later traces, so that the control also catches drift."""
    groups = np.empty(len(fixed), np.int8)
    for members, (earlier, later) in ((np.flatnonzero(fixed), FIXED), (np.flatnonzero(~fixed), RANDOM)):
        groups[members] = later
        groups[members[: len(members) // 2]] = earlier
    return groups


def _origin(table: TraceTable, source: Source) -> Origin:
    try:
        return Origin(source=source) if table.about is None else Description.model_validate(table.about)
    except ValueError:
        raise InputError("the export's description is damaged, or from a later release of curverig") from None


def _test(
    table: TraceTable,
    groups: Groups,
    origin: Origin,
    alpha: float,
    window: tuple[int, int] | None,
    align: int,
    context: JobContext,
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
    context.log(f"testing {len(samples):,} samples of {len(groups):,} traces")
    shifts = _shifts(table, int(np.argmax(groups >= RANDOM_A)), align)
    # A campaign has judged its own timing and its own capture, knowing its bench.
    is_export = table.about is not None
    if not is_export:
        origin = _with_lengths(origin, table, groups, alpha)
    findings = Findings.of(origin, samples, counts.tolist(), alpha)
    faults, dtype = CaptureFaults(len(groups)), table.samples.dtype
    stopwatch = Stopwatch(context, len(samples) * len(groups))
    for at in samples[::WINDOW]:
        piece = range(at, min(at + WINDOW, samples.stop))
        sums = Sums(len(piece)) if dtype.kind in "iu" and dtype.itemsize <= 2 else FloatSums(len(piece))
        step = origin.step
        for these, rows in _blocks(table, range(piece.start - first, piece.stop - first), shifts):
            _require_finite(rows, these.start, piece, groups)
            faults.include(rows, these.start)
            if not (is_export or these.start):
                step = resolution(rows)
            sums.add(_as_int16(rows) if isinstance(sums, Sums) else rows, groups[these])
            stopwatch.advance(rows.size)
        findings.add_window(sums, piece, step=step)
    if not is_export:
        origin.doubts += faults.doubts()
    return conclude(findings, counts.tolist(), alpha, origin)


def _with_lengths(origin: Origin, table: TraceTable, groups: Groups, alpha: float) -> Origin:
    shortest, longest = table.samples.shape[1], table.longest
    span = f"traces have from {shortest:,} to {longest:,} samples"
    if shortest == longest:
        timing = Timing()
    elif (lengths := table.each_length()) is None:
        timing = Timing(doubt=f"{span}, and this format does not give the length of each")
    else:
        fixed, random = (Counter(lengths[np.isin(groups, side)].tolist()) for side in (FIXED, RANDOM))
        timing = compare_lengths(fixed, random, alpha, span)
    return Origin(
        source=origin.source,
        trace_samples=longest,
        misaligned=shortest != longest,
        timing=timing.leak,
        doubts=[timing.doubt] if timing.doubt else [],
    )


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
