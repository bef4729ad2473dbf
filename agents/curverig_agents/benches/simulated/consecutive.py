"""Simulated power of calls in a row, for firmware whose calls depend on earlier ones."""

import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from curverig_agents.benches.base import Recording, Trace
from curverig_agents.benches.simulated.inspector import SimulatedInspector
from curverig_agents.benches.simulated.scope import SimulatedScope
from curverig_agents.leakage.sums import Sums


class ConsecutiveScope:
    """Each call begins as the one before left the chip. Trace 0 begins the row anew, in every window."""

    samples_per_cycle = SimulatedScope.samples_per_cycle
    window_samples = SimulatedScope.window_samples
    batch_traces = 32

    def __init__(self, first: SimulatedInspector, seed: int, noise: float) -> None:
        self._first = self._next = first
        self._seed = seed
        self.noise = noise

    def record(
        self, traces: Sequence[Trace], window: range, finish: bool
    ) -> tuple[NDArray[np.int16], Recording]:
        samples, whole = np.empty((len(traces), len(window)), np.int16), Recording([])
        for row, trace in enumerate(traces):
            call = self._next if trace.number else self._first
            [samples[row]], capture = SimulatedScope(call, self._seed, self.noise).record(
                [trace], window, finish
            )
            whole.extend(capture)
            self._next = call.after(trace.stimulus)
        return samples, whole

    def accumulate(self, traces: Sequence[Trace], window: range, finish: bool, sums: Sums) -> Recording:
        samples, capture = self.record(traces, window, finish)
        sums.add(samples, [trace.group for trace in traces])
        return capture

    def estimate_seconds(
        self, sample: Sequence[Trace], traces: int, windows: Sequence[range], cycles: int
    ) -> float:
        began = time.perf_counter()
        ConsecutiveScope(self._first, self._seed, self.noise).record(sample[:1], windows[0], True)
        return (time.perf_counter() - began) * traces * len(windows)
