"""Which functions and lines leak the most."""

from collections.abc import Callable, Hashable, Mapping

from curverig_common.image.symbols import Symbols
from curverig_common.jobs.tvla import LeakingPlace

_LISTED = 20


def rank(
    by_address: Mapping[int, tuple[float, int]], symbols: Symbols
) -> tuple[list[LeakingPlace], list[LeakingPlace]]:
    """Functions, then lines, by their largest |t|. Each has the address at which that lies."""
    places = [
        LeakingPlace(**dict(symbols.place(address)), max_t=peak, samples=samples)
        for address, (peak, samples) in sorted(by_address.items(), key=lambda item: (-item[1][0], item[0]))
    ]
    functions = _merged(places, lambda place: place.function or place.address)
    lines = _merged(places, lambda place: (place.file, place.line) if place.file else place.address)
    return functions, lines


def _merged(places: list[LeakingPlace], key: Callable[[LeakingPlace], Hashable]) -> list[LeakingPlace]:
    merged: dict[Hashable, LeakingPlace] = {}
    for place in places:
        if key(place) in merged:
            merged[key(place)].samples += place.samples
        else:
            merged[key(place)] = place.model_copy()
    return list(merged.values())[:_LISTED]
