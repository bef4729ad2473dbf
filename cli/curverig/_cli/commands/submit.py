import sys
from pathlib import Path
from typing import Any

import click

from curverig._cli.ci_output import junit, markdown
from curverig._cli.files import FILE, require_writable, write_output
from curverig._cli.job_options import job_options, options_of
from curverig._cli.output import json_option, stderr
from curverig._cli.render import show_report
from curverig._cli.waiting import require_done, wait_for
from curverig_common.client import Client
from curverig_common.errors import CurverigError, InputError
from curverig_common.gates import Gate, GateResult, judge, parse_gates
from curverig_common.image import read_firmware
from curverig_common.options import Options
from curverig_common.report import Report
from curverig_common.resources import BuildSummary, Page
from curverig_common.submission import Submission, parse_fields
from curverig_common.user_files import about_file, read_json
from curverig_common.validation import validated


@click.command()
@click.argument("firmware", type=FILE)
@job_options
@options_of(Submission)
@click.option("--key", help="An idempotency key: a repeat under it gives the same build.")
@click.option("--wait", is_flag=True, help="Wait for the results. Gates and output files imply it.")
@click.option("--timeout", type=click.FloatRange(0), help="Give up waiting after this many seconds.")
@click.option(
    "--gate",
    "gate_lists",
    multiple=True,
    help="Exit with 1 on more cycles, bytes, stack or energy (as in cycles:2%), or on what is new in: "
    "sites, leak, correct.",
)
@click.option(
    "--baseline", help="A build's number, branch:NAME for its newest there, or a report's JSON file."
)
@click.option("--junit", "junit_file", type=FILE, help="Write the jobs and gates as JUnit XML.")
@click.option("--markdown", "markdown_file", type=FILE, help="Write a summary in Markdown.")
@json_option
def command(
    firmware: Path,
    key: str | None,
    wait: bool,
    timeout: float | None,
    gate_lists: tuple[str, ...],
    baseline: str | None,
    junit_file: Path | None,
    markdown_file: Path | None,
    as_json: bool,
    **fields: Any,
) -> None:
    """Send firmware to the server at CURVERIG_URL, with the token in CURVERIG_TOKEN."""
    options, _ = parse_fields(fields)
    gates = parse_gates(",".join(gate_lists))
    _check_gates(gates, options, baseline)
    for output in (junit_file, markdown_file):
        require_writable(output, firmware, Path(baseline or firmware))
    branch = baseline.removeprefix("branch:") if baseline and baseline.startswith("branch:") else None
    with Client.from_environment() as client:
        standard = _named_baseline(client, baseline) if baseline and branch is None else None
        report = client.submit(read_firmware(firmware), fields, key)
        page = client.page_of(report.id)
        stderr.print(f"Build {report.id}: {page}", soft_wrap=True)
        wait = wait or bool(gates or junit_file or markdown_file)
        if wait:
            report = wait_for(client, report, timeout)
        if branch is not None:
            standard = _newest_on(client, branch, report)
    results = [judge(gate, report, standard) for gate in gates]
    if branch is not None and standard is None:
        detail = f"no earlier {report.name} for {report.board} has finished on the branch {branch!r}"
        results = [GateResult(name=gate.name, state="undecided", detail=detail) for gate in gates]
    try:
        if wait or as_json:
            show_report(report, as_json)
        for result in results:
            stderr.print(f"Gate {result.name} {result.state}: {result.detail}", soft_wrap=True)
    finally:  # A closed pipe must not cost the files.
        if junit_file:
            write_output(junit_file, junit(report, results))
        if markdown_file:
            write_output(markdown_file, markdown(report, results, page))
    _exit(report, results)


def _check_gates(gates: list[Gate], options: Options, baseline: str | None) -> None:
    if baseline and not gates:
        raise InputError("--baseline needs a --gate; `curverig builds compare` only shows what changed")
    for gate in gates:
        if gate.job not in options.jobs:
            raise InputError(f"the gate {gate.name} needs {gate.job} among --jobs")
        if gate.needs_baseline and not baseline:
            raise InputError(f"the gate {gate.name} needs a --baseline")


def _named_baseline(client: Client, baseline: str) -> Report:
    if baseline.isdecimal():
        return client.report(int(baseline))
    path = Path(baseline)
    if not path.exists():
        raise InputError(f"there is no file {baseline}: a baseline is a file, a number or branch:NAME")
    with about_file(path):
        fields = read_json(path)
        try:
            return validated(Report, fields if isinstance(fields, dict) else {})
        except InputError as error:
            raise InputError(f"it is not a report as --json prints it: {error}") from None


def _newest_on(client: Client, branch: str, report: Report) -> Report | None:
    """The newest earlier build that ran every job of this one, on the same kind of bench."""
    sources = {
        f"{job}_source": result.source for job in report.options.jobs if (result := getattr(report, job))
    }
    wanted = {"project": report.project, "branch": branch, "board": report.board, "name": report.name}
    before = report.id
    while before:
        page = client.read(Page[BuildSummary], "GET", "/builds", params={**wanted, "before": before})
        for build in page.items:
            if all(getattr(build, field) == source for field, source in sources.items()):
                return client.report(build.id)
        before = page.next
    return None


def _exit(report: Report, results: list[GateResult]) -> None:
    states = {result.state for result in results}
    require_done(report)
    if "failed" in states:
        sys.exit(1)
    if "undecided" in states:
        raise CurverigError("a gate could not be decided")
