"""Reads the files that users bring: up to a limit, and as any editor or shell saves text."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from curverig_common.errors import InputError

MIB = 2**20
MAX_TEXT_BYTES = 16 * MIB

# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@contextmanager
def about_file(path: Path) -> Iterator[None]:
    """Puts the file's name before the cause."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_limited(path: Path, limit: int) -> bytes:
    """A pipe or a device has no size to ask for, so what arrives is counted."""
    data = bytearray()
    with path.open("rb") as file:
        while piece := file.read(MIB):
            data += piece
            check_size(len(data), limit)
    return bytes(data)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"it is over the limit of {limit / MIB:g} MiB for this kind of file")


def encoding_of(data: bytes) -> str | None:
    """From a file's first bytes. None means that it is not text."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    if b"\0" not in head:
        return "utf-8-sig"
    for encoding, high, low in (("utf-16-le", head[1::2], head[::2]), ("utf-16-be", head[::2], head[1::2])):
        if all(low) and high.count(0) > 0.9 * len(low):
            return encoding
    return None


def decode_text(data: bytes) -> str:
    """Every line ends in a line feed alone."""
    encoding = encoding_of(data)
    if encoding is None:
        raise InputError("it is not a text file")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:  # Windows' own code page, or damage that the parser will place.
        text = data.decode("cp1252" if encoding == "utf-8-sig" else encoding, errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def read_text_file(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode_text(read_limited(path, limit))


def read_json(path: Path) -> Any:
    text = read_text_file(path)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        found = f"{error}, at {text[error.pos :][:20]!r}" if text.strip() else "the file is empty"
        raise InputError(f"not JSON: {found}") from None
    except (ValueError, RecursionError):
        raise InputError("its JSON is nested too deeply, or has a number of thousands of digits") from None
