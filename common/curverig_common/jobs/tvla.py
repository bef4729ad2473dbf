"""`tvla`: does the power differ between fixed and random inputs?"""

from typing import Literal

from curverig_common.results import Place, Record, Result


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
    """How many of its samples are over the threshold."""


class Stretch(Record):
    """Samples that the firmware marks as loading its input or writing its output."""

    label: str
    start: int
    end: int
    max_t: float | None = None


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
    """Random against random, which must stay under the threshold."""
    retaken: int = 0
    growth: list[Growth] = []
    curve: TCurve
    stretches: list[Stretch] = []
    leaking_functions: list[LeakingPlace] = []
    leaking_lines: list[LeakingPlace] = []
    call_cycles: int | None = None
    """The length of the call that `covered_cycles` is part of."""
    function: str | None = None
    fixed_randomness: bool | None = None
    timing: str | None = None
    """How the classes differ in length, where that is the leak."""

    def _covers(self) -> list[str]:
        if not self.covered_cycles:
            return [f"{self.samples:,} samples"]
        return ["cycles {:,} to {:,}".format(*self.covered_cycles)]
