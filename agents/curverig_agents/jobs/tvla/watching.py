"""What a campaign sees besides the samples: the calls' lengths, and the health of its captures."""

from collections.abc import Sequence

from curverig_agents.benches.base import Capture, Trace
from curverig_agents.jobs.tvla.checkpoint import State
from curverig_agents.leakage.sums import FIXED
from curverig_agents.leakage.thresholds import threshold

_MOST_RETAKEN = 0.1


def note_calls(state: State, traces: Sequence[Trace], capture: Capture) -> None:
    """For calls that ran to their end."""
    for trace, answer in zip(traces, capture.answers, strict=True):
        (state.fixed_cycles if trace.group in FIXED else state.random_cycles).add(answer.cycles)
        state.shortest = min(state.shortest, answer.cycles)
        state.longest = max(state.longest, answer.cycles)
    for trace, level in zip(traces, capture.levels, strict=False):
        (state.early_levels if 2 * trace.number < state.traces else state.late_levels).add(level)


def timing_leak(state: State, exact_cycles: bool, alpha: float) -> str | None:
    if exact_cycles:
        differs = state.shortest != state.longest
    else:
        differs = state.fixed_cycles.t_against(state.random_cycles) > threshold(alpha, 1, sum(state.counts))
    return f"calls take from {state.shortest:,} to {state.longest:,} cycles" if differs else None


def capture_doubts(state: State, windows: int, alpha: float) -> list[str]:
    doubts, traces = [], sum(state.counts)
    if state.retaken > _MOST_RETAKEN * traces * windows:
        doubts.append(f"{state.retaken:,} captures clipped, lost their trigger or were wrongly answered")
    if (drift := state.early_levels.t_against(state.late_levels)) > threshold(alpha, 1, traces):
        doubts.append(f"the mean level drifts between early and late traces, with |t| = {drift:.1f}")
    return doubts
