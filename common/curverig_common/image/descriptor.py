"""The descriptor that the harness keeps in flash, and sends as its identity."""

import re
import struct
from dataclasses import dataclass

from curverig_common.boards import Board, board_named
from curverig_common.curves import Curve, curve_named
from curverig_common.errors import InputError

MAGIC = b"\xc5\x1fcurverig"
VERSION = 1
UNDERSTOOD: list[str] = []
"""What an agent of this release tells the server that it can run, in the terms of `Descriptor.needs`."""
NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,63}")

_FIXED_PART = struct.Struct("<10sBB12I")
_X_ONLY_FLAG = 1


@dataclass(frozen=True)
class Descriptor:
    """Code addresses count bytes and have no Thumb bit. Data addresses are as the CPU sees them."""

    board: Board
    curve: Curve
    name: str
    x_only: bool
    descriptor_address: int
    image_end: int
    entry: int
    scalar_buffer: int
    point_buffer: int
    result_buffer: int
    seed_buffer: int
    implementation: range
    """The code addresses outside the harness."""
    stated_flash_bytes: int
    """The firmware's own word. `Image.flash_bytes` is the figure to use."""
    stack_limit: int
    """The end of static data."""

    @property
    def operation_name(self) -> str:
        return "scalarmult"

    @property
    def needs(self) -> list[str]:
        """What an agent must know to run this firmware, beyond what the first release did."""
        return []

    @property
    def result_bytes(self) -> int:
        return self.curve.bytes if self.x_only else self.curve.point_bytes


def length_of(data: bytes) -> int:
    """Of the descriptor that `data` begins with."""
    return data[len(MAGIC) + 1] if data[len(MAGIC) + 1 :] else 0


def parse_descriptor(data: bytes) -> Descriptor:
    """`data` begins with the descriptor, and may go on."""
    if len(data) < _FIXED_PART.size or not data.startswith(MAGIC):
        raise InputError("the firmware's descriptor is cut short")
    _, version, length, flags, address, image_end, entry, *rest = _FIXED_PART.unpack_from(data)
    *buffers, start, end, flash_bytes, static_end = rest
    if version != VERSION:
        raise InputError(
            f"the firmware's descriptor has version {version}: this curverig reads version {VERSION}"
        )
    names = data[_FIXED_PART.size : length].decode("latin-1").split("\0")
    if len(names) != 4 or names[3] or not all(NAME_PATTERN.fullmatch(name) for name in names[:3]):
        raise InputError("the firmware's descriptor is damaged: it lacks a board, curve or name")
    try:
        board, curve = board_named(names[0]), curve_named(names[1])
    except InputError as error:
        raise InputError(f"the firmware is for an {error}") from None

    scalar, point, result, seed = map(board.architecture.data_address, buffers)
    return Descriptor(
        board=board,
        curve=curve,
        name=names[2],
        x_only=bool(flags & _X_ONLY_FLAG),
        descriptor_address=address,
        image_end=image_end,
        entry=entry & ~1,
        scalar_buffer=scalar,
        point_buffer=point,
        result_buffer=result,
        seed_buffer=seed,
        implementation=range(start, end),
        stated_flash_bytes=flash_bytes,
        stack_limit=board.architecture.data_address(static_end),
    )
