"""Works around the MSP430 assembler of clang 22, for users' assembly and inline assembly.

It drops, without a word, an instruction with an operand that starts with a bracket, `~`, `!` or `.`. Such an
operand gets `0+` in front. It refuses `mov @Rn+` and `pop` to memory, `push` from memory, and a few more.
Each becomes an instruction of the same length and operands, whose opcode is then corrected in the object,
so that its line number and relocations are the assembler's own.

Text that a macro puts together or `.include` brings in cannot be mended. A trial run names what it loses.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from curverig_common.errors import InputError
from curverig_firmware import objects, toolchain

_TWO_OPERANDS = ("mov", "add", "addc", "subc", "sub", "cmp", "dadd", "bit", "bic", "bis", "xor", "and")
_CHANGES_ONE = ("adc", "dadc", "dec", "decd", "inc", "incd", "sbc", "inv", "rla", "rlc", "clr", "pop", "tst")
_MNEMONICS = (*_TWO_OPERANDS, *_CHANGES_ONE, "rrc", "rra", "swpb", "sxt", "push", "call", "br")

# Bits of an opcode: the source's auto-increment, a byte operation, and what tells `call` from `push`.
_INCREMENT, _BYTE, _CALL = 0x10, 0x40, 0x80
_CORRECTIONS = ".opcode_corrections"
_LABEL = 9431  # A numeric label may be defined many times, as in a macro.

_REGISTER = r"(?:r\d+|pc|sp|sr|cg)"
# Strings and comments are matched first, so that they are passed over. `{` parts statements.
_STATEMENT = re.compile(
    r'"(?:\\.|[^"\\\n])*"|/\*(?s:.*?)\*/|(?:;|//).*|'
    rf"(?:^|(?<=[{{:])|(?<=\*/))[ \t]*(?P<name>{'|'.join(_MNEMONICS)})(?P<width>\.[bw])?"
    r"(?![\w.$\\]|[ \t]*[:=])(?P<operands>(?:'\\?.'|(?!/[/*])[^;{\n])+)",
    re.MULTILINE | re.IGNORECASE,
)
_DROPPED = "curverig-dropped"
_WAY_ROUND = (
    "Clang's MSP430 assembler lacks some valid forms, which curverig mends only where the source spells them "
    "out, not in a macro's arguments or an .include. Write 0+(...) for an operand that starts with a "
    "bracket, or spell the instruction out, and use #include."
)


def run_clang(command: Sequence[str], folder: Path | None = None) -> str:
    """Runs a command that ends in `-c SOURCE -o OBJECT`, and gives its warnings.

    Our own sources, which are compiled in a `folder`, keep to what the assembler takes.
    """
    if folder:
        return toolchain.run(command, folder)
    *compiler, _, source, _, output = command
    listing, is_c = Path(output).with_suffix(".mended.s"), source.endswith(".c")
    if source.endswith(".s"):
        name = os.fsencode(source).decode("latin-1")
        warnings, text = "", f'# 1 "{name}"\n' + Path(source).read_text("latin-1")
    else:
        stage = ["-S", "-fno-integrated-as", "-fno-lto"] if is_c else ["-E"]
        warnings = toolchain.run([*compiler, *stage, source, "-o", str(listing)])
        text = listing.read_text("latin-1")
    if is_c and not re.search(r";APP|; Start of file scope", text):
        return toolchain.run(command)

    mended = mend(text)
    # A compiler's listing holds its own line numbers.
    assemble = [*compiler, *(["-g0"] if is_c else []), "-c", str(listing), "-o", output]
    listing.write_text(_guards(text) + mended, "latin-1")
    _refuse_dropped(assemble, source, listing)
    listing.write_text(mended, "latin-1")
    try:
        if mended == text:
            return toolchain.run(command)
        warnings += toolchain.run(assemble)
    except InputError as error:
        message = str(error).replace(str(listing), f"{source}, as assembly")
        raise InputError(f"{message}\n{_WAY_ROUND}" if "invalid operand" in message else message) from None
    _correct_opcodes(Path(output))
    return warnings


def mend(text: str) -> str:
    """Keeps every statement on its line."""
    macros = _macros(text)

    def mended(match: re.Match[str]) -> str:
        if not match["name"] or match["name"] + (match["width"] or "") in macros:
            return match[0]
        operands = [each.strip() for each in re.findall(r"(?:'\\?.'|[^,])+", match["operands"])]
        written = (match["name"].lower(), (match["width"] or "").lower(), operands)
        name, width, operands, flipped = _accepted_form(*written)
        if (name, width, operands) == written and not flipped:
            return match[0]
        statement = f" {name}{width} {', '.join(operands)} "
        record = f'{{ .pushsection {_CORRECTIONS}, "" {{ .long {_LABEL}b, {flipped} {{ .popsection '
        return f" {_LABEL}:{statement}{record}" if flipped else statement

    return _STATEMENT.sub(mended, text)


def _accepted_form(name: str, width: str, operands: list[str]) -> tuple[str, str, list[str], int]:
    """An instruction that the assembler takes, and the bits to flip in its opcode."""
    operands = [f"0+{each}" if re.match(r"[(~!]|\.(?![\w.$])", each) else each for each in operands]
    if len(operands) != (2 if name in _TWO_OPERANDS else 1) or not all(operands):
        return name, width, operands, 0

    def is_like(pattern: str, operand: str) -> bool:
        return bool(re.fullmatch(pattern, operand, re.IGNORECASE))

    def is_memory(operand: str) -> bool:
        """False also for a macro's bare argument, which may be anything."""
        return not is_like(rf"{_REGISTER}|#.*|r?\\[\w\\()]*\w(\\\(\))?", operand)

    if name in _TWO_OPERANDS + _CHANGES_ONE and is_like(rf"@{_REGISTER}", operands[-1]):
        operands[-1] = f"0({operands[-1][1:]})"
    if name == "pop" and (width == ".b" or is_memory(operands[0])):
        name, operands = "mov", ["@r1+", *operands]
    if name == "br" and operands[0].startswith("@"):
        name, operands = "mov", [*operands, "r0"]

    first = operands[0]
    if name == "mov" and is_like(r"@.+\+", first) and not is_like(_REGISTER, operands[1]):
        return name, width, [first[:-1], operands[1]], _INCREMENT
    if name == "push" and is_memory(first):
        return "call", "", operands, _CALL | (_BYTE if width == ".b" else 0)
    if name == "push" and width == ".b" and first.startswith("#"):
        return name, "", operands, _BYTE
    return name, width, operands, 0


