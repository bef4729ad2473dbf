"""Whether a recipe fits a board, judged without building it."""

from curverig_common.boards import Board
from curverig_common.curves import Curve
from curverig_firmware.recipe import Recipe

_HARNESS_FLASH_BYTES = 3072
# Its variables, and its own frames under the call.
_HARNESS_RAM_BYTES = 144


def free_ram(board: Board, curve: Curve) -> int:
    """What the harness leaves for an implementation's data and stack."""
    return board.ram.bytes - _HARNESS_RAM_BYTES - curve.scalar_bytes - 2 * curve.point_bytes


def fits(board: Board, recipe: Recipe) -> bool:
    fits_flash = recipe.flash_bytes + _HARNESS_FLASH_BYTES <= board.flash.bytes
    return fits_flash and recipe.ram_bytes <= free_ram(board, recipe.curve)
