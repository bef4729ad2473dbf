"""The descriptor that the harness keeps in flash, and sends as its identity.

docs/firmware.md gives the layout. Version 1 is always of a scalar multiplication, and lists no sizes.
"""

import re
import struct
from dataclasses import dataclass
from typing import get_args

from curverig_common.boards import BOARDS, Board, board_named
from curverig_common.curves import CURVES, Curve, curve_named
from curverig_common.errors import InputError
from curverig_common.operations.base import Buffer, Operation, Role
from curverig_common.operations.catalogue import DEFAULT_OPERATION, OPERATIONS, operation_named
from curverig_common.operations.function import NO_CURVE, Function

MAGIC = b"\xc5\x1fcurverig"
VERSION = 2
NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,63}")
SEED = Buffer("seed", "secret", 16)
"""The state of `curverig_random`."""

_ANY_FUNCTION = "operation=function"
UNDERSTOOD = [
    f"descriptor={VERSION}",
    *(f"operation={name}" for name in OPERATIONS),
    _ANY_FUNCTION,
    *(f"curve={name}" for name in CURVES),
]
"""What an agent of this release tells the server that it can run, in the terms of `Descriptor.needs`."""

SIMULATOR = "simulator"
"""What a function with no harness needs. The server grants it to each bench that is one."""

_HEAD = struct.Struct("<10sBBHH3I")
_TAIL = struct.Struct("<4I")
_X_ONLY_FLAG = 1
_OFFSET_BITS, _ROLE_BITS = 22, 2
_BUFFERS_IN_VERSION_1 = 4


@dataclass(frozen=True)
class Descriptor:
    """Code addresses count bytes and have no Thumb bit. Data addresses are as the CPU sees them."""

    version: int
    board: Board
    operation: Operation
    name: str
    descriptor_address: int
    image_end: int
    entry: int
    addresses: dict[str, int]
    """Of each of `buffers`, by name."""
    implementation: range
    """The code addresses outside the harness."""
    stated_flash_bytes: int
    """The firmware's own word. `Image.flash_bytes` is the figure to use."""
    stack_limit: int
    """The end of static data."""

    @property
    def curve(self) -> Curve:
        return self.operation.curve

    @property
    def has_reference(self) -> bool:
        """Whether its answers can be checked."""
        return not isinstance(self.operation, Function)

    @property
    def buffers(self) -> list[Buffer]:
        return table_of(self.operation)

    @property
    def needs(self) -> list[str]:
        """What an agent must know to run this firmware. Every agent knows all that version 1 can say."""
        if self.version == 1:
            return []
        if isinstance(self.operation, Function):
            return [f"descriptor={self.version}", _ANY_FUNCTION]
        return [f"descriptor={self.version}", f"operation={self.operation.name}", f"curve={self.curve.name}"]

    def extent(self, name: str) -> tuple[int, int]:
        """A buffer's address and size."""
        return self.addresses[name], next(buffer.size for buffer in self.buffers if buffer.name == name)


def table_of(operation: Operation) -> list[Buffer]:
    """The inputs, the output and the seed: the order of the descriptor's table, and of the buffers in RAM."""
    return [*operation.inputs, *(each for each in operation.buffers if each.role == "output"), SEED]


def table_entry(buffer: Buffer) -> int:
    """A buffer's word in the table, but for its offset from the start of RAM."""
    return (buffer.size << _ROLE_BITS | get_args(Role).index(buffer.role)) << _OFFSET_BITS


def stated_name(operation: Operation) -> str:
    return operation.stated_name if isinstance(operation, Function) else operation.name


def length_of(data: bytes) -> int:
    """Of the descriptor that `data` begins with."""
    return data[len(MAGIC) + 1] if data[len(MAGIC) + 1 :] else 0


def parse_descriptor(data: bytes) -> Descriptor:
    """`data` begins with the descriptor, and may go on."""
    if len(data) < _HEAD.size or not data.startswith(MAGIC):
        raise InputError("the firmware's descriptor is cut short")
    _, version, length, flags, count, address, image_end, entry = _HEAD.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise InputError(
            f"the firmware's descriptor has version {version}: this curverig reads versions 1 to {VERSION}"
        )
    table = struct.Struct(f"<{_BUFFERS_IN_VERSION_1 if version == 1 else count}I")
    names_at = _HEAD.size + table.size + _TAIL.size
    if len(data) < names_at:
        raise InputError("the firmware's descriptor is cut short")
    start, end, flash_bytes, static_end = _TAIL.unpack_from(data, names_at - _TAIL.size)
    words = table.unpack_from(data, _HEAD.size)
    sizes = [word >> _OFFSET_BITS + _ROLE_BITS for word in words[:-1]]
    board, operation, name = _named(data[names_at:length], version, bool(flags & _X_ONLY_FLAG), sizes)

    buffers = table_of(operation)
    if version == 1:
        addresses = [board.architecture.data_address(word) for word in words]
    elif [word >> _OFFSET_BITS << _OFFSET_BITS for word in words] == [*map(table_entry, buffers)]:
        addresses = [board.ram.start + word % 2**_OFFSET_BITS for word in words]
    else:
        raise InputError(
            f"the firmware's descriptor is damaged: its buffers are not those of {operation.name} "
            f"on {operation.curve.name}"
        )
    return Descriptor(
        version=version,
        board=board,
        operation=operation,
        name=name,
        descriptor_address=address,
        image_end=image_end,
        entry=entry & ~1,
        addresses={buffer.name: at for buffer, at in zip(buffers, addresses, strict=True)},
        implementation=range(start, end),
        stated_flash_bytes=flash_bytes,
        stack_limit=board.architecture.data_address(static_end),
    )


def _named(text: bytes, version: int, x_only: bool, sizes: list[int]) -> tuple[Board, Operation, str]:
    """The board, the curve, the build's name and, unless it is the default, the operation."""
    *names, rest = text.decode("latin-1").split("\0")
    if rest or not 3 <= len(names) <= 3 + (version > 1) or not all(map(NAME_PATTERN.fullmatch, names)):
        raise InputError("the firmware's descriptor is damaged: it lacks a board, curve or name")
    board, curve, name, operation, *_ = *names, DEFAULT_OPERATION
    try:
        if curve == NO_CURVE.name and (function := Function.from_stated(operation, sizes)):
            return board_named(board), function, name
        return board_named(board), operation_named(operation, curve_named(curve), x_only), name
    except InputError as error:
        is_unknown = board not in BOARDS or curve not in CURVES or operation not in OPERATIONS
        cause = "the firmware is for an" if is_unknown else "the firmware's descriptor is damaged:"
        raise InputError(f"{cause} {error}") from None
