"""The field under the controls and the hardened builds. Assembly keeps their traces short."""

from curverig_common.boards import Board
from curverig_common.curves import Curve
from curverig_firmware.catalogue import platform_for
from curverig_firmware.curves.formulas import Field
from curverig_firmware.portable.builds import portable_field


def quickest_field(board: Board, curve: Curve) -> Field:
    """For P-256 and X25519. An architecture without assembly for both gets plain C."""
    fast_field = platform_for(board).fast_field
    return fast_field(curve) if fast_field else portable_field(board, curve)
