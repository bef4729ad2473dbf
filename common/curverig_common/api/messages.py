"""What agents and the server say to each other under /api/v1. Fields are only ever added, with a default."""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field

from curverig_common.api.report import Progress
from curverig_common.api.submission import Name
from curverig_common.compatibility import WithOptions
from curverig_common.jobs.catalogue import AnyResult
from curverig_common.jobs.options import JobName, Options
from curverig_common.results import Record, Source

MAX_LOG_LINES = 1000
MAX_TEXT = 4000
NO_SUCH_ADDRESS = "there is nothing at this address"
Text = Annotated[str, Field(max_length=MAX_TEXT)]


class Problem(Record):
    code: str
    message: str


class ErrorBody(Record):
    """The body of every answer with a status of 400 or more."""

    error: Problem


class BenchOffer(Record):
    name: Name
    board: Name
    source: Source
    tags: list[Name] = Field(default=[], max_length=100)
    jobs: list[Name] = Field(max_length=100)
    simulator: Name | None = None
    """Benches that name the same simulator give the same traces, so they may share a campaign."""


class Understanding(Record):
    understands: list[Name] = Field(default=[], max_length=1000)
    """The options that the agent knows, as NAME and NAME=CHOICE. Every agent knows the first release's."""


class Registration(Understanding):
    """A worker is a group of one agent's benches that runs one job at a time."""

    agent: Name
    benches: list[BenchOffer] = Field(min_length=1, max_length=100)


class Registered(Record):
    worker: UUID


class LeaseRequest(Record):
    problems: dict[Name, Text] = Field(default={}, max_length=100)
    """The benches that cannot take a job now, by name, each with the reason."""


class Lease(WithOptions):
    id: UUID
    """The fencing token: new with every attempt, and worthless once the job has gone to another."""
    build: int
    job: JobName
    bench: str
    options: Options
    seconds: float
    """How long the lease outlives a heartbeat."""
    firmware_sha256: str
    checkpoint_sha256: str | None = None
    seconds_to_deadline: float | None = None
    keep_traces: bool = False


class Heartbeat(Record):
    progress: Progress | None = None
    log: list[Text] = Field(default=[], max_length=MAX_LOG_LINES)
    """Lines since the last heartbeat that was answered."""


class HeartbeatReply(Record):
    give_way: bool = False
    """A more urgent job waits: save a checkpoint and release the lease."""


class Outcome(Record):
    """How an attempt ended. `retry` blames the bench; `released` blames nobody."""

    state: Literal["done", "failed", "retry", "released"]
    error: Text | None = None
    log: list[Text] = Field(default=[], max_length=MAX_LOG_LINES)
    result: AnyResult | None = None
