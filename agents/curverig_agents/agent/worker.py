"""The loop that serves one group of benches: lease, run, deliver, and on to the next."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from uuid import UUID

from curverig_agents.agent.attempt import Attempt, LeaseLost
from curverig_agents.agent.contact import Stopped, heartbeats, persistently
from curverig_agents.agent.outbox import Outbox
from curverig_agents.benches.base import Bench
from curverig_agents.benches.simulated import SimulatedBench
from curverig_agents.jobs.context import JobContext
from curverig_agents.jobs.run import run_job
from curverig_common.api.client import Client, Refused
from curverig_common.api.messages import (
    MAX_TEXT,
    BenchOffer,
    Lease,
    LeaseRequest,
    Outcome,
    Registered,
    Registration,
)
from curverig_common.errors import BenchError, CurverigError
from curverig_common.image.descriptor import UNDERSTOOD
from curverig_common.image.reader import Image, read_image
from curverig_common.jobs.base import Result
from curverig_common.jobs.options import JobName, Options

log = logging.getLogger(__name__)

_RELEASE = version("curverig")
_HEARTBEAT_SECONDS = 1.0


@dataclass(frozen=True)
class AgentSettings:
    name: str
    checkpoint_seconds: float = 60
    poll_seconds: float = 0.5
    run: Callable[[JobName, Bench, Image, Options, JobContext], Result] = run_job


class Worker:
    def __init__(
        self,
        settings: AgentSettings,
        client: Client,
        benches: Sequence[Bench],
        outbox: Outbox,
        note_contact: Callable[[], None],
        stop: threading.Event,
    ) -> None:
        self._settings, self._client, self._outbox, self._stop = settings, client, outbox, stop
        self._note_contact = note_contact
        self._benches = {bench.name: bench for bench in benches}
        self._id: UUID | None = None
        self._offers: list[BenchOffer] = []
        self._image: Image | None = None

    def serve(self) -> None:
        """Until told to stop. Raises Refused if the server will not have this agent."""
        while not self._stop.is_set():
            lease = persistently(self._lease, self._stop)
            if lease is None:
                self._stop.wait(self._settings.poll_seconds)
            else:
                self._attempt(lease)

    def _attempt(self, lease: Lease) -> None:
        about = {"build": lease.build, "job": lease.job, "bench": lease.bench}
        log.info("job begun", extra=about)
        attempt = Attempt(self._client, lease, self._stop, self._settings.checkpoint_seconds)

        def beat() -> None:
            if attempt.beat():
                self._note_contact()

        with heartbeats(beat, min(_HEARTBEAT_SECONDS, lease.seconds / 4)):
            outcome = self._run(lease, attempt)
        log.info("job over", extra={**about, "state": outcome.state, "error": outcome.error})
        outcome.log = attempt.unsent_log()
        self._outbox.deliver(lease.id, outcome)

    def _lease(self) -> Lease | None:
        # First, since trying a board is how a bench finds out that it is emulated.
        problems = {name: why[:MAX_TEXT] for name, bench in self._benches.items() if (why := bench.problem())}
        offers = [*map(_offer, self._benches.values())]
        if self._id is None or offers != self._offers:
            self._id, self._offers = self._register(offers), offers
        try:
            request = LeaseRequest(problems=problems)
            answer = self._client.request("POST", f"/workers/{self._id}/lease", request).json()
        except Refused as refusal:
            if refusal.status == HTTPStatus.NOT_FOUND:
                self._id = None  # The server was restored from a backup.
            elif refusal.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            log.warning("no lease", extra={"cause": str(refusal)})
            return None
        self._note_contact()
        return Lease.model_validate(answer) if answer else None

    def _register(self, offers: list[BenchOffer]) -> UUID:
        registration = Registration(
            agent=self._settings.name, benches=offers, understands=[*Options.understood(), *UNDERSTOOD]
        )
        worker = self._client.read(Registered, "POST", "/workers", registration).worker
        log.info("benches offered", extra={"benches": list(self._benches), "server": self._client.url})
        return worker

    def _run(self, lease: Lease, attempt: Attempt) -> Outcome:
        if unknown := sorted(lease.later_options.keys() - {"jobs"}):
            return Outcome(state="retry", error=f"this agent does not know {', '.join(unknown)}"[:MAX_TEXT])
        try:
            # A build's jobs mostly come in a row.
            if self._image is None or self._image.sha256 != lease.firmware_sha256:
                self._image = read_image(attempt.firmware())
            bench = self._benches[lease.bench]
            result = self._settings.run(lease.job, bench, self._image, lease.options, attempt)
        except (Stopped, LeaseLost):
            return Outcome(state="released")
        except BenchError as error:
            return Outcome(state="retry", error=str(error)[:MAX_TEXT])
        except CurverigError as error:
            return Outcome(state="failed", error=str(error)[:MAX_TEXT])
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in the simulator is no Exception.
            log.exception("a job met a fault in the agent")
            return Outcome(state="failed", error=f"a fault in the agent: {error!r}"[:MAX_TEXT])
        return Outcome(state="done", result=result)


def _offer(bench: Bench) -> BenchOffer:
    return BenchOffer(
        name=bench.name,
        board=bench.board.name,
        source=bench.source,
        tags=sorted(bench.tags),
        jobs=sorted(bench.jobs),
        simulator=_RELEASE if isinstance(bench, SimulatedBench) else None,
    )
