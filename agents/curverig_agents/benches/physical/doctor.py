"""Finds out what a machine and its benches lack."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from curverig_agents.benches.base import Bench
from curverig_agents.benches.physical.bench import PhysicalBench
from curverig_agents.drivers.extras import LIBRARIES, library
from curverig_agents.drivers.serial_ports import BY_USB_NUMBER, attached_ports, require_access
from curverig_agents.drivers.tools import FLASHING_TOOLS, find_tool
from curverig_common.errors import BenchError, CurverigError


class Finding(NamedTuple):
    subject: str
    ok: bool
    detail: str
    """What was found; or what is wrong, and how to mend it."""


def examine(subject: str, check: Callable[[], object]) -> Finding:
    try:
        return Finding(subject, True, str(check() or ""))
    except CurverigError as error:
        return Finding(subject, False, str(error))


def examine_machine() -> Iterator[Finding]:
    for tool in FLASHING_TOOLS:
        yield examine(tool, partial(find_tool, tool))
    for module, (distribution, _) in LIBRARIES.items():
        yield examine(distribution, partial(_version, module, distribution))
    with suppress(BenchError):  # Without pyserial, which is reported above.
        for port in attached_ports():
            number = f"; {BY_USB_NUMBER}{port.serial_number}" if port.serial_number else ""
            yield examine(port.device, partial(_describe_port, port.device, port.description + number))


def examine_bench(bench: Bench) -> list[Finding]:
    """Part by part, so that each fault is named. The board is tried only if all the parts are there."""
    if not isinstance(bench, PhysicalBench):
        return [Finding(bench.name, True, "simulated")]
    settings, equipment = bench.settings, bench.equipment
    checks: dict[str, Callable[[], object]] = {"flasher": settings.flasher.check}
    if settings.power_cycle:
        checks["power cycle"] = partial(find_tool, settings.power_cycle[0])
    if settings.meter:
        checks["meter"] = lambda: equipment.meter().name
    if settings.scope:
        checks["scope"] = lambda: f"ChipWhisperer {equipment.scope().model.name}"
    checks["serial"] = lambda: equipment.port() and settings.serial
    with closing(bench):
        findings = [examine(f"{bench.name}: {part}", check) for part, check in checks.items()]
        if all(finding.ok for finding in findings):
            findings.append(examine(f"{bench.name}: board", partial(_try_board, bench)))
    return findings


def _version(module: str, distribution: str) -> str:
    library(module)
    return version(distribution)


def _describe_port(device: str, description: str) -> str:
    require_access(Path(device))
    return description


def _try_board(bench: PhysicalBench) -> str:
    bench.check_health()
    return (
        f"known firmware was flashed, verified and answered rightly; results will be labelled {bench.source}"
    )
