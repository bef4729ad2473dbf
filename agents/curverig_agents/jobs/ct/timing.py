"""Times calls that differ in their secrets, on a bench whose counts are exact."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from curverig_agents._native import LANES
from curverig_agents.benches.base import Target
from curverig_agents.harness.protocol import SEED_BYTES
from curverig_agents.jobs.calls import call, checked_call
from curverig_agents.jobs.context import JobContext, Stopwatch
from curverig_agents.stimuli import Stimulus, random_stimulus, require_right, seeded
from curverig_common import reference
from curverig_common.jobs.ct import Secret, TimedInput
from curverig_common.jobs.options import Options
from curverig_common.operations.vectors import known_answers

FIELDS: dict[Secret, str] = {"scalar": "scalar", "randomness": "seed"}
"""Where each secret lies in a stimulus."""

_SCALARS_AT_ONE_SEED = 4
_RANDOM_SECRETS = 28
_OTHER_POINTS, _OTHER_POINTS_WITH_INSPECTOR = 2, 16


class Timed(NamedTuple):
    cycles: int
    stimulus: Stimulus

    def as_input(self) -> TimedInput:
        scalar, point, seed = (value.hex() for value in self.stimulus)
        return TimedInput(scalar=scalar, point=point, seed=seed, cycles=self.cycles)


def with_secret(stimulus: Stimulus, secret: Secret, value: bytes) -> Stimulus:
    return stimulus._replace(**{FIELDS[secret]: value})


class Timings:
    """The cycles of accepted inputs. With an inspector every call starts from one state."""

    def __init__(self, target: Target, options: Options, context: JobContext) -> None:
        self._target = target
        curve, rng = target.image.curve, seeded(options.seed, "ct")
        self.first = first = random_stimulus(curve, rng)
        self.made: list[Stimulus] = []
        """The calls that went over the serial line."""
        self.cycles: dict[Stimulus, int] = {}

        def seed() -> bytes:
            return first.seed if options.fixed_randomness else rng.randbytes(SEED_BYTES)

        scalars = [
            first.scalar,
            *(reference.random_scalar(curve, rng) for _ in range(_SCALARS_AT_ONE_SEED - 1)),
        ]
        self.random = [first._replace(scalar=scalar) for scalar in scalars]
        self.random += [
            Stimulus(reference.random_scalar(curve, rng), first.point, seed()) for _ in range(_RANDOM_SECRETS)
        ]
        special = [first._replace(scalar=scalar) for scalar in reference.special_scalars(curve)]
        special += [] if options.fixed_randomness else [first._replace(seed=bytes(SEED_BYTES))]
        points = reference.special_points(curve)[:_OTHER_POINTS]
        if target.inspector:
            points = reference.special_points(curve)[: _OTHER_POINTS_WITH_INSPECTOR // 2]
            points += [reference.random_point(curve, rng) for _ in range(_OTHER_POINTS_WITH_INSPECTOR // 2)]
        elsewhere = [Stimulus(scalar, point, first.seed) for point in points for scalar in scalars[:2]]

        plan = [*self.random, *special, *elsewhere]
        self._stopwatch = Stopwatch(context, len(plan) * (2 if target.inspector else 1))
        self._warm_up()
        self._time(plan)
        self._cross_extremes()

    def series(self, point: bytes) -> list[Timed]:
        return [Timed(cycles, each) for each, cycles in self.cycles.items() if each.point == point]

    def points(self) -> list[Timed]:
        """The first secrets at each point."""
        first = self.first
        return [
            Timed(cycles, each)
            for each, cycles in self.cycles.items()
            if each._replace(point=first.point) == first
        ]

    def widest(self, secret: Secret) -> tuple[Timed, Timed] | None:
        """The quickest and the slowest of calls that differ in this secret alone, if their times differ."""
        alike: dict[Stimulus, list[Timed]] = {}
        for stimulus, cycles in self.cycles.items():
            alike.setdefault(with_secret(stimulus, secret, b""), []).append(Timed(cycles, stimulus))
        quickest, slowest = max(
            ((min(each), max(each)) for each in alike.values()),
            key=lambda pair: pair[1].cycles - pair[0].cycles,
        )
        return (quickest, slowest) if quickest.cycles != slowest.cycles else None

    def repeats(self, timed: Timed) -> bool:
        """Whether the input takes as long again, which after other calls on a real board it need not."""
        return bool(self._target.inspector) or call(self._target, timed.stimulus).cycles == timed.cycles

    def _warm_up(self) -> None:
        """A first call may set things up, and a refusal may leave them otherwise than an answer does."""
        checked_call(self._target, self.first)
        self.made.append(self.first)
        if self._target.inspector:
            refused = (vector for vector in known_answers(self._target.image.curve) if vector.result is None)
            for vector in itertools.islice(refused, 2):
                self.made.append(Stimulus(vector.scalar, vector.point))
                call(self._target, self.made[-1])

    def _cross_extremes(self) -> None:
        """Where scalar and seed both differ from the first call's, tries each alone to find the cause."""
        first, series = self.first, self.series(self.first.point)
        for cycles, odd in (min(series), max(series)):
            if cycles != self.cycles[first]:
                self._time([first._replace(scalar=odd.scalar), first._replace(seed=odd.seed)])

    def _time(self, stimuli: Iterable[Stimulus]) -> None:
        target = self._target
        wanted = [each for each in dict.fromkeys(stimuli) if each not in self.cycles]
        for batch in _batches(wanted, LANES if target.inspector else 1):
            if target.inspector:
                answers = target.inspector.multiply_all(batch)
            else:
                answers = [call(target, stimulus) for stimulus in batch]
                self.made += batch
            for stimulus, answer in zip(batch, answers, strict=True):
                if stimulus in self.random:
                    require_right(target.image, stimulus, answer.result)
                if answer.result is not None:
                    self.cycles[stimulus] = answer.cycles
            self._stopwatch.advance(len(batch), "timing secrets")


def _batches(stimuli: Sequence[Stimulus], size: int) -> list[Sequence[Stimulus]]:
    return [stimuli[start : start + size] for start in range(0, len(stimuli), size)]
