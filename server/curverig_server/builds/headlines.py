"""A result's headline figures are stored in columns too, so that lists and dashboards read no JSON."""

from curverig_common.api.resources import BuildSummary
from curverig_common.compatibility import divide
from curverig_common.errors import InputError
from curverig_common.jobs.base import Result
from curverig_common.jobs.catalogue import JOBS
from curverig_common.jobs.options import Options
from curverig_server.storage.models import Build, Job


def record_result(job: Job, result: Result) -> None:
    options = Options.model_validate(divide(job.build.options, Options.vocabulary())[0])
    if not isinstance(result, JOBS[job.name].result):
        raise InputError(f"that is not the result of a {job.name} job")
    result.fill_in(options)
    for column, value in result.columns().items():
        setattr(job, column, value)
    job.source, job.verdict, job.scope = result.source, result.word, result.scope
    job.grade, job.headline = result.grade, result.headline
    job.result = result.model_dump(mode="json")


def summary_of(build: Build) -> BuildSummary:
    summary = BuildSummary.model_validate(build, from_attributes=True)
    for job in build.jobs:
        if job.source is None:
            continue
        if job.name == "bench":
            summary.bench_source, summary.correct = job.source, job.verdict == "correct"
            summary.cycles, summary.flash_bytes, summary.stack_bytes = (
                job.cycles,
                job.flash_bytes,
                job.stack_bytes,
            )
            summary.energy_uj, summary.energy_source = job.energy_uj, job.energy_source
            summary.cycles_kind, summary.bench_scope = job.cycles_kind, job.scope
        elif job.name == "ct":
            summary.ct_source, summary.ct_verdict, summary.ct_scope = job.source, job.verdict, job.scope
        elif job.name == "spa":
            summary.spa_source, summary.spa_regular = job.source, job.verdict == "regular"
            summary.spa_scope = job.scope
        elif job.name == "tvla":
            summary.tvla_source, summary.tvla_verdict = job.source, job.verdict
            summary.traces, summary.max_t = job.traces, job.max_t
            summary.tvla_scope, summary.tvla_partial = job.scope, job.partial
    return summary
