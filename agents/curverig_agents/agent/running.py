"""Runs an agent's workers, each on a thread, so that a hung board holds up no other."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from curverig_agents.agent.analyst import Analyst
from curverig_agents.agent.bench_worker import BenchWorker
from curverig_agents.agent.contact import Stopped
from curverig_agents.agent.outbox import Outbox
from curverig_agents.agent.worker import Agent, AgentSettings
from curverig_agents.benches.base import Bench
from curverig_agents.benches.simulated import SimulatedBench
from curverig_common.api.client import Client
from curverig_common.files import exclusive_use

_GRACE_SECONDS = 20


class RunningAgent:
    """Serves while it is open. `folder` keeps the outcomes that the server does not have yet."""

    def __init__(
        self, settings: AgentSettings, client: Client, benches: Sequence[Bench], folder: Path
    ) -> None:
        self._folder, self._benches = folder, benches
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._failure: Exception | None = None
        self._outbox = Outbox(folder, client, self._stop)
        agent = Agent(settings, client, self._outbox, self._note_contact, self._stop)
        # A simulated job uses every core, so the simulated benches take turns.
        simulated: list[Bench] = [bench for bench in benches if isinstance(bench, SimulatedBench)]
        groups = [simulated, *([bench] for bench in benches if bench not in simulated)]
        self._workers: list[Analyst | BenchWorker] = [Analyst(agent)]
        self._workers += [BenchWorker(agent, group) for group in groups if group]

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        self._cleanup.enter_context(exclusive_use(self._folder))
        for bench in self._benches:
            self._cleanup.callback(bench.close)
        self._start(self._begin)
        return self

    def __exit__(self, *_: object) -> None:
        """A campaign gets a while to save itself. After that, the lease's end returns it to the queue."""
        self._stop.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._cleanup.close()

    def check(self) -> None:
        """Raises whatever has ended a worker."""
        if self._failure:
            raise self._failure

    def _note_contact(self) -> None:
        """Health checks read this file's age."""
        with suppress(OSError):
            (self._folder / "last-contact").touch()

    def _begin(self) -> None:
        # First, since the server takes a request for a lease to mean that the last was abandoned.
        self._outbox.deliver_leftovers()
        for worker in self._workers:
            self._start(worker.serve)

    def _start(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Stopped:
                pass
            except Exception as error:
                self._failure = error

        thread = threading.Thread(target=guarded, name="worker", daemon=True)
        thread.start()
        self._threads.append(thread)
