"""The report on one build, as `check`, `submit` and the REST API give it."""

from datetime import datetime
from typing import Literal

from curverig_common.jobs.bench import BenchResult
from curverig_common.jobs.ct import CtResult
from curverig_common.jobs.spa import SpaResult
from curverig_common.jobs.tvla import TvlaResult
from curverig_common.options import JobName, Options
from curverig_common.results import Record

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
    name: JobName
    state: State
    error: str | None = None
    progress: Progress | None = None
    log: list[str] = []
    waiting: str | None = None
    """What holds a queued job back, besides the jobs ahead of it."""
    bench: str | None = None
    """AGENT/BENCH of its latest attempt."""
    attempts: int = 1


class Report(Record):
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
    bench: BenchResult | None = None
    ct: CtResult | None = None
    spa: SpaResult | None = None
    tvla: TvlaResult | None = None
