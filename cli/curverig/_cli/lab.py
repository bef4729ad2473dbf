"""Joins the benches to the firmware that they need, which the agents' own package may not build."""

from pathlib import Path

from curverig_agents.benches.base import Bench
from curverig_agents.benches.config import read_benches
from curverig_common.boards import Board
from curverig_common.errors import InputError, unknown_name
from curverig_common.image.reader import Image, read_image
from curverig_firmware.build import build


def known_firmware(board: Board) -> Image:
    # The quickest build that every board has.
    return read_image(build(board.name, "p192-portable"))


def benches_in(path: Path) -> list[Bench]:
    return read_benches(path, known_firmware)


def bench_for(board: Board, path: Path, name: str | None) -> Bench:
    """The named bench, or else the first with that board."""
    benches = {bench.name: bench for bench in benches_in(path)}
    if name is not None and name not in benches:
        raise unknown_name("bench", name, benches)
    for bench in benches.values():
        if bench.name == name or (name is None and bench.board == board):
            return bench
    raise InputError(f"{path} has no bench with the board {board.name}")
