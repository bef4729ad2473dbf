"""What changed from one build's report to another's."""

from collections import Counter

from curverig_common.jobs.bench import BenchResult
from curverig_common.jobs.ct import Site
from curverig_common.report import Report
from curverig_common.results import Record

FIGURES = ("cycles", "flash_bytes", "stack_bytes", "energy_uj")


class FigureChange(Record):
    before: float
    after: float
    percent: float | None
    """None where `before` is 0."""
    source: str

    def __str__(self) -> str:
        growth = "" if self.percent is None else f", {self.percent:+.2f}%"
        return f"{round(self.before, 3):,.12g} to {round(self.after, 3):,.12g}{growth} ({self.source})"


class VerdictChange(Record):
    before: str
    after: str
    source: str


class Comparison(Record):
    baseline: int | None
    build: int | None
    figures: dict[str, FigureChange] = {}
    verdicts: dict[str, VerdictChange] = {}
    new_sites: list[Site] = []
    removed_sites: list[Site] = []
    not_compared: dict[str, str] = {}
    """By job or figure: why the two cannot be set side by side."""


def compare(baseline: Report, build: Report) -> Comparison:
    """A measured figure is never set against a simulated or estimated one."""
    comparison = Comparison(baseline=baseline.id, build=build.id)
    for job in dict.fromkeys(baseline.options.jobs + build.options.jobs):
        before, after = getattr(baseline, job), getattr(build, job)
        if before is None or after is None:
            comparison.not_compared[job] = (
                f"the {'build' if after is None else 'baseline'} has no {job} result"
            )
        elif before.source != after.source:
            comparison.not_compared[job] = f"the baseline's is {before.source} and the build's {after.source}"
        else:
            comparison.verdicts[job] = VerdictChange(
                before=before.verdict, after=after.verdict, source=after.source
            )
    if baseline.bench and build.bench and "bench" in comparison.verdicts:
        _compare_figures(comparison, baseline.bench, build.bench)
    if baseline.ct and build.ct and "ct" in comparison.verdicts:
        comparison.new_sites = _sites_beyond(build.ct.sites, baseline.ct.sites)
        comparison.removed_sites = _sites_beyond(baseline.ct.sites, build.ct.sites)
    return comparison


def _compare_figures(comparison: Comparison, before: BenchResult, after: BenchResult) -> None:
    for figure in FIGURES:
        old, new = getattr(before, figure), getattr(after, figure)
        source = after.energy_source if figure == "energy_uj" else after.source
        if figure == "energy_uj" and before.energy_source != source:
            comparison.not_compared[figure] = (
                f"the baseline's is {before.energy_source} and the build's {source}"
            )
        else:
            percent = 100 * (new - old) / old if old else None
            comparison.figures[figure] = FigureChange(before=old, after=new, percent=percent, source=source)


def _sites_beyond(sites: list[Site], others: list[Site]) -> list[Site]:
    """Any edit moves addresses and lines, so sites are counted by kind and function.

    Lines only say which of a function's sites are the surplus.
    """
    surplus = Counter((site.kind, site.function) for site in sites)
    surplus.subtract((site.kind, site.function) for site in others)
    unmoved = {(site.kind, site.function, site.line) for site in others}
    beyond = []
    for site in sorted(sites, key=lambda site: (site.kind, site.function, site.line) in unmoved):
        if surplus[site.kind, site.function] > 0:
            surplus[site.kind, site.function] -= 1
            beyond.append(site)
    return beyond
