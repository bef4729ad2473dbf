"""Times one call."""

from curverig_common.jobs.budget import BudgetOptions, BudgetResult

from curverig_agents.benches.base import Target
from curverig_agents.jobs.calls import checked_call
from curverig_agents.jobs.context import JobContext
from curverig_agents.stimuli import random_stimulus, seeded


def run(target: Target, options: BudgetOptions, context: JobContext) -> BudgetResult:
    assert target.scope
    stimulus = random_stimulus(target.image.operation, seeded(options.seed, "budget"))
    cycles = checked_call(target, stimulus).cycles
    return BudgetResult(
        source=target.source,
        verdict="within" if cycles <= options.cycle_budget else "over",
        cycles=cycles,
        budget=options.cycle_budget,
        samples_per_cycle=target.scope.samples_per_cycle,
    )