def _macros(text: str) -> set[str]:
    return set(re.findall(r"\.macro\s+([\w.]+)", text))


def _guards(text: str) -> str:
    """A macro for each mnemonic, which fails if no bytes come out. Only macros' names heed letter case."""
    spellings = {
        case(name + width)
        for name in _MNEMONICS
        for width in ("", ".w", ".b")
        for case in (str.lower, str.upper)
    }
    return "".join(
        f".macro {name} operands:vararg\n.Lguard\\@:\n{name.capitalize()} \\operands\n"
        f'.ifeq . - .Lguard\\@\n.error "{_DROPPED} {name} \\operands"\n.endif\n.endm\n'
        for name in sorted(spellings - _macros(text))
    )


def _refuse_dropped(assemble: Sequence[str], source: str, listing: Path) -> None:
    """Other errors are left to the real run, whose messages have no guards in them."""
    try:
        toolchain.run(assemble)
    except InputError as error:
        refused = False
        for message in str(error).split(" error: ")[1:]:
            if message.startswith(_DROPPED) and not refused:
                instruction = message.partition("\n")[0].removeprefix(_DROPPED).strip()
                places = re.findall(r"^([^<\n].*:\d+):\d+: note: ", message, re.MULTILINE)
                place = next((each for each in places if not each.startswith(str(listing))), source)
                raise InputError(f"{place}: the assembler would drop `{instruction}`. {_WAY_ROUND}") from None
            # A refused instruction leaves no bytes either.
            refused = not message.startswith(_DROPPED)


def _correct_opcodes(path: Path) -> None:
    """Each record is an instruction's address, as a relocation, and the bits to flip in its low byte."""
    data = bytearray(path.read_bytes())
    elf = objects.open_elf(bytes(data))
    if not (records := elf.get_section_by_name(_CORRECTIONS)):
        return
    symbols, content = elf.get_section_by_name(".symtab"), records.data()
    for entry in elf.get_section_by_name(f".rela{_CORRECTIONS}").iter_relocations():
        symbol = symbols.get_symbol(entry["r_info_sym"])
        at = elf.get_section(symbol["st_shndx"])["sh_offset"] + symbol["st_value"] + entry["r_addend"]
        data[at] ^= content[entry["r_offset"] + 4]
    path.write_bytes(data)
