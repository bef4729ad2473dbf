"""`budget`: does a call end within so many cycles? A toy job."""

from typing import Literal

from pydantic import Field

from curverig_common.jobs.base import JobKind, JobOptions, Judgement, Result, Rows


class BudgetOptions(JobOptions):
    cycle_budget: int = Field(10**9, ge=1, description="Cycles that a call may take")


class BudgetResult(Result):
    verdict: Literal["within", "over"]
    cycles: int
    budget: int
    samples_per_cycle: float

    def judge(self) -> Judgement:
        detail = f"The call took {self.cycles:,} cycles."
        if self.verdict == "over":
            return Judgement("bad", "Over budget", detail)
        return Judgement("good", "Within budget", detail)

    def covers(self) -> list[str]:
        return [f"one call, against {self.budget:,} cycles"]

    def rows(self) -> Rows:
        return [("cycles to spare", f"{self.budget - self.cycles:,}")]


JOB = JobKind(
    name="budget",
    question="Cycle budget",
    about="Times one call against a limit.",
    result=BudgetResult,
    options=BudgetOptions,
    needs=frozenset({"scope"}),
)
