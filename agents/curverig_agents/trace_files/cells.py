"""Text files as lines of cells, whatever their encoding, separator and decimal mark."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curverig_common.errors import InputError
from curverig_common.user_files import as_text

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# Not a column headed #, nor a spreadsheet's error such as #N/A, #DIV/0! or ####.
_COMMENT = re.compile(r"\s*#(?!#*[,;\t|]|N/?[AV]\b|[A-Z/0]+[!?])")
_LONGEST_LINE = 2**27
_HEAD_BYTES = 4096


class Line(NamedTuple):
    number: int
    cells: list[str]


def lines_of(path: Path) -> Iterator[Line]:
    """Blank lines and # comments are passed over."""
    last = deque((text.strip() for _, text in _texts(path)), maxlen=5)
    # A comma is a decimal mark wherever another separator is in use.
    separator = next((mark for mark in ";\t|," if any(mark in text for text in last)), None)
    for number, text in _texts(path):
        split = next(csv.reader([text], delimiter=separator, skipinitialspace=True)) if separator else None
        cells = [cell.strip() for cell in split or map(_unquoted, text.split())]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Line(number, cells)


def _unquoted(word: str) -> str:
    return word.strip('"')


def _texts(path: Path) -> Iterator[tuple[int, str]]:
    with path.open("rb") as binary, as_text(binary, _HEAD_BYTES) as file:
        for number, text in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), ""), 1):
            if len(text) > _LONGEST_LINE:
                raise InputError(f"line {number} is over the limit of {_LONGEST_LINE:,} characters: use .npy")
            if text.strip(' \t\n\xa0,;|"\x1a') and not _COMMENT.match(text):
                yield number, text.rstrip("\n\x1a").replace("\u2212", "-")


class NumberReader:
    """Reads one file's numbers, and watches what its commas and points may mean."""

    def __init__(self) -> None:
        self._examples: dict[str, str] = {}

    def read(self, line: Line, skipped: set[int]) -> NDArray[np.float64]:
        """All but the cells at the places `skipped`."""
        cells = [cell for at, cell in enumerate(line.cells) if at not in skipped] if skipped else line.cells
        joined = " ".join(cells)
        if "." in joined:
            self._examples.setdefault("point", f"line {line.number}")
        if "," in joined and "decimal comma" not in self._examples:
            for cell in (cell for cell in cells if "," in cell):
                kind = "unclear comma" if _THOUSANDS.fullmatch(cell) else "decimal comma"
                self._examples.setdefault(kind, f"line {line.number}: the comma in {cell!r}")
        try:
            if "_" not in joined:  # Python would pass over it.
                return np.array([cell.replace(",", ".") for cell in cells] if "," in joined else cells, float)
        except ValueError:
            pass
        at = next(
            at for at, cell in enumerate(line.cells) if at not in skipped and not NUMBER.fullmatch(cell)
        )
        raise InputError(f"line {line.number}, column {at + 1}: {line.cells[at][:40]!r} is not a number")

    def finish(self) -> None:
        point, decimal, unclear = map(self._examples.get, ("point", "decimal comma", "unclear comma"))
        if unclear and not decimal:
            raise InputError(f"{unclear} may mark decimals or thousands; write a point or none")
        if decimal and point:
            raise InputError(
                f"{decimal} marks decimals, so a point on {point} may mark thousands; use one mark"
            )
