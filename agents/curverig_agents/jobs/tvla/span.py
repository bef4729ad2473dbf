"""The part of the call that a campaign covers."""

import math
from typing import NamedTuple

from curverig_agents.benches.base import Target
from curverig_agents.stimuli import Stimulus
from curverig_common.errors import InputError
from curverig_common.jobs.options import Options


class Span(NamedTuple):
    cycles: range
    samples_per_cycle: float

    @property
    def samples(self) -> range:
        start, stop = (
            math.floor(cycle * self.samples_per_cycle) for cycle in (self.cycles.start, self.cycles.stop)
        )
        return range(start, stop)

    def within(self, shortest_call: int) -> "Span":
        """The part that every call has."""
        common = self._replace(cycles=range(self.cycles.start, min(self.cycles.stop, shortest_call)))
        if not common.samples:
            raise InputError(f"the window has no samples: the shortest call ends at cycle {shortest_call:,}")
        return common


def asked_cycles(target: Target, options: Options, stimulus: Stimulus, call_cycles: int) -> range:
    if options.function:
        if not target.inspector:
            raise InputError("only a simulated bench can find a function's cycles: give a window instead")
        return target.inspector.first_call(stimulus, options.function, call_cycles)
    start, end = options.window or (0, call_cycles)
    if start >= call_cycles:
        raise InputError(f"the window starts at cycle {start:,}, but the call takes {call_cycles:,}")
    return range(start, min(end, call_cycles))
