"""How to compile and link for the ARM1176."""

from pathlib import Path

from curverig_common.boards import Board
from curverig_firmware.arm11.builds import fast_field
from curverig_firmware.recipe import ROOT, Platform

HERE = Path(__file__).parent
_CPU_FLAGS = ("-mcpu=arm1176jzf-s", "-marm", "-mfloat-abi=soft")


def platform(board: Board) -> Platform:
    return Platform(
        clang_flags=("--target=armv6kz-none-eabi", *_CPU_FLAGS),
        gcc=("arm-none-eabi-gcc", *_CPU_FLAGS),
        board_support=HERE / f"{board.chip}.h",
        startup=(HERE / "curverig_harness_start.c",),
        link_script=ROOT / "runtime/arm.ld",
        runtime=[ROOT / "runtime" / name for name in ("string.c", "aeabi.c", "aeabi_divide64.c", "bits.c")],
        fast_field=fast_field,
    )
