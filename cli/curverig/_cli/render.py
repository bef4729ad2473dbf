"""A report as tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from curverig._cli.output import print_json, stdout
from curverig._cli.progress import describe
from curverig_common.jobs.bench import BenchResult
from curverig_common.jobs.ct import CtResult
from curverig_common.jobs.spa import SpaResult
from curverig_common.jobs.tvla import TvlaResult
from curverig_common.report import FINISHED, Report

_LISTED = 5
_GOOD, _BAD, _UNSURE = "bold green", "bold red", "bold yellow"
_STYLES = {"constant": _GOOD, "not-detected": _GOOD, "variable": _BAD, "leak": _BAD, "inconclusive": _UNSURE}

Rows = list[tuple[str, str]]


def show_report(report: Report, as_json: bool) -> None:
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_report(report)


def show_tvla(tvla: TvlaResult, as_json: bool) -> None:
    if as_json:
        print_json(tvla.model_dump(mode="json"))
    else:
        _print_tvla(tvla)


def print_report(report: Report) -> None:
    stdout.print(Text(f"\n{report.name} on {report.board}: {report.state}", "bold"))
    if report.bench:
        _print_bench(report.bench)
    if report.ct:
        _print_ct(report.ct)
    if report.spa:
        _print_spa(report.spa)
    if report.tvla:
        _print_tvla(report.tvla)
    for job in report.jobs:
        if job.state != "done":
            rows = [("cause", job.error or ""), ("waiting", job.waiting or "")]
            if job.progress and job.state not in FINISHED:
                rows.append(("progress", f"{job.progress.done:.0%} {describe(job.progress)}"))
            _section(job.name, None, job.state, _BAD if job.error else "", rows)


def _print_bench(bench: BenchResult) -> None:
    cycles = f"{bench.cycles:,}"
    if bench.cycles_min != bench.cycles_max:
        cycles += f" (median; {bench.cycles_min:,} to {bench.cycles_max:,})"
    if bench.cycles_kind != "exact":
        cycles += f", a {bench.cycles_kind}"
    conditions = f"{bench.clock_hz / 1e6:g} MHz"
    energy = f"{bench.energy_uj:,.0f} uJ {bench.energy_source}, at {conditions} and {bench.volts:g} V"
    if bench.energy_above_idle_uj is not None:
        energy += f"; {bench.energy_above_idle_uj:,.0f} above idle, spread {bench.energy_spread_uj:,.1f}"
    total = max(bench.cycles, sum(cost.cycles for cost in bench.profile))
    rows = [
        (
            "answers",
            f"{bench.answers_checked - len(bench.mismatches)} of {bench.answers_checked} as expected",
        ),
        ("differs on", _lines(mismatch.note for mismatch in bench.mismatches)),
        ("cycles", f"{cycles}; {bench.cycles / bench.clock_hz * 1000:,.1f} ms at {conditions}"),
        ("instructions", f"{bench.instructions:,}" if bench.instructions else ""),
        ("memory", f"{bench.flash_bytes:,} B flash, {bench.stack_bytes:,} B stack"),
        ("static RAM", f"{bench.static_bytes:,} B, with the harness's" if bench.static_bytes else ""),
        ("energy", f"{energy} ({bench.energy_basis})"),
        ("field cycles", ", ".join(f"{name} {count:,}" for name, count in bench.field_cycles.items())),
        (
            "profile",
            _lines(f"{each.cycles / total:5.1%} {each.function}" for each in bench.profile[:_LISTED]),
        ),
    ]
    headline = ("correct", _GOOD) if bench.correct else ("differs on edge cases", _UNSURE)
    _section("bench", bench.source, *headline, rows)


def _print_ct(ct: CtResult) -> None:
    rows = [
        ("why", ct.reason),
        ("point", "the public point changes the time" if ct.depends_on_point else ""),
        ("witness", _lines(f"{each.cycles:,} cycles for {each.scalar}" for each in ct.witness)),
        ("sites", _lines(f"{site.kind} at {site}" for site in ct.sites)),
        ("marked public", _lines(map(str, ct.public_marks))),
    ]
    _section("ct", ct.source, ct.verdict, _STYLES[ct.verdict], rows)


def _print_spa(spa: SpaResult) -> None:
    rows = [("why", spa.reason)]
    if spa.bits_recovered is not None and spa.bits_interval:
        low, high = spa.bits_interval
        score = (
            f"{spa.bits_recovered:.1%} of {spa.bits_tested:,} bits ({low:.1%} to {high:.1%}; 50% is chance)"
        )
        rows += [("one trace gives", score), ("scored on", spa.labels or "")]
    if spa.bits_recovered_combined is not None:
        rows.append(("pairs of samples", f"{spa.bits_recovered_combined:.1%}"))
    _section("spa", spa.source, *(("regular", _UNSURE) if spa.regular else ("irregular", _BAD)), rows)


def _print_tvla(tvla: TvlaResult) -> None:
    covered = "cycles {:,} to {:,}".format(*tvla.covered_cycles) if tvla.covered_cycles else ""
    marked = (
        f"{each.label}: {each.end - each.start:,} samples, |t| {each.max_t or 0:.1f}"
        for each in tvla.stretches
    )
    rows = [
        ("why", tvla.reason),
        ("traces", f"{tvla.traces:,} of {tvla.samples:,} samples, {tvla.fixed_traces:,} of them fixed"),
        ("covers", covered),
        ("retaken", f"{tvla.retaken:,}" if tvla.retaken else ""),
        ("max |t|", f"{tvla.max_t:.1f} at sample {tvla.max_t_sample:,}; threshold {tvla.threshold:.2f}"),
        ("second order", f"{tvla.second_order_max_t:.1f} at sample {tvla.second_order_max_t_sample:,}"),
        ("classic test", f"{tvla.both_halves_samples:,} samples pass 4.5 in both halves"),
        ("marked apart", _lines(marked)),
        ("leaks most", _lines(f"|t| {each.max_t:.1f} at {each}" for each in tvla.leaking_lines[:_LISTED])),
    ]
    _section("tvla", tvla.source, tvla.verdict, _STYLES[tvla.verdict], rows)


def _lines(items: Iterable[str], most: int = 10) -> str:
    lines = list(items)
    return "\n".join(lines[:most] + [f"and {len(lines) - most} more"] * (len(lines) > most))


def _section(
    job: str, source: str | None, headline: str, style: str, rows: Sequence[tuple[str, str]]
) -> None:
    """Rows without a value are left out."""
    stdout.print(
        Text.assemble("\n", (job, "bold"), f" ({source})" if source else "", ": ", (headline, style))
    )
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(style="dim", min_width=16, no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in rows:
        if value:
            table.add_row(label, Text(value))
    if table.rows:
        stdout.print(table)
