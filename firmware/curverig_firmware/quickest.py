"""The field under the controls and the hardened builds. Assembly keeps their traces short."""

from curverig_common.boards import Board
from curverig_common.curves import Curve
from curverig_firmware.arm11 import builds as arm11
from curverig_firmware.avr.prime import fields as avr
from curverig_firmware.avr.target import is_xmega
from curverig_firmware.cortex_m0plus import fast_builds as cortex_m0plus
from curverig_firmware.curves.formulas import Field
from curverig_firmware.portable.builds import portable_field


def quickest_field(board: Board, curve: Curve) -> Field:
    """For P-256 and X25519. The MSP430, which has no assembly for P-256, gets plain C."""
    if board.architecture == "cortex-m0plus":
        return cortex_m0plus.fast_field(curve)
    if board.architecture == "arm11":
        return arm11.fast_field(curve)
    if board.architecture == "avr":
        return avr.fast_field(curve, xmega=is_xmega(board))
    return portable_field(board, curve)
