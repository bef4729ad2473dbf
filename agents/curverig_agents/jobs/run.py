"""Runs jobs on a bench."""

from collections.abc import Callable

from curverig_agents.benches.base import Bench, Target
from curverig_agents.jobs.bench.job import run_bench
from curverig_agents.jobs.calls import checked_call
from curverig_agents.jobs.carried import blaming, carried_state
from curverig_agents.jobs.context import JobContext
from curverig_agents.jobs.ct.job import run_ct
from curverig_agents.jobs.tvla.campaign import run_tvla
from curverig_agents.stimuli import random_stimulus, seeded
from curverig_common.api.report import JobResult
from curverig_common.errors import InputError
from curverig_common.image.reader import Image
from curverig_common.jobs.options import JobName, Options


def _run_spa(target: Target, options: Options, context: JobContext) -> JobResult:
    from curverig_agents.jobs.spa.job import run_spa  # scipy.signal takes seconds to import.

    return run_spa(target, options, context)


def _run_tvla(target: Target, options: Options, context: JobContext) -> JobResult:
    """Firmware that carries state is captured call after call, as on a real board."""
    carried = []
    if target.in_a_row:
        first = random_stimulus(target.image.curve, seeded(options.seed, "first call"))
        checked_call(target, first)
        if carried := carried_state(target, [first], context):
            target = target.in_a_row(first)
    with blaming(carried):
        result = run_tvla(target, options, context)
    result.carried_state = carried
    return result


_JOBS: dict[JobName, Callable[[Target, Options, JobContext], JobResult]] = {
    "bench": run_bench,
    "ct": run_ct,
    "spa": _run_spa,
    "tvla": _run_tvla,
}


def run_job(name: JobName, bench: Bench, image: Image, options: Options, context: JobContext) -> JobResult:
    """Flashes afresh, so that no job depends on what ran before it."""
    if name not in bench.jobs:
        raise InputError(f"the bench {bench.name} cannot run {name}: it has no scope")
    context.log(f"flashing {image.name} on {bench.name}")
    with bench.in_use(context.log):
        result = _JOBS[name](bench.flash(image, options), options, context)
    result.toolchain = image.toolchain
    return result
