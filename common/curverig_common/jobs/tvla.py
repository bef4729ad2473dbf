"""`tvla`: does the power differ between fixed and random inputs?"""

import math
from collections.abc import Iterable
from typing import Literal

from curverig_common.results import Place, Record, Result

_TEST_SETS = {
    "scalar": "a fixed scalar against random ones",
    "point": "a fixed point against random ones",
    "special-scalars": "special scalars against random ones",
    "special-points": "special points against random ones",
}


class TCurve(Record):
    """First-order t for drawing: the extremes of each run of `step` samples, from `start`."""

    start: int
    step: int
    low: list[float]
    high: list[float]


class Growth(Record):
    traces: int
    max_t: float


class LeakingPlace(Place):
    max_t: float
    samples: int
    """How many of its samples leak."""


class Stretch(Record):
    """Samples that the firmware marks as loading its input or writing its output."""

    label: str
    start: int
    end: int
    max_t: float | None = None


def covered_by(stretches: Iterable[Stretch]) -> int:
    """How many samples lie in any of them."""
    total = reached = 0
    for start, end in sorted((each.start, each.end) for each in stretches):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def percentage(part: int, whole: int) -> str:
    """To two figures or so. Only all is 100%, and only none is 0%."""
    if not 0 < part < whole:
        return "100%" if part >= whole else "0%"
    value = min(100 * part / whole, 99.9)
    decimals = max(1, 1 - math.floor(math.log10(value)))
    return f"{value:.{decimals}f}".rstrip("0").rstrip(".") + "%"


class TvlaResult(Result):
    verdict: Literal["leak", "not-detected", "inconclusive"]
    reason: str
    traces: int
    fixed_traces: int
    samples: int
    samples_per_cycle: float = 1
    covered_cycles: tuple[int, int] | None = None
    test_set: str | None = None
    noise: float | None = None
    alpha: float
    threshold: float
    """What a leak must pass at least. A sample with few degrees of freedom must pass more."""
    max_t: float
    max_t_sample: int
    leaking_samples: int
    second_order_max_t: float
    second_order_max_t_sample: int
    both_halves_samples: int
    """The classic reading: samples beyond 4.5, with one sign, in two independent halves."""
    detectable_effect: float
    """In sigmas: a difference of means this large would very probably have been found."""
    control_max_t: float | None = None
    """Random against random, in which chance must explain every difference."""
    retaken: int = 0
    growth: list[Growth] = []
    curve: TCurve
    stretches: list[Stretch] = []
    leaking_functions: list[LeakingPlace] = []
    leaking_lines: list[LeakingPlace] = []
    call_cycles: int | None = None
    """The length of the call that `covered_cycles` is part of: the longest, where they vary."""
    function: str | None = None
    fixed_randomness: bool | None = None
    timing: str | None = None
    """How the classes differ in length, where that is the leak."""
    trace_samples: int | None = None
    """In a user's capture, the length of the longest trace."""
    misaligned: bool | None = None
    """Whether delays put a cycle of the code at different samples in different traces."""

    def marked_samples(self) -> int:
        return covered_by(self.stretches)

    def share(self) -> str | None:
        """How much of the call or the trace the window is, where that is known."""
        if self.covered_cycles and self.call_cycles:
            start, end = self.covered_cycles
            return f"{percentage(end - start, self.call_cycles)} of the call"
        return f"{percentage(self.samples, self.trace_samples)} of the trace" if self.trace_samples else None

    def _covers(self) -> list[str]:
        parts = [self._window()]
        if self.function:
            parts.append(f"in the first call of {self.function}")
        if self.test_set:
            parts.append(_TEST_SETS.get(self.test_set, f"test set {self.test_set}"))
        if self.noise is not None:
            parts.append(f"simulated noise {self.noise:g}")
        if marked := self.marked_samples():
            labels = ", ".join(dict.fromkeys(each.label for each in self.stretches))
            parts.append(f"{percentage(marked, self.samples)} of the window marked and left out ({labels})")
        if self.fixed_randomness:
            parts.append("fixed randomness")
        if self.misaligned:
            parts.append("traces misaligned by delays, and only their common part tested")
        return parts

    def _window(self) -> str:
        start, end = self.covered_cycles or (self.curve.start, self.curve.start + self.samples)
        window = f"{'cycles' if self.covered_cycles else 'samples'} {start:,} to {end:,}"
        if share := self.share():
            return f"{window}, {share}"
        return f"{window} of a call of unrecorded length" if self.covered_cycles else window
