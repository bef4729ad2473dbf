"""Compares times on a bench whose counts vary from call to call, as dudect does."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from curverig_agents.benches.base import Target
from curverig_agents.jobs.calls import checked_call
from curverig_agents.jobs.context import JobContext, Stopwatch
from curverig_agents.jobs.ct.timing import Timed, secrets_of
from curverig_agents.stimuli import random_stimulus, random_value, seeded, varied
from curverig_common.jobs.base import the
from curverig_common.jobs.ct import CtResult, Secret
from curverig_common.jobs.options import Options

_CALLS_IN_A_CLASS = 200
# Percentiles above which calls are dropped, since the slow tail is mostly noise.
_CROPS = (50, 90, 100)
# With fewer calls left in a class, its variance may be small by chance.
_FEWEST_CALLS = 16

Times = NDArray[np.float64]


def compare_distributions(target: Target, options: Options, context: JobContext) -> tuple[CtResult, Timed]:
    """One fixed input, whose secrets have low weight, against each secret drawn at random, interleaved.

    Also gives a call of the fixed input.
    """
    operation, rng = target.image.operation, seeded(options.seed, "ct")
    fixed = random_stimulus(operation, rng)
    for name in operation.secrets:
        fixed = varied(operation, fixed, name, operation.sparse_value(name))
    secrets = operation.secrets if options.fixed_randomness and operation.secrets else secrets_of(operation)
    timings: dict[Secret | None, list[Timed]] = {drawn: [] for drawn in (None, *secrets)}
    order = [*timings] * _CALLS_IN_A_CLASS
    stopwatch = Stopwatch(context, len(order))
    for drawn in rng.sample(order, len(order)):
        stimulus = varied(operation, fixed, drawn, random_value(operation, drawn, rng)) if drawn else fixed
        timings[drawn].append(Timed(checked_call(target, stimulus).cycles, stimulus))
        stopwatch.advance(note="timing secrets")

    times = {drawn: np.array([timed.cycles for timed in series], float) for drawn, series in timings.items()}
    limit = options.alpha / (2 * len(_CROPS) * len(secrets))
    chances = {secret: _least_chance(times[None], times[secret]) for secret in secrets}
    guilty = [secret for secret in secrets if chances[secret] < limit]
    typical = sorted(timings[None])[_CALLS_IN_A_CLASS // 2]
    drawn_ones = " or ".join(the([secret]) for secret in guilty or secrets)
    result = CtResult(
        source=target.source,
        verdict="variable" if guilty else "constant",
        reason=f"drawing {drawn_ones} at random {'changes' if guilty else 'did not change'} the mean or the "
        f"spread of the time in {len(order)} calls: p = {min(chances.values()):.1g}, "
        f"against a limit of {limit:.1g}",
        method="distributions",
        inputs=len(order),
        cycles_min=int(min(series.min() for series in times.values())),
        cycles_max=int(max(series.max() for series in times.values())),
        depends_on_point=None,
        secrets=secrets,
        varies_with=guilty,
    )
    if guilty:
        quartiles = sorted(timings[guilty[0]])[_CALLS_IN_A_CLASS // 4 :: _CALLS_IN_A_CLASS // 2]
        other = max(quartiles, key=lambda timed: abs(timed.cycles - typical.cycles))
        result.witness = [typical.as_input(), other.as_input()]
    return result, typical


def _least_chance(one: Times, other: Times) -> float:
    """The smallest p-value among the crops, for the means and for the distances from the common median."""
    chances = []
    for ceiling in np.percentile(np.concatenate([one, other]), _CROPS):
        kept = [times[times <= ceiling] for times in (one, other)]
        middle = np.median(np.concatenate(kept))
        chances += [_welch(*kept), _welch(*(np.abs(times - middle) for times in kept))]
    return min(chances)


def _welch(one: Times, other: Times) -> float:
    """The two-sided p-value, with the smaller class's degrees of freedom."""
    fewer = min(one.size, other.size)
    if fewer < _FEWEST_CALLS or one.mean() == other.mean():
        return 1.0
    error = np.sqrt(sum(times.var(ddof=1) / times.size for times in (one, other)))
    return float(2 * special.stdtr(fewer - 1, -abs(one.mean() - other.mean()) / error)) if error else 0.0
