"""`bench`: is it right, and what does it cost?"""

from typing import Literal

from curverig_common.jobs.base import (
    JobKind,
    Judgement,
    Result,
    Rows,
    lines,
)
from curverig_common.jobs.inputs import QuotedInputs
from curverig_common.results import Record

_SHOWN = 5


class Mismatch(QuotedInputs):
    """An edge case answered otherwise than the reference does. None is a refusal."""

    note: str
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

    def covers(self) -> list[str]:
        return [f"{self.answers_checked:,} answers, from calls in a row"]

    def judge(self) -> Judgement:
        if self.correct:
            return Judgement("good", "Correct", f"All {self.answers_checked:,} answers match the reference.")
        # Only a verification answers with nothing.
        if forged := [each.note for each in self.mismatches if each.expected is None and each.got == ""]:
            return Judgement(
                "bad", "Accepts a bad signature", f"It should have refused: {'; '.join(forged)}."
            )
        detail = f"{len(self.mismatches):,} of {self.answers_checked:,} answers differ from the reference."
        return Judgement("unsure", "Differs on edge cases", detail)

    def rows(self) -> Rows:
        cycles = f"{self.cycles:,}"
        if self.cycles_min != self.cycles_max:
            cycles += f" (median; {self.cycles_min:,} to {self.cycles_max:,})"
        if self.cycles_kind != "exact":
            cycles += f", a {self.cycles_kind}"
        conditions = f"{self.clock_hz / 1e6:g} MHz"
        energy = f"{self.energy_uj:,.0f} uJ {self.energy_source}, at {conditions} and {self.volts:g} V"
        if self.energy_above_idle_uj is not None:
            energy += f"; {self.energy_above_idle_uj:,.0f} above idle, spread {self.energy_spread_uj:,.1f}"
        total = max(self.cycles, sum(cost.cycles for cost in self.profile))
        return [
            (
                "answers",
                f"{self.answers_checked - len(self.mismatches)} of {self.answers_checked} as expected",
            ),
            ("differs on", lines(mismatch.note for mismatch in self.mismatches)),
            ("cycles", f"{cycles}; {self.cycles / self.clock_hz * 1000:,.1f} ms at {conditions}"),
            ("instructions", f"{self.instructions:,}" if self.instructions else ""),
            ("memory", f"{self.flash_bytes:,} B flash, {self.stack_bytes:,} B stack"),
            ("static RAM", f"{self.static_bytes:,} B, with the harness's" if self.static_bytes else ""),
            ("energy", f"{energy} ({self.energy_basis})"),
            ("field cycles", ", ".join(f"{name} {count:,}" for name, count in self.field_cycles.items())),
            (
                "profile",
                lines(f"{each.cycles / total:5.1%} {each.function}" for each in self.profile[:_SHOWN]),
            ),
        ]

    def figures(self) -> str:
        return (
            f"{self.cycles:,} cycles, {self.flash_bytes:,} bytes of flash and {self.stack_bytes:,} of stack "
            f"({self.source}), {self.energy_uj:,.1f} µJ ({self.energy_source})"
        )

    def columns(self) -> dict[str, object]:
        figures = {"cycles", "cycles_kind", "flash_bytes", "stack_bytes", "energy_uj", "energy_source"}
        return self.model_dump(include=figures)


JOB = JobKind(
    name="bench",
    question="Answers",
    about="Checks the results; counts cycles, bytes and energy.",
    result=BenchResult,
    position=1,
)
