"""`ct`: does a secret change the time, a branch or an address?"""

from collections.abc import Sequence
from typing import Literal

from curverig_common.results import Place, Record, Result

Secret = Literal["scalar", "randomness"]


class TimedInput(Record):
    scalar: str
    point: str
    cycles: int
    seed: str | None = None
    """Of `curverig_random`."""


class Site(Place):
    """An instruction whose course or address depends on a secret."""

    kind: Literal["branch", "skip", "address"]
    hits: int = 1
    witness: list[str] = []
    """Two scalars, in hex, that act differently here; empty where none were found."""
    secrets: list[Secret] = ["scalar"]
    """Those that reach it."""
    witness_seeds: list[str] = []
    """Two seeds of `curverig_random`, in hex, that act differently here; empty where none were found."""
    sets_control: bool = False
    """A `branch` that is a write to a register which steers the core or its clock."""

    @property
    def noun(self) -> str:
        return "control write" if self.sets_control else self.kind


class CtResult(Result):
    verdict: Literal["constant", "variable", "inconclusive"]
    reason: str
    method: Literal["taint", "sampling", "distributions"]
    inputs: int
    cycles_min: int
    cycles_max: int
    depends_on_point: bool | None
    """Whether the public point changes the time; None where that was not tested."""
    witness: list[TimedInput] = []
    sites: list[Site] = []
    public_marks: list[Place] = []
    secrets: list[Secret] = ["scalar"]
    """Those that were followed or varied."""
    varies_with: list[Secret] = []
    """Those that a `variable` verdict blames. Empty in a result that followed the scalar alone."""
    fixed_randomness: bool | None = None

    def _covers(self) -> list[str]:
        secrets = " and ".join(f"the {secret}" for secret in self.secrets)
        how = "followed through the binary" if self.method == "taint" else "varied"
        parts = [f"{secrets} {how}", f"{self.inputs:,} inputs timed"]
        if self.fixed_randomness:
            parts.append("fixed randomness")
        if self.public_marks:
            parts.append(f"{len(self.public_marks):,} marked public")
        return parts


def sites_by_line(sites: Sequence[Site]) -> list[list[Site]]:
    """Branches and skips before addresses, with the sites of one kind and source line together."""
    groups: dict[object, list[Site]] = {}
    for site in sorted(sites, key=lambda site: site.kind == "address"):
        line = (site.file, site.line) if site.file else site.function or site.address
        groups.setdefault((site.noun, line), []).append(site)
    return list(groups.values())


def describe_line(group: Sequence[Site]) -> str:
    """One group of `sites_by_line`."""
    secrets = " and ".join(dict.fromkeys(f"the {secret}" for site in group for secret in site.secrets))
    more = f", and {len(group) - 1:,} more there" if group[1:] else ""
    return f"{group[0].noun} on {secrets} at {group[0]}{more}"
