"""The flash that an implementation takes, measured in the image and not taken on the descriptor's word."""

import struct

from curverig_common.errors import InputError
from curverig_common.image.descriptor import Descriptor, length_of
from curverig_common.image.direct_calls import bytes_reached
from curverig_common.image.provenance import LinkRecord
from curverig_common.image.symbols import Symbols

Segments = list[tuple[int, bytes]]

# The harness at -O0, with room to spare. It is 2 to 3 KiB as we build it.
_MOST_HARNESS_BYTES = 8192
# Padding between the harness's symbols, and the jump table that GCC may give its command loop.
_MOST_UNNAMED_BYTES = 128
# A table of routines moves the code, and so the padding before its most aligned section.
_MOST_SHIFT_BYTES = 4

# The harness's `struct routine`: a name, sizes and offsets, and the routine.
_ROUTINE = struct.Struct("<24s16xI")

_HARNESS_SOURCES = ("curverig_harness.c", "curverig_harness_start.c")
_HARNESS_GLOBALS = ("curverig_reset", "curverig_main", "curverig_random")


def measure_flash_bytes(
    descriptor: Descriptor, segments: Segments, symbols: Symbols, record: LinkRecord | None
) -> int:
    """All that is loaded, less the harness and what only a table of routines reaches.

    Only that last part cannot be measured exactly. There the stated figure holds, or the record's,
    unless the implementation's own calls show it to be too small.
    """
    start, end = descriptor.implementation.start, descriptor.implementation.stop
    padding = -end % descriptor.board.architecture.int_bytes
    counted = sum(map(len, _within(segments, start, descriptor.image_end))) - padding
    table, routines = _routines(descriptor, segments)
    stated = record.flash_bytes if record else descriptor.stated_flash_bytes
    if routines and stated is not None:
        least = _least_without_routines(descriptor, segments, routines, counted)
        if least - _MOST_SHIFT_BYTES <= stated <= counted + _MOST_SHIFT_BYTES:
            counted = stated
    return counted + _after_image(descriptor, segments, symbols) + _among_harness(descriptor, symbols, table)


def _within(segments: Segments, start: int, stop: int) -> list[bytes]:
    return [data[max(start - address, 0) : max(stop - address, 0)] for address, data in segments]


def _routines(descriptor: Descriptor, segments: Segments) -> tuple[range, set[int]]:
    """The bytes of the descriptor and of the table that follows it, and the routines that the table names."""
    first = descriptor.descriptor_address
    data = b"".join(_within(segments, first, descriptor.implementation.start))
    at, routines = -(-length_of(data) // 4) * 4, set()
    while at + _ROUTINE.size <= len(data):
        name, pointer = _ROUTINE.unpack_from(data, at)
        address = descriptor.board.architecture.code_address(pointer)
        if (
            address not in descriptor.implementation
            or not name.rstrip(b"\0").decode("latin-1").isidentifier()
        ):
            break
        routines.add(address)
        at += _ROUTINE.size
    return range(first, first + at), routines


def _least_without_routines(
    descriptor: Descriptor, segments: Segments, routines: set[int], whole: int
) -> int:
    extent = descriptor.implementation
    code = b"".join(_within(segments, extent.start, extent.stop))
    reached = bytes_reached(descriptor.board.architecture, code, extent.start, descriptor.entry, routines)
    return whole if routines <= reached.keys() else sum(reached.values())


def _after_image(descriptor: Descriptor, segments: Segments, symbols: Symbols) -> int:
    """Sections that the link script does not name. A HEX or raw file may fill the gaps around them."""
    board = descriptor.board
    stop = board.flash.end - board.architecture.reset_vector_bytes
    pieces = _within(segments, descriptor.image_end, stop)
    return sum(len(piece if symbols.machine else piece.strip(b"\0\xff")) for piece in pieces)


def _among_harness(descriptor: Descriptor, symbols: Symbols, table: range) -> int:
    """What the link script took for the harness by the name of its file or section, and is not."""
    area = range(descriptor.board.flash.start, descriptor.implementation.start)
    named = [each for each in symbols.definitions if each.extent and each.extent.start in area]
    ours = {
        each.extent
        for each in named
        if each.name in _HARNESS_GLOBALS or (each.file or "").rpartition("/")[2] in _HARNESS_SOURCES
    }
    # A static symbol whose source was stripped may be either's.
    foreign = sum(map(len, {each.extent for each in named if each.file != ""} - ours))
    if any(each.file for each in named if each.extent in ours):
        rest = len(area) - len(table) - sum(map(len, ours))
        return rest if rest - foreign > _MOST_UNNAMED_BYTES else foreign
    if (size := len(area) - len(table) - foreign) > _MOST_HARNESS_BYTES:
        raise InputError(
            f"the firmware's flash_bytes leaves out {size:,} bytes as the harness, which takes under "
            f"{_MOST_HARNESS_BYTES:,}: keep curverig_harness out of the names of your own files"
        )
    return foreign
