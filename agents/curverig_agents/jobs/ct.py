"""`ct`: does the scalar change the time, a branch or an address?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from curverig_agents.benches.base import Target
from curverig_agents.benches.simulated.inspector import Inspector
from curverig_agents.jobs.calls import call, checked_call
from curverig_agents.jobs.context import JobContext, Stopwatch
from curverig_agents.jobs.sites import add_witnesses, find_sites, is_named
from curverig_agents.leakage.tally import Tally
from curverig_agents.leakage.thresholds import threshold
from curverig_agents.stimuli import Stimulus, random_stimulus, seeded
from curverig_common import reference
from curverig_common.jobs.ct import CtResult, TimedInput
from curverig_common.options import Options

# Where the scalar can be followed, sampling only has to find witnesses.
_RANDOM_SCALARS_WITH_TAINT = 4
_RANDOM_SCALARS_WITHOUT = 32
_OTHER_POINTS = 2
_NOISY_CALLS = 400
_NOISY_CROPS = (50, 90, 100)


class _Timed(NamedTuple):
    cycles: int
    stimulus: Stimulus

    def as_input(self) -> TimedInput:
        return TimedInput(
            scalar=self.stimulus.scalar.hex(), point=self.stimulus.point.hex(), cycles=self.cycles
        )


def run_ct(target: Target, options: Options, context: JobContext) -> CtResult:
    if not target.exact_cycles:
        return _compare_distributions(target, options, context)
    by_point = _sample(target, options, context)
    counts = [timed.cycles for series in by_point for timed in series]
    result = CtResult(
        source=target.source,
        verdict="constant",
        reason=f"no variation in {len(counts)} inputs; this bench cannot see a branch that they did not meet",
        method="sampling",
        inputs=len(counts),
        cycles_min=min(counts),
        cycles_max=max(counts),
        depends_on_point=len({series[0].cycles for series in by_point}) > 1,
    )
    if target.inspector:
        _follow_scalar(target, target.inspector, by_point, options, context, result)
    widest = max(by_point, key=lambda series: max(series).cycles - min(series).cycles)
    quickest, slowest = min(widest), max(widest)
    if quickest.cycles != slowest.cycles:
        result.verdict = "variable"
        result.reason = (
            f"with one point, the scalar moves the time from {quickest.cycles:,} to {slowest.cycles:,} cycles"
        )
        result.witness = [quickest.as_input(), slowest.as_input()]
    return result


def _sample(target: Target, options: Options, context: JobContext) -> list[list[_Timed]]:
    """The accepted inputs of each point. Each series begins with the same scalar, and all share one seed."""
    curve, rng = target.image.curve, seeded(options.seed, "ct")
    first = random_stimulus(curve, rng)
    count = _RANDOM_SCALARS_WITH_TAINT if target.inspector else _RANDOM_SCALARS_WITHOUT
    scalars = [first.scalar, *(reference.random_scalar(curve, rng) for _ in range(count - 1))]
    special = reference.special_scalars(curve)
    points = reference.special_points(curve)[:_OTHER_POINTS]
    plan = [
        (call if scalar in special else checked_call, scalar, first.point) for scalar in scalars + special
    ]
    plan += [(call, scalar, point) for point in points for scalar in scalars[:2]]

    stopwatch = Stopwatch(context, len(plan) + (3 if target.inspector else 0))
    by_point: dict[bytes, list[_Timed]] = {}
    for make_call, scalar, point in plan:
        stimulus = Stimulus(scalar, point, first.seed)
        answer = make_call(target, stimulus)
        if answer.result is not None:
            by_point.setdefault(point, []).append(_Timed(answer.cycles, stimulus))
        stopwatch.advance(note="timing scalars")
    return list(by_point.values())


def _follow_scalar(
    target: Target,
    inspector: Inspector,
    by_point: Sequence[Sequence[_Timed]],
    options: Options,
    context: JobContext,
    result: CtResult,
) -> None:
    image, main = target.image, by_point[0]
    # Without a site there is one path for each point; with one, the extremes reach the most code.
    distinct = {
        timed.cycles: timed.stimulus
        for timed in (max(main), min(main), *(each[0] for each in by_point[::-1]))
    }
    found = find_sites(image, inspector, list(dict.fromkeys([main[0].stimulus, *distinct.values()])))
    for name in options.public:
        if not any(is_named(site, name) for site, _ in found):
            context.log(f"no site matches {name!r}, which was marked public")
    excused = [site for site, _ in found if any(is_named(site, name) for name in options.public)]
    found = [(site, stimulus) for site, stimulus in found if site not in excused]
    add_witnesses(inspector, found, [timed.stimulus.scalar for timed in main[1:]])

    result.method = "taint"
    result.sites = [site for site, _ in found]
    result.public_marks = [image.symbols.place(mark.address) for mark in image.public_marks]
    result.public_marks += [image.symbols.place(site.address) for site in excused]
    branches = [site for site in result.sites if site.kind != "address"]
    if varying := next(((site, by) for site, by in found if site.witness and site.kind != "address"), None):
        site, reached_by = varying
        stimuli = [reached_by._replace(scalar=bytes.fromhex(scalar)) for scalar in site.witness]
        result.verdict = "variable"
        result.reason = f"the scalar steers the {site.kind} at {site}, though the cycles add up the same"
        result.witness = [_Timed(call(target, each).cycles, each).as_input() for each in stimuli]
    elif branches:
        result.verdict = "inconclusive"
        result.reason = (
            f"the {branches[0].kind} at {branches[0]} depends on the scalar, but was never seen to vary"
        )
    elif result.sites and image.board.has_cache:
        result.verdict = "inconclusive"
        result.reason = f"the address at {result.sites[0]} depends on the scalar, and this chip has a cache"
    else:
        result.reason = f"nothing secret reached a branch, and {result.inputs} inputs showed no variation"
        if result.sites:
            result.reason += "; secret addresses cost no time on this chip, which has no cache"


def _compare_distributions(target: Target, options: Options, context: JobContext) -> CtResult:
    """A scalar of low weight against random ones, interleaved, with the slow tail cropped as dudect does."""
    curve, rng = target.image.curve, seeded(options.seed, "ct")
    first = random_stimulus(curve, rng)
    sparse = (2 ** (curve.order.bit_length() - 2) + 1).to_bytes(curve.bytes, curve.byte_order)
    classes = rng.sample([True, False] * (_NOISY_CALLS // 2), _NOISY_CALLS)
    stopwatch, timings = Stopwatch(context, len(classes)), []
    for is_fixed in classes:
        stimulus = first._replace(scalar=sparse if is_fixed else reference.random_scalar(curve, rng))
        timings.append(_Timed(checked_call(target, stimulus).cycles, stimulus))
        stopwatch.advance(note="timing scalars")

    worst = 0.0
    for ceiling in np.percentile([timed.cycles for timed in timings], _NOISY_CROPS):
        tallies = {True: Tally(), False: Tally()}
        for is_fixed, timed in zip(classes, timings, strict=True):
            if timed.cycles <= ceiling:
                tallies[is_fixed].add(timed.cycles)
        worst = max(worst, tallies[True].t_against(tallies[False]))
    limit = threshold(options.alpha, len(_NOISY_CROPS), _NOISY_CALLS // 2)
    by_class = [
        sorted(t for t, c in zip(timings, classes, strict=True) if c == each) for each in (True, False)
    ]
    return CtResult(
        source=target.source,
        verdict="variable" if worst > limit else "constant",
        reason=f"the times of a fixed scalar and of random ones differ by |t| = {worst:.1f} "
        f"in {len(classes)} calls, against a threshold of {limit:.1f}",
        method="distributions",
        inputs=len(classes),
        cycles_min=min(timings).cycles,
        cycles_max=max(timings).cycles,
        depends_on_point=None,
        witness=[series[len(series) // 2].as_input() for series in by_class] if worst > limit else [],
    )
