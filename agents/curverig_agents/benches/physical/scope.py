"""A ChipWhisperer as a job's scope. Each window is one more call, with the same stimulus."""

import functools
import math
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from curverig_agents.benches.base import Recording, Trace
from curverig_agents.benches.physical.plan import Plan, make_plan
from curverig_agents.benches.physical.session import Session
from curverig_agents.drivers.chipwhisperer import ScopeSettings
from curverig_agents.leakage.align import align
from curverig_agents.leakage.sums import GROUPS, Sums
from curverig_agents.stimuli import random_stimulus, require_right, seeded
from curverig_common.errors import InputError
from curverig_common.jobs.options import Options


class PhysicalScope:
    noise = None
    batch_traces = GROUPS

    def __init__(self, session: Session, settings: ScopeSettings, options: Options) -> None:
        self._session, self._settings, self._options = session, settings, options
        self._reference: tuple[range, NDArray[np.int16]] | None = None

    @functools.cached_property
    def _plan(self) -> Plan:
        session = self._session
        cycles = session.call(random_stimulus(session.image.operation, seeded(0, "plan"))).cycles
        start, end = self._options.window or (0, cycles)
        scope = session.equipment.scope()
        covered = max(1, min(end, cycles) - start)
        return make_plan(self._settings.plan, scope.model, scope.adc_hz, scope.ticks_per_cycle, covered)

    @property
    def samples_per_cycle(self) -> float:
        return self._plan.samples_per_cycle

    @property
    def window_samples(self) -> int:
        return self._plan.window_samples

    def record(
        self, traces: Sequence[Trace], window: range, finish: bool
    ) -> tuple[NDArray[np.int16], Recording]:
        session, plan = self._session, self._plan
        self._require_reach(window)
        rows, answers, faults = np.empty((len(traces), len(window)), np.int16), [], session.faults
        for row, trace in zip(rows, traces, strict=True):
            answer, row[:] = session.capture(
                trace.stimulus, lambda scope: scope.arm(window, plan.decimation, plan.streams)
            )
            require_right(session.image.operation, trace.stimulus, answer.result)
            answers.append(answer)
        return self._aligned(rows, window), Recording(
            answers, session.faults - faults, rows.mean(axis=1).tolist()
        )

    def accumulate(self, traces: Sequence[Trace], window: range, finish: bool, sums: Sums) -> Recording:
        rows, capture = self.record(traces, window, finish)
        sums.add(rows, [trace.group for trace in traces])
        return capture

    def estimate_seconds(
        self, sample: Sequence[Trace], traces: int, windows: Sequence[range], cycles: int
    ) -> float:
        """A board cannot stop at a window's end, so every capture takes as long as a trial one."""
        self._require_reach(windows[-1])
        start = time.monotonic()
        self.record(sample[:1], windows[0], True)
        return (time.monotonic() - start) * traces * len(windows)

    def _require_reach(self, window: range) -> None:
        model, plan = self._session.equipment.scope().model, self._plan
        reach = 2**32 // plan.decimation if model.has_fpga else model.buffer_samples
        if window.stop > reach:
            cycles = math.floor(reach / plan.samples_per_cycle)
            raise InputError(
                f"a ChipWhisperer {model.name} reaches only the first {cycles:,} cycles of a call: "
                f"give a window within 0:{cycles}"
            )

    def _aligned(self, rows: NDArray[np.int16], window: range) -> NDArray[np.int16]:
        """Onto the window's first trace."""
        if not self._settings.align_cycles:
            return rows
        if self._reference is None or self._reference[0] != window:
            self._reference = window, rows[0].copy()
        return align(
            rows, self._reference[1], math.ceil(self._settings.align_cycles * self.samples_per_cycle)
        )
