"""A report as tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from curverig._cli.output import print_json, stdout
from curverig._cli.progress import describe
from curverig_common.api.captures import CaptureReport
from curverig_common.api.report import FINISHED, Report, is_partial
from curverig_common.jobs.bench import BenchResult
from curverig_common.jobs.ct import CtResult, describe_line, sites_by_line
from curverig_common.jobs.spa import SpaResult
from curverig_common.jobs.tvla import TvlaResult

UNKNOWN_RESULT = "this curverig is too old to show its result, which --json has"

_LISTED = 5
_GOOD, _BAD, _UNSURE = "bold green", "bold red", "bold yellow"
_STYLES = {"constant": _GOOD, "not-detected": _GOOD, "variable": _BAD, "leak": _BAD, "inconclusive": _UNSURE}

Rows = list[tuple[str, str]]


def show_report(report: Report, as_json: bool) -> None:
    if as_json:
        print_json(report.as_json())
    else:
        print_report(report)


def show_tvla(tvla: TvlaResult, as_json: bool, limited: bool = False) -> None:
    if as_json:
        print_json(tvla.model_dump(mode="json"))
    else:
        _print_tvla(tvla, limited)


def show_capture(capture: CaptureReport, as_json: bool) -> None:
    assert capture.tvla
    if as_json:
        print_json(capture.as_json()["tvla"])
    else:
        _print_tvla(capture.tvla, bool(capture.options.window))


def later_options(report: Report) -> str:
    """Those of a later release, which a scope that this one words cannot mention."""
    given = [f"{name}={value}" for name, value in report.later_options.items() if name != "jobs"]
    return f"with options of a later release: {', '.join(given)}" if given else ""


def print_report(report: Report) -> None:
    stdout.print(Text(f"\n{report.name} on {report.board}: {report.state}", "bold"))
    _print_rows([*_toolchain(report), ("tested", later_options(report))])
    if report.bench:
        _print_bench(report.bench)
    if report.ct:
        _print_ct(report.ct)
    if report.spa:
        _print_spa(report.spa)
    if report.tvla:
        _print_tvla(report.tvla, report.options.limits_tvla)
    for job in report.jobs:
        if job.state != "done":
            rows = [("cause", job.error or ""), ("waiting", job.waiting or "")]
            if job.progress and job.state not in FINISHED:
                rows.append(("progress", f"{job.progress.done:.0%} {describe(job.progress)}"))
            _section(job.name, None, job.state, _BAD if job.error else "", rows)
        elif report.result_of(job.name) is None:
            _section(job.name, None, job.state, "", [("result", UNKNOWN_RESULT)])


def _toolchain(report: Report) -> Rows:
    if (toolchain := report.toolchain) is None:
        return []
    return [
        ("compiler", _lines(toolchain.compilers)),
        ("our helpers", ", ".join(toolchain.helpers)),
        ("stand-ins", ", ".join(toolchain.stand_ins)),
    ]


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
        ("scope", bench.scope),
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
    seeds_differ = len({each.seed for each in ct.witness}) > 1
    witness = (
        f"{each.cycles:,} cycles for {each.scalar}" + (f", seed {each.seed}" if seeds_differ else "")
        for each in ct.witness
    )
    rows = [
        ("why", ct.reason),
        ("scope", ct.scope),
        ("point", "the public point changes the time" if ct.depends_on_point else ""),
        ("witness", _lines(witness)),
        ("sites", _lines(map(describe_line, sites_by_line(ct.sites)))),
        ("marked public", _lines(map(str, ct.public_marks))),
    ]
    _section("ct", ct.source, ct.verdict, _STYLES[ct.verdict], rows)


def _print_spa(spa: SpaResult) -> None:
    rows = [("why", spa.reason), ("scope", spa.scope)]
    if spa.bits_recovered is not None and spa.bits_interval:
        low, high = spa.bits_interval
        score = (
            f"{spa.bits_recovered:.1%} of {spa.bits_tested:,} bits ({low:.1%} to {high:.1%}; 50% is chance)"
        )
        rows += [("one trace gives", score), ("scored on", spa.labels or "")]
    if spa.bits_recovered_combined is not None:
        rows.append(("pairs of samples", f"{spa.bits_recovered_combined:.1%}"))
    _section("spa", spa.source, *(("regular", _UNSURE) if spa.regular else ("irregular", _BAD)), rows)


def _print_tvla(tvla: TvlaResult, limited: bool) -> None:
    marked = (
        f"{each.label}: {each.end - each.start:,} samples, |t| {each.max_t or 0:.1f}"
        for each in tvla.stretches
    )
    rows = [
        ("why", tvla.reason),
        ("scope", tvla.scope),
        ("traces", f"{tvla.traces:,} of {tvla.samples:,} samples, {tvla.fixed_traces:,} of them fixed"),
        ("retaken", f"{tvla.retaken:,}" if tvla.retaken else ""),
        ("max |t|", f"{tvla.max_t:.1f} at sample {tvla.max_t_sample:,}; threshold {tvla.threshold:.2f}"),
        ("second order", f"{tvla.second_order_max_t:.1f} at sample {tvla.second_order_max_t_sample:,}"),
        ("classic test", f"{tvla.both_halves_samples:,} samples pass 4.5 in both halves"),
        ("marked apart", _lines(marked)),
        ("leaks most", _lines(f"|t| {each.max_t:.1f} at {each}" for each in tvla.leaking_lines[:_LISTED])),
    ]
    if tvla.verdict == "not-detected" and is_partial(tvla, limited):
        _section("tvla", tvla.source, f"{tvla.verdict}, in the part tested", _UNSURE, rows)
    else:
        _section("tvla", tvla.source, tvla.verdict, _STYLES[tvla.verdict], rows)


def _lines(items: Iterable[str], most: int = 10) -> str:
    lines = list(items)
    return "\n".join(lines[:most] + [f"and {len(lines) - most} more"] * (len(lines) > most))


def _section(
    job: str, source: str | None, headline: str, style: str, rows: Sequence[tuple[str, str]]
) -> None:
    stdout.print(
        Text.assemble("\n", (job, "bold"), f" ({source})" if source else "", ": ", (headline, style))
    )
    _print_rows(rows)


def _print_rows(rows: Sequence[tuple[str, str]]) -> None:
    """Rows without a value are left out."""
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(style="dim", min_width=16, no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in rows:
        if value:
            table.add_row(label, Text(value))
    if table.rows:
        stdout.print(table)
