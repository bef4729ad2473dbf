"""From code addresses to source lines and inlined functions."""

import bisect
import contextlib
import functools
import io
import posixpath
from collections.abc import Iterator
from typing import Any

from elftools.dwarf.structs import DWARFStructs
from elftools.elf.elffile import ELFFile

_MOST_UNPACKED_BYTES = 256 * 2**20
_ZLIB_BEST_RATIO = 1032


class _ShortAddresses(DWARFStructs):
    """Clang gives AVR two-byte addresses, and pyelftools has parsers only for four and eight."""

    _structs_cache = {}

    def _create_initial_length(self) -> None:
        parsers: Any = self
        parsers.address_size = 2
        parsers.Dwarf_target_addr = self.Dwarf_uint16
        parsers.the_Dwarf_target_addr = self.Dwarf_uint16("")
        super()._create_initial_length()


@functools.cache
def _allow_short_addresses() -> None:
    for version in (2, 3, 4, 5):
        DWARFStructs._structs_cache[True, 32, 2, version] = _ShortAddresses(True, 32, 4, version)


class SourceMap:
    """Linkers move the records of dropped code to address 0 or 1, where no chip of ours has a function."""

    def __init__(self, elf: bytes | None, code_end: int) -> None:
        self._lines: list[tuple[int, int, str, int]] = []
        self._inlined: list[tuple[int, int, str]] = []
        if elf is None:
            return
        # Debugging data is a help and never a need, so what cannot be read is done without.
        with contextlib.suppress(Exception):
            _allow_short_addresses()
            file = ELFFile(io.BytesIO(elf))
            if sum(map(_unpacked_size, file.iter_sections())) > _MOST_UNPACKED_BYTES:
                return
            dwarf = file.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
            for unit in dwarf.iter_CUs():
                # Its addresses have wrapped, and no line is better than a wrong one.
                if code_end > 256 ** unit["address_size"]:
                    continue
                dwarf.structs = unit.structs
                with contextlib.suppress(Exception):
                    self._lines += _lines(dwarf.line_program_for_CU(unit))
                    self._inlined += _inlined(dwarf, unit, unit.get_top_DIE())
        self._lines.sort()

    def line(self, address: int) -> tuple[str, int] | None:
        index = bisect.bisect_right(self._lines, address, key=lambda row: row[0]) - 1
        if index < 0 or address >= self._lines[index][1]:
            return None
        return self._lines[index][2:]

    def inlined_function(self, address: int) -> str | None:
        return next((name for start, end, name in reversed(self._inlined) if start <= address < end), None)


def _unpacked_size(section: Any) -> int:
    """pyelftools unpacks the older .zdebug sections to their end, whatever size they state."""
    return int(section.data_size) * (_ZLIB_BEST_RATIO if section.name.startswith(".zdebug") else 1)


def _lines(program: Any) -> Iterator[tuple[int, int, str, int]]:
    # Before DWARF 5, files and folders count from 1. Folder 0 is the compiler's own in every version.
    first = 0 if program["version"] >= 5 else 1
    folders = [b"", *program["include_directory"][1 - first :]]
    files = {
        number: posixpath.normpath(
            posixpath.join(folders[file.dir_index], file.name).decode(errors="replace")
        )
        for number, file in enumerate(program["file_entry"], first)
    }
    sequence = []
    for entry in program.get_entries():
        if entry.state is None:
            continue
        sequence.append(entry.state)
        if not entry.state.end_sequence:
            continue
        known = sequence[0]
        for state, following in zip(sequence, sequence[1:] if sequence[0].address > 1 else [], strict=False):
            # Line 0 is code that the compiler made up: it belongs to the line before.
            known = state if state.line else known
            if state.address < following.address:
                yield state.address, following.address, files[known.file], known.line
        sequence = []


def _inlined(dwarf: Any, unit: Any, parent: Any) -> Iterator[tuple[int, int, str]]:
    """Outer ones first."""
    for die in parent.iter_children():
        if die.tag == "DW_TAG_subprogram" and not any(start > 1 for start, _ in _ranges(dwarf, unit, die)):
            continue
        if die.tag == "DW_TAG_inlined_subroutine":
            origin = die.get_DIE_from_attribute("DW_AT_abstract_origin").attributes.get("DW_AT_name")
            if origin:
                name = origin.value.decode(errors="replace")
                yield from ((start, end, name) for start, end in _ranges(dwarf, unit, die))
        if die.has_children:
            yield from _inlined(dwarf, unit, die)


def _ranges(dwarf: Any, unit: Any, die: Any) -> Iterator[tuple[int, int]]:
    attributes = die.attributes
    if "DW_AT_high_pc" in attributes:
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        yield low, high.value if "addr" in high.form else low + high.value
    elif "DW_AT_ranges" in attributes:
        unit_start = unit.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = unit_start.value if unit_start else 0
        for entry in dwarf.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, unit):
            if hasattr(entry, "base_address"):
                base = entry.base_address
            else:
                origin = 0 if entry.is_absolute else base
                yield origin + entry.begin_offset, origin + entry.end_offset
