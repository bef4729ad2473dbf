"""Intel HEX. bincopy checks each record; its own reader names no line, and is quadratic in the gaps."""

import itertools
import re
from collections.abc import Iterator

import bincopy

from curverig_common.errors import InputError
from curverig_common.user_files import MIB, check_size, decode_text, encoding_of

# The largest flash, in records of 16 bytes and as UTF-16, takes 5.6 MiB.
MAX_HEX_BYTES = 8 * MIB

_RECORD = re.compile(r"^[ \t]*:[0-9a-f]{10}", re.IGNORECASE | re.MULTILINE)
_RECORD_WITHOUT_COLON = re.compile(r".?[0-9a-f]{10,}", re.IGNORECASE)
_BASE_SHIFTS = {bincopy.IHEX_EXTENDED_SEGMENT_ADDRESS: 4, bincopy.IHEX_EXTENDED_LINEAR_ADDRESS: 16}
_START_ADDRESSES = (bincopy.IHEX_START_SEGMENT_ADDRESS, bincopy.IHEX_START_LINEAR_ADDRESS)


def is_hex(data: bytes) -> bool:
    return bool(encoding_of(data) and _RECORD.search(decode_text(data[:4096])))


def read_hex(data: bytes) -> list[tuple[int, bytes]]:
    """Each data record's address and bytes."""
    check_size(len(data), MAX_HEX_BYTES)
    pieces, base, kind = [], 0, None
    for number, record in _records(decode_text(data)):
        try:
            kind, offset, size, content = bincopy.unpack_ihex(record)
        except ValueError:
            raise _damaged(number, f"{record[:60]!r} is not pairs of hex digits") from None
        except (bincopy.Error, IndexError) as error:
            raise _damaged(number, str(error)[:200]) from None
        if kind == bincopy.IHEX_DATA:
            pieces += [(base + offset, number, bytes(content))] if size else []
        elif kind in _BASE_SHIFTS and size == 2:
            base = int.from_bytes(content) << _BASE_SHIFTS[kind]
        elif kind != bincopy.IHEX_END_OF_FILE and kind not in _START_ADDRESSES:
            raise _damaged(number, f"no record has the type {kind} and {size} bytes")
    if kind != bincopy.IHEX_END_OF_FILE:
        raise InputError("this Intel HEX file is cut short: it has no end record")
    pieces.sort()
    for (address, number, piece), (following, other, _) in itertools.pairwise(pieces):
        if following < address + len(piece):
            raise _damaged(other, f"line {number} fills the address {following:#x} too")
    return [(address, piece) for address, _, piece in pieces]


def _records(text: str) -> Iterator[tuple[int, str]]:
    """Comments are passed over, and so is a title. A record that has lost its colon is neither."""
    begun = False
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith(":") or _RECORD_WITHOUT_COLON.fullmatch(line):
            begun = True
            yield number, line
        elif begun and line and not line.startswith((";", "#", "//")):
            raise _damaged(number, f"{line[:60]!r} is neither a record nor a comment")


def _damaged(line: int, cause: str) -> InputError:
    return InputError(f"this Intel HEX file is damaged on line {line}: {cause}")
