"""Times calls that differ in their secrets, on a bench whose counts are exact."""

import itertools
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

from curverig_agents._native import LANES
from curverig_agents.benches.base import Target
from curverig_agents.jobs.calls import call, checked_call
from curverig_agents.jobs.context import JobContext, Stopwatch
from curverig_agents.stimuli import Stimulus, random_stimulus, random_value, require_right, seeded, varied
from curverig_common.image.descriptor import SEED
from curverig_common.jobs.ct import RANDOMNESS, Secret, TimedInput
from curverig_common.jobs.options import Options
from curverig_common.operations.base import Operation

_CALLS_AT_ONE_SEED = 4
_RANDOM_SECRETS = 28
_OTHER_PUBLICS, _OTHER_PUBLICS_WITH_INSPECTOR = 2, 16


class Timed(NamedTuple):
    cycles: int
    stimulus: Stimulus

    def as_input(self) -> TimedInput:
        return TimedInput(inputs=self.stimulus.quoted(), seed=self.stimulus.seed.hex(), cycles=self.cycles)


def secrets_of(operation: Operation) -> list[Secret]:
    return [*operation.secrets, RANDOMNESS]


class Timings:
    """The cycles of accepted inputs. With an inspector every call starts from one state."""

    def __init__(self, target: Target, options: Options, context: JobContext) -> None:
        self._target = target
        self._operation = operation = target.image.operation
        rng = seeded(options.seed, "ct")
        self.first = random_stimulus(operation, rng)
        self.made: list[Stimulus] = []
        """The calls that went over the serial line."""
        self.cycles: dict[Stimulus, int] = {}

        drawn = operation.secrets if options.fixed_randomness else secrets_of(operation)
        self.random = [
            self.first,
            *(self._drawn(operation.secrets, rng) for _ in range(_CALLS_AT_ONE_SEED - 1)),
        ]
        self.random += [self._drawn(drawn, rng) for _ in range(_RANDOM_SECRETS)]
        special = [
            varied(operation, self.first, name, value)
            for name in drawn
            for value in ([bytes(SEED.size)] if name == RANDOMNESS else operation.special_values(name))
        ]
        elsewhere = [
            varied(operation, stimulus, name, value)
            for name in operation.publics
            for value in self._other_values(name, rng)
            for stimulus in self.random[:2]
        ]
        plan = [*self.random, *special, *elsewhere]
        self._stopwatch = Stopwatch(context, len(plan) * (2 if target.inspector else 1))
        self._warm_up()
        self._time(plan)
        self._cross_extremes()

    def include(self, others: Iterable[Timed]) -> None:
        """Takes in calls that were timed elsewhere."""
        self.cycles |= {stimulus: cycles for cycles, stimulus in others}
        self._cross_extremes()

    def with_first_publics(self) -> list[Timed]:
        return self._like_first(self._operation.publics)

    def with_first_secrets(self) -> list[Timed]:
        return self._like_first(secrets_of(self._operation))

    def widest(self, secret: Secret) -> tuple[Timed, Timed] | None:
        """The quickest and the slowest of calls that differ in this secret alone, if their times differ."""
        others = [name for name in (*secrets_of(self._operation), *self._operation.publics) if name != secret]
        alike: dict[tuple[bytes, ...], list[Timed]] = {}
        for stimulus, cycles in self.cycles.items():
            alike.setdefault(tuple(map(stimulus.value, others)), []).append(Timed(cycles, stimulus))
        pairs = ((min(each), max(each)) for each in alike.values())
        quickest, slowest = max(pairs, key=lambda pair: pair[1].cycles - pair[0].cycles)
        return (quickest, slowest) if quickest.cycles != slowest.cycles else None

    def repeats(self, timed: Timed) -> bool:
        """Whether the input takes as long again, which after other calls on a real board it need not."""
        return bool(self._target.inspector) or call(self._target, timed.stimulus).cycles == timed.cycles

    def _drawn(self, names: Iterable[str], rng: Random) -> Stimulus:
        """The first call, with these drawn anew."""
        stimulus = self.first
        for name in names:
            stimulus = varied(self._operation, stimulus, name, random_value(self._operation, name, rng))
        return stimulus

    def _other_values(self, name: str, rng: Random) -> list[bytes]:
        special = self._operation.special_values(name)
        if not self._target.inspector:
            return special[:_OTHER_PUBLICS]
        half = _OTHER_PUBLICS_WITH_INSPECTOR // 2
        return [*special[:half], *(self._operation.random_value(name, rng) for _ in range(half))]

    def _like_first(self, names: list[str]) -> list[Timed]:
        return [
            Timed(cycles, stimulus)
            for stimulus, cycles in self.cycles.items()
            if all(stimulus.value(name) == self.first.value(name) for name in names)
        ]

    def _warm_up(self) -> None:
        """A first call may set things up, and a refusal may leave them otherwise than an answer does."""
        checked_call(self._target, self.first)
        self.made.append(self.first)
        if self._target.inspector:
            refused = (vector for vector in self._operation.known_answers() if vector.result is None)
            for vector in itertools.islice(refused, 2):
                self.made.append(Stimulus.of(vector.inputs))
                call(self._target, self.made[-1])

    def _cross_extremes(self) -> None:
        """Goes from the first call to each odd one a secret at a time, and tries each secret alone."""
        operation, series = self._operation, self.with_first_publics()
        for cycles, odd in (min(series), max(series)):
            if cycles != self.cycles[self.first]:
                step = self.first
                for name in secrets_of(operation):
                    step = varied(operation, step, name, odd.value(name))
                    self._time([step, varied(operation, self.first, name, odd.value(name))])

    def _time(self, stimuli: Iterable[Stimulus]) -> None:
        target = self._target
        wanted = [each for each in dict.fromkeys(stimuli) if each not in self.cycles]
        size = LANES if target.inspector else 1
        for batch in (wanted[start : start + size] for start in range(0, len(wanted), size)):
            if target.inspector:
                answers = target.inspector.call_all(batch)
            else:
                answers = [call(target, stimulus) for stimulus in batch]
                self.made += batch
            for stimulus, answer in zip(batch, answers, strict=True):
                if stimulus in self.random:
                    require_right(self._operation, stimulus, answer.result)
                if answer.result is not None:
                    self.cycles[stimulus] = answer.cycles
            self._stopwatch.advance(len(batch), "timing secrets")
