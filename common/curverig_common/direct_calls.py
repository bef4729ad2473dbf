"""Finds what a routine calls by searching for the encodings of a direct call, with no symbols to go by."""

import struct
from collections.abc import Callable, Iterable

from curverig_common.boards import Architecture


def _signed(value: int, bits: int) -> int:
    return (value & (1 << bits) - 1) - (value << 1 & 1 << bits)


def _avr(address: int, first: int, second: int) -> int | None:
    """CALL or JMP, within 256 KiB."""
    return 2 * ((first & 1) << 16 | second) if first & 0xFFFC == 0x940C else None


def _msp430(address: int, first: int, second: int) -> int | None:
    """CALL or BR, with an immediate."""
    return second if first in (0x12B0, 0x4030) else None


def _thumb(address: int, first: int, second: int) -> int | None:
    """BL, within 4 MiB."""
    is_call = first >> 11 == 0b11110 and second >> 11 == 0b11111
    return address + 4 + 2 * _signed(first << 11 | second & 0x7FF, 22) if is_call else None


def _arm(address: int, first: int, second: int) -> int | None:
    """An unconditional BL."""
    is_call = address % 4 == 0 and second >> 8 == 0xEB
    return address + 8 + 4 * _signed(second << 16 | first, 24) if is_call else None


# Each gives the target of the instruction that begins with these two halfwords, if it is a call.
_TARGET: dict[Architecture, Callable[[int, int, int], int | None]] = {
    "avr": _avr,
    "msp430": _msp430,
    "cortex-m0plus": _thumb,
    "arm11": _arm,
}


def bytes_reached(
    architecture: Architecture, code: bytes, origin: int, entry: int, routines: Iterable[int]
) -> dict[int, int]:
    """The address and length of each routine that `entry` reaches by direct calls.

    A routine begins at `entry`, at one of `routines` or at a call's target, and ends where the next begins.
    """
    extent = range(origin, origin + len(code))
    halves = struct.unpack_from(f"<{len(code) // 2}H", code)
    targets = map(_TARGET[architecture], extent[::2], halves, halves[1:])
    calls = {at: to for at, to in zip(extent[::2], targets, strict=False) if to is not None and to in extent}
    starts = sorted(start for start in {entry, *routines, *calls.values()} if start in extent)
    ends = dict(zip(starts, [*starts[1:], extent.stop], strict=False))

    reached: dict[int, int] = {}
    waiting = [entry]
    while waiting:
        if (start := waiting.pop()) in ends and start not in reached:
            reached[start] = ends[start] - start
            waiting += [calls[at] for at in range(start, ends[start], 2) if at in calls]
    return reached
