"""The report on one build, as `check`, `submit` and the REST API give it."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import GetPydanticSchema, model_validator

from curverig_common.compatibility import Values, WithOptions
from curverig_common.jobs.bench import BenchResult
from curverig_common.jobs.ct import CtResult
from curverig_common.jobs.options import JobName, Options
from curverig_common.jobs.spa import SpaResult
from curverig_common.jobs.tvla import TvlaResult
from curverig_common.results import Record, Toolchain

REPORT_FORMAT = 1

State = Literal["queued", "running", "done", "failed", "cancelled"]
FINISHED: frozenset[State] = frozenset({"done", "failed", "cancelled"})

JobResult = BenchResult | CtResult | SpaResult | TvlaResult


class Progress(Record):
    done: float
    """From 0 to 1."""
    note: str = ""
    seconds_left: float | None = None


class JobStatus(Record):
    name: Annotated[JobName, GetPydanticSchema(lambda _, schema_of: schema_of(str))]
    """A later server may give any name."""
    state: State
    error: str | None = None
    progress: Progress | None = None
    log: list[str] = []
    waiting: str | None = None
    """What holds a queued job back, besides the jobs ahead of it."""
    bench: str | None = None
    """AGENT/BENCH of its latest attempt."""
    attempts: int = 1


class Report(WithOptions):
    format: int = REPORT_FORMAT
    id: int | None = None
    """None where no server holds the build."""
    state: State
    error: str | None = None
    """Why the first failed job failed."""
    board: str
    curve: str
    name: str
    sha256: str
    project: str = ""
    branch: str = ""
    commit: str = ""
    label: str = ""
    created_at: datetime | None = None
    finished_at: datetime | None = None
    options: Options
    jobs: list[JobStatus]
    later_jobs: list[JobStatus] = []
    """As JSON: the jobs that the first release lacks, and would refuse. Once read, all are in `jobs`."""
    bench: BenchResult | None = None
    ct: CtResult | None = None
    spa: SpaResult | None = None
    tvla: TvlaResult | None = None

    @property
    def toolchain(self) -> Toolchain | None:
        """Every job reads the same one from the image."""
        results = (self.result_of(job.name) for job in self.jobs)
        return next((result.toolchain for result in results if result and result.toolchain), None)

    def result_of(self, job: str) -> JobResult | None:
        """None also for a job of a later release."""
        result = self.__dict__.get(job)
        return result if isinstance(result, JobResult) else None

    @model_validator(mode="after")
    def _gather_jobs(self) -> Self:
        self.jobs, self.later_jobs = self.jobs + self.later_jobs, []
        for job in self.jobs:
            if result := self.result_of(job.name):
                fill_in_conditions(result, self.options)
        return self

    def _set_later_apart(self, fields: Values) -> Values:
        if jobs := fields.get("jobs"):
            first = Options.first_release["jobs"]
            fields["jobs"] = [job for job in jobs if job.get("name") in first]
            fields["later_jobs"] = [job for job in jobs if job.get("name") not in first]
        return super()._set_later_apart(fields)


def fill_in_conditions(result: JobResult, options: Options) -> None:
    """The first release left these to the options, and a result's scope is not true without them."""
    if isinstance(result, SpaResult | TvlaResult) and result.fixed_randomness is None:
        result.fixed_randomness = options.fixed_randomness or None
    if isinstance(result, SpaResult) and result.noise is None and result.source == "simulated":
        result.noise = options.noise
    if isinstance(result, TvlaResult):
        result.function = result.function or options.function


def is_partial(tvla: TvlaResult, limited: bool) -> bool:
    """Whether only part of the call was tested. `limited` says that a window or a function was asked for."""
    if tvla.covered_cycles and tvla.call_cycles:
        start, end = tvla.covered_cycles
        return end - start < tvla.call_cycles
    return limited


def leaks_through_timing(tvla: TvlaResult) -> bool:
    """The first release said so only in the reason."""
    return tvla.verdict == "leak" and (tvla.timing is not None or tvla.reason.startswith("timing"))
