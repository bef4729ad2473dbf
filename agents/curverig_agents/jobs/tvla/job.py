"""A campaign, of first calls or of calls in a row."""

from curverig_agents.benches.base import Target
from curverig_agents.jobs.calls import checked_call
from curverig_agents.jobs.carried import blaming, carried_state
from curverig_agents.jobs.context import JobContext
from curverig_agents.jobs.tvla.campaign import run_campaign
from curverig_agents.stimuli import random_stimulus, seeded
from curverig_common.jobs.options import Options
from curverig_common.jobs.tvla import TvlaResult


def run(target: Target, options: Options, context: JobContext) -> TvlaResult:
    """Firmware that carries state is captured call after call, as on a real board."""
    carried = []
    if target.in_a_row:
        first = random_stimulus(target.image.operation, seeded(options.seed, "first call"))
        checked_call(target, first)
        if carried := carried_state(target, [first], context):
            target = target.in_a_row(first)
    with blaming(carried):
        result = run_campaign(target, options, context)
    result.carried_state = carried
    return result
