"""What a campaign learns of its calls once it knows their lengths, which is after its first window."""

import numpy as np
from numpy.typing import NDArray

from curverig_agents.benches.base import Scope, Target, Trace
from curverig_agents.jobs.tvla.checkpoint import State
from curverig_agents.jobs.tvla.placement import Placement, common_addresses, outside_function, place
from curverig_agents.jobs.tvla.span import Span
from curverig_agents.jobs.tvla.timing import judge_timing
from curverig_agents.jobs.tvla.trace_set import TraceSet
from curverig_agents.leakage.origin import Description
from curverig_agents.stimuli import Stimulus
from curverig_common.image.descriptor import SEED
from curverig_common.jobs.options import Options
from curverig_common.jobs.tvla import Stretch

# Calls that are looked into: a few where all have one length, since delays may cancel; more once any moves.
_FEW_PROBES, _PROBES = 2, 16
_MASK_PROBES, _MASK_SAMPLES = 8, 2**20


class Survey:
    def __init__(self, target: Target, scope: Scope, options: Options, traces: TraceSet) -> None:
        self._target, self._scope, self._options, self._set = target, scope, options, traces
        self.marks = target.inspector.stretches(traces.fixed) if target.inspector else []
        """Those of the fixed call."""

    def describe(self, state: State, asked: Span) -> Description:
        target, options, covered = self._target, self._options, asked.within(state.shortest)
        varies = state.shortest != state.longest
        marks, astray = self._place(state, asked, _PROBES if varies else _FEW_PROBES)
        if not varies and (marks.blurred or astray):
            marks, astray = self._place(state, asked, _PROBES)
        timing = judge_timing(target, options, state, self._extremes(state))
        doubts = [timing.doubt] if timing.doubt else []
        if astray:
            doubts.append(f"delays move {options.function}, so these cycles do not hold it in every trace")
        return Description(
            source=target.source,
            toolchain=target.image.toolchain,
            inputs=[*self._set.fixed.inputs, SEED.name],
            first_sample=covered.samples.start,
            samples_per_cycle=covered.samples_per_cycle,
            covered_cycles=(covered.cycles.start, covered.cycles.stop),
            call_cycles=state.longest,
            function=options.function,
            test_set=options.test_set,
            varied=" and ".join(self._set.varied),
            noise=self._scope.noise,
            fixed_randomness=options.fixed_randomness,
            stretches=marks.certain,
            blurred=[*marks.blurred, *astray],
            misaligned=bool(varies or marks.blurred or astray),
            masked=self._is_masked(covered.samples),
            timing=timing.leak,
            doubts=doubts,
        )

    def addresses(self, state: State, window: range) -> NDArray[np.uint32] | None:
        """The instruction to blame for each cycle, on a bench that can tell."""
        assert state.about
        others = self._probes(state, _FEW_PROBES) if state.about.misaligned else []
        inspector = self._target.inspector
        return common_addresses(inspector, [self._set.fixed, *others], window) if inspector else None

    def _is_masked(self, samples: range) -> bool:
        """Only a simulated scope can tell: it gives traces of one number the same noise."""
        if self._scope.noise is None or self._options.fixed_randomness:
            return False
        seeds = (trace.stimulus.seed for trace in self._set.traces(range(_MASK_PROBES)))
        traces = [Trace(0, 0, self._set.fixed._replace(seed=seed)) for seed in seeds]
        rows, _ = self._scope.record(traces, samples[:_MASK_SAMPLES], False)
        return bool((rows != rows[0]).any())

    def _place(self, state: State, asked: Span, probes: int) -> tuple[Placement, list[Stretch]]:
        """The marks, and the cycles that may lie outside the function."""
        inspector, name = self._target.inspector, self._options.function
        if not inspector:
            return Placement([], []), []
        others, slack = self._probes(state, probes), state.longest - state.shortest
        marks = place(self.marks, [inspector.stretches(each) for each in others], slack)
        astray = outside_function(inspector, name, asked.cycles, others, slack, state.longest) if name else []
        return marks, astray

    def _probes(self, state: State, count: int) -> list[Stimulus]:
        first = [trace.stimulus for trace in self._set.traces(range(min(count, state.calls)))]
        return [each for each in [*self._extremes(state), *first] if each != self._set.fixed]

    def _extremes(self, state: State) -> list[Stimulus]:
        numbers = (state.shortest_trace, state.longest_trace)
        return [self._set.fixed if at is None else self._set.trace(at).stimulus for at in numbers]
