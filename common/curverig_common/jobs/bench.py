"""`bench`: is it right, and what does it cost?"""

from typing import Literal

from curverig_common.results import Record, Result


class Mismatch(Record):
    """An edge case answered otherwise than the reference does. None is a refusal."""

    note: str
    scalar: str
    point: str
    expected: str | None
    got: str | None


class FunctionCost(Record):
    """Cycles spent in one function's own instructions, without its callees."""

    function: str
    cycles: int
    calls: int


class BenchResult(Result):
    correct: bool
    answers_checked: int
    mismatches: list[Mismatch] = []
    cycles: int
    """The median over random inputs."""
    cycles_min: int
    cycles_max: int
    cycles_kind: Literal["exact", "pipeline estimate", "noisy count"] = "exact"
    instructions: int | None = None
    flash_bytes: int
    stack_bytes: int
    static_bytes: int | None = None
    """The whole image's static data, the harness's buffers included."""
    energy_uj: float
    energy_source: Literal["measured", "simulated", "estimated"]
    energy_basis: str
    """Where the current comes from: the datasheet, an assumption or the meter."""
    energy_above_idle_uj: float | None = None
    energy_spread_uj: float | None = None
    clock_hz: int
    volts: float
    field_cycles: dict[str, int] = {}
    profile: list[FunctionCost] = []

    @property
    def verdict(self) -> str:
        return "correct" if self.correct else "incorrect"

    def _covers(self) -> list[str]:
        return [f"{self.answers_checked:,} answers, from calls in a row"]
