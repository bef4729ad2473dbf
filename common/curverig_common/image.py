"""A firmware image that holds the harness: ELF, Intel HEX or raw binary."""

import hashlib
import itertools
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from curverig_common.boards import Architecture, Board
from curverig_common.descriptor import MAGIC, Descriptor, parse_descriptor
from curverig_common.errors import InputError
from curverig_common.intel_hex import is_hex, read_hex
from curverig_common.results import Toolchain
from curverig_common.symbols import Symbols
from curverig_common.user_files import MIB, about_file, read_limited

Segments = list[tuple[int, bytes]]

MAX_FILE_BYTES = 256 * MIB

# What a programmer would write outside program flash. Some of it can lock a chip for good.
_FORBIDDEN: dict[Architecture, dict[str, range]] = {
    "avr": {
        "EEPROM data": range(0x810000, 0x820000),
        "fuses": range(0x820000, 0x830000),
        "lock bits": range(0x830000, 0x840000),
        "signature bytes": range(0x840000, 0x860000),
    },
    "cortex-m0plus": {
        "EEPROM data": range(0x08080000, 0x08081800),
        "option bytes": range(0x1FF80000, 0x1FF80080),
    },
    "msp430": {"information memory": range(0x1000, 0x1100)},
}


class TooBigError(InputError):
    """The message says by how much."""


class PublicMark(NamedTuple):
    """This register is public when execution gets to this address."""

    address: int
    register: str


class StretchMark(NamedTuple):
    address: int
    label: str
    begins: bool


@dataclass(frozen=True)
class Image(Descriptor):
    sha256: str
    """Of the file as it was given."""
    segments: Segments = field(repr=False)
    """Addresses and bytes to flash, in order."""
    symbols: Symbols
    public_marks: list[PublicMark]
    stretch_marks: list[StretchMark]
    toolchain: Toolchain | None = None


def read_firmware(path: Path) -> bytes:
    with about_file(path):
        return read_limited(path, MAX_FILE_BYTES)


def image_at(path: Path) -> Image:
    data = read_firmware(path)
    with about_file(path):
        return read_image(data)


def read_image(data: bytes) -> Image:
    if not data:
        raise InputError("the file is empty")
    symbols = Symbols(data if data.startswith(b"\x7fELF") else None)
    if symbols.machine:
        segments = _merge([(segment.load_address, segment.data) for segment in symbols.segments])
        descriptor, address = _find_descriptor(segments, "this ELF has no curverig harness")
        symbols.require_board(descriptor.board)
    elif is_hex(data) and MAGIC not in data:
        segments = _merge(read_hex(data))
        descriptor, address = _find_descriptor(segments, "this HEX file has no curverig harness")
    else:
        cause = (
            "this file is no firmware: it is neither ELF, Intel HEX nor a raw image with the curverig harness"
        )
        descriptor, offset = _find_descriptor([(0, data)], cause)
        segments, address = [(descriptor.board.flash_start, data)], descriptor.board.flash_start + offset

    _check_flash(descriptor.board, segments)
    _check_layout(descriptor, address, segments)
    public = _read_marks(symbols, ".curverig_public", descriptor)
    stretches = _read_marks(symbols, ".curverig_stretches", descriptor)
    return Image(
        **vars(descriptor),
        sha256=hashlib.sha256(data).hexdigest(),
        segments=segments,
        symbols=symbols,
        public_marks=[PublicMark(at, register.lower()) for at, register in public],
        stretch_marks=[StretchMark(at, mark[1:], mark.startswith("1")) for at, mark in stretches],
    )


def _merge(pieces: Segments) -> Segments:
    merged: list[tuple[int, bytearray]] = []
    for address, data in sorted(pieces):
        if merged and address == merged[-1][0] + len(merged[-1][1]):
            merged[-1][1].extend(data)
        else:
            merged.append((address, bytearray(data)))
    return [(address, bytes(data)) for address, data in merged]


def _find_descriptor(segments: Segments, cause: str) -> tuple[Descriptor, int]:
    for address, data in segments:
        if (offset := data.find(MAGIC)) >= 0:
            return parse_descriptor(data[offset : offset + 256]), address + offset
    raise InputError(f"{cause}; `curverig firmware build --source` links your code with it")


def _check_flash(board: Board, segments: Segments) -> None:
    for address, _ in segments:
        for what, region in _FORBIDDEN.get(board.architecture, {}).items():
            if address in region:
                raise InputError(
                    f"the image holds {what} at {address:#x}: only program flash is ever written"
                )
    flash_end = board.flash_start + board.flash_bytes
    for address, data in segments:
        if not board.flash_start <= address <= flash_end:
            raise InputError(f"the image loads at {address:#x}, outside the flash of {board.name}")
        if (excess := address + len(data) - flash_end) > 0:
            raise TooBigError(
                f"the image is too big for {board.name}: "
                f"it needs {excess:,} bytes more than the {board.flash_bytes:,} of flash"
            )
    for (address, data), (following, _) in itertools.pairwise(segments):
        if following < address + len(data):
            raise InputError(f"the image loads two sections at {following:#x}")


def _check_layout(descriptor: Descriptor, found_at: int, segments: Segments) -> None:
    board, curve = descriptor.board, descriptor.curve
    if found_at != descriptor.descriptor_address:
        raise InputError(
            f"the image is not where it was linked: its descriptor is at {found_at:#x}, "
            f"not {descriptor.descriptor_address:#x}"
        )
    for needed in (descriptor.entry, descriptor.image_end - 1):
        if not any(address <= needed < address + len(data) for address, data in segments):
            raise InputError(f"the image is cut short: it has nothing at {needed:#x}")
    if (excess := descriptor.stack_limit - board.ram_start - board.ram_bytes) >= 0:
        raise TooBigError(
            f"the image is too big for {board.name}: before any stack, its data needs "
            f"{excess:,} bytes more than the {board.ram_bytes:,} of RAM"
        )
    code_end = board.flash_start + board.flash_bytes
    if descriptor.flash_bytes > board.flash_bytes or descriptor.implementation.stop > code_end:
        raise InputError("the firmware's descriptor is damaged: it claims more code than the flash holds")
    for buffer, size in [
        (descriptor.scalar_buffer, curve.scalar_bytes),
        (descriptor.point_buffer, curve.point_bytes),
        (descriptor.result_buffer, descriptor.result_bytes),
        (descriptor.seed_buffer, 16),
    ]:
        if not board.ram_start <= buffer <= descriptor.stack_limit - size:
            raise InputError(
                f"the firmware's descriptor is damaged: it has a buffer at {buffer:#x}, outside its data"
            )


def _read_marks(symbols: Symbols, section: str, descriptor: Descriptor) -> list[tuple[int, str]]:
    """Each record is an address and a string. Marks in code that the linker dropped have address 0."""
    marks, data, at = [], symbols.section_bytes(section), 0
    while (end := data.find(b"\0", at + 4)) >= 0:
        address = struct.unpack_from("<I", data, at)[0] & ~1
        if address in descriptor.implementation:
            marks.append((address, data[at + 4 : end].decode(errors="replace")))
        at = end + 1
    return marks
