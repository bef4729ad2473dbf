"""The macros that fit the harness to one board and one operation."""

from curverig_common.boards import Board
from curverig_common.image.descriptor import SEED, stated_name, table_entry, table_of
from curverig_common.operations.base import Operation
from curverig_common.operations.catalogue import DEFAULT_OPERATION

_USUAL_ARGUMENTS = 3


def board_macros(board: Board) -> dict[str, object]:
    return {
        "CURVERIG_BOARD": f'"{board.name}"',
        f"CURVERIG_{board.chip.upper()}": 1,
        "CURVERIG_CLOCK_HZ": f"{board.clock_hz}UL",
        "CURVERIG_BAUD": f"{board.baud}UL",
    }


def operation_macros(board: Board, operation: Operation) -> dict[str, object]:
    """Each buffer is a variable, whose name is its own after `curverig_`."""
    table = table_of(operation)
    variable = {buffer.name: f"curverig_{buffer.name}" for buffer in table}
    inputs = [variable[buffer.name] for buffer in operation.inputs]
    arguments = [variable[buffer.name] for buffer in operation.buffers]
    arguments += ["0"] * (_USUAL_ARGUMENTS - len(arguments))
    macros: dict[str, object] = {
        **{f"CURVERIG_{buffer.name.upper()}_BYTES": buffer.size for buffer in operation.inputs},
        "CURVERIG_X_ONLY": int(operation.x_only),
        "CURVERIG_FUNCTION": operation.symbol,
        "CURVERIG_PROTOTYPE": operation.prototype,
        "CURVERIG_BUFFERS(X)": " ".join(
            f"X({variable[each.name]}, {each.size + each.spare})" for each in table if each != SEED
        ),
        **{f"CURVERIG_ARGUMENT_{index}": name for index, name in enumerate(arguments)},
        "CURVERIG_FIRST_INPUT": inputs[0],
        "CURVERIG_LAST_INPUT": inputs[-1],
        "CURVERIG_OUTPUT": variable[operation.output.name] if operation.output else 0,
        "CURVERIG_OUTPUT_BYTES": operation.output_bytes,
        "CURVERIG_TABLE_ENTRIES": len(table),
        "CURVERIG_TABLE": _table_words(board, {variable[each.name]: table_entry(each) for each in table}),
    }
    if middle := inputs[1:-1]:
        macros["CURVERIG_MIDDLE_INPUTS(X)"] = " ".join(
            f"X({name}, {at})" for at, name in enumerate(middle, 1)
        )
    if operation.name != DEFAULT_OPERATION:
        macros["CURVERIG_OPERATION"] = f'"{stated_name(operation)}"'
    return macros


def _table_words(board: Board, entries: dict[str, int]) -> str:
    """What follows `.long`: each entry plus its variable's offset in RAM."""
    if board.architecture.name == "avr" and max(entries.values()) >> 31:
        # lld refuses an AVR word whose top bit is set, so it goes as halves. `$` ends a statement.
        halves = (f"{name} - {board.ram.start}, {entry >> 16}" for name, entry in entries.items())
        return f"$ .short {', '.join(halves)}"
    ram = board.architecture.data_space.start + board.ram.start
    return ", ".join(f"{name} + ({_signed(entry - ram)})" for name, entry in entries.items())


def _signed(word: int) -> int:
    """A relocation's addend has 32 bits and a sign."""
    return (word + 2**31) % 2**32 - 2**31
