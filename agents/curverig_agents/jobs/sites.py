"""The instructions that depend on the scalar, found by following it through the binary."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from curverig_agents.benches.simulated.inspector import Inspector
from curverig_agents.stimuli import Stimulus
from curverig_common.image import Image
from curverig_common.jobs.ct import Site
from curverig_common.results import Place

_WITNESS_TRIES = 12


def find_sites(image: Image, inspector: Inspector, paths: Sequence[Stimulus]) -> list[tuple[Site, Stimulus]]:
    """Each site, with an input that reaches it. `paths` are inputs that may take different paths."""
    found: dict[tuple[int, str], tuple[Site, Stimulus]] = {}
    for stimulus in paths:
        for address, kind, hits in inspector.secret_sites(stimulus):
            if (address, kind) not in found:
                found[address, kind] = (
                    Site(**dict(image.symbols.place(address)), kind=kind, hits=hits),
                    stimulus,
                )
    return [found[key] for key in sorted(found)]


def add_witnesses(
    inspector: Inspector, found: Sequence[tuple[Site, Stimulus]], scalars: Sequence[bytes]
) -> None:
    """Looks for a second scalar, with the same point, that makes each site act differently."""
    for stimulus in dict.fromkeys(stimulus for _, stimulus in found):
        open_sites = [site for site, reached_by in found if reached_by == stimulus]
        addresses = [site.address for site in open_sites]
        first = inspector.decisions(stimulus, addresses)
        for scalar in scalars[:_WITNESS_TRIES]:
            other = inspector.decisions(stimulus._replace(scalar=scalar), addresses)
            for site in open_sites:
                if other[site.address] != first[site.address]:
                    site.witness = [stimulus.scalar.hex(), scalar.hex()]
            open_sites = [site for site in open_sites if not site.witness]
            if not open_sites:
                break


def is_named(place: Place, name: str) -> bool:
    """Whether FUNCTION, FILE:LINE or 0xADDRESS means this place."""
    file, _, line = name.rpartition(":")
    if file and place.file:
        wanted = PurePosixPath(file).parts
        return line == str(place.line) and PurePosixPath(place.file).parts[-len(wanted) :] == wanted
    if name.lower().startswith("0x"):
        return name[2:].lower().lstrip("0") == f"{place.address:x}".lstrip("0")
    return name == place.function
