"""Puts wipe.c around a recipe."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from curverig_common.image.descriptor import table_of
from curverig_firmware.objects import open_elf
from curverig_firmware.recipe import Generated, Recipe, SourceFile
from curverig_firmware.sources import Tree, header

HERE = Path(__file__).parent
_INNER = "curverig_unwiped"
# A depth is measured on a painted stack, which hides the last bytes if they happen to equal the paint.
_SPARE_BYTES = 8


class _Variable(NamedTuple):
    name: str
    size: int
    file: str | None
    """That of a static one."""

    @property
    def global_name(self) -> str:
        return f"curverig_scratch_{self.name}" if self.file else self.name


def with_wipe(recipe: Recipe, elf: bytes, stack_bytes: int) -> Recipe:
    """`elf` is the recipe's own, and `stack_bytes` how deep a call of it writes."""
    operation = recipe.operation
    scratch = list(_scratch(recipe, elf))
    parameters = {
        "WIPE_STACK_BYTES": stack_bytes + _SPARE_BYTES,
        "WIPE_SCRATCH(X)": " ".join(f"X({each.global_name}, {each.size})" for each in scratch),
        "WIPE_PROTOTYPE": operation.prototype,
        "WIPE_INNER_PROTOTYPE": operation.prototype.replace(operation.symbol, _INNER),
        "WIPE_INNER_CALL": f"{_INNER}({', '.join(buffer.name for buffer in operation.buffers)})",
    }
    sources = [_opened(source, operation.symbol, scratch) for source in recipe.sources]
    wrapper: list[SourceFile] = [Generated("wipe_parameters.h", lambda: header(parameters)), HERE / "wipe.c"]
    return replace(recipe, sources=[*sources, *wrapper])


def _scratch(recipe: Recipe, elf: bytes) -> Iterator[_Variable]:
    """Every variable of the implementation. None of our builds keeps state from call to call."""
    file, source = open_elf(elf), ""
    buffers = {f"curverig_{buffer.name}" for buffer in table_of(recipe.operation)}
    for symbol in file.get_section_by_name(".symtab").iter_symbols():
        kind, is_static = symbol["st_info"]["type"], symbol["st_info"]["bind"] == "STB_LOCAL"
        if kind == "STT_FILE":
            source = symbol.name
        elif kind == "STT_OBJECT" and symbol["st_shndx"] == file.get_section_index(".bss"):
            in_harness = source.startswith("curverig_harness") if is_static else symbol.name in buffers
            if not in_harness:
                yield _Variable(symbol.name, symbol["st_size"], source if is_static else None)


def _opened(source: SourceFile, symbol: str, scratch: list[_Variable]) -> SourceFile:
    """A C file that defines the operation or a static variable is included by one that opens it to wipe.c.

    A flag could rename the operation, but would also reach the callers of an exported build.
    """
    if isinstance(source, Generated) or source.suffix != ".c":
        return source
    tree = Tree()
    [name] = tree.add([source])
    statics = [each for each in scratch if each.file == source.name]
    definition = re.compile(rf"^int {symbol}\(.*\)$", re.MULTILINE)
    if not (statics or any(map(definition.search, tree.closure(name).values()))):
        return source
    text = f'#define {symbol} {_INNER}\n#include "{name}"\n' + "".join(
        f'extern __typeof({each.name}) {each.global_name} __attribute__((alias("{each.name}")));\n'
        for each in statics
    )
    return Generated(f"unwiped_{source.name}", lambda: text)
