"""Code for another core is refused when it is built or read, not when it runs."""

import pytest

from curverig_agents.benches.simulated.function_timer import time_function
from curverig_common.boards import BOARDS
from curverig_common.errors import InputError
from curverig_common.image.reader import read_image
from tests.support.needs import tool
from tests.support.own_code import ENTRY, archived, clang, compiled, gcc, linked, printed, result_of, written
from tests.support.processes import curverig

M0, ARM_GCC = "stm32l053", "arm-none-eabi-gcc"
TEXT = f"{ENTRY} {{ *r = *k * 3; return 0; }}"


@pytest.mark.parametrize("compiler", ["clang", ARM_GCC])
@pytest.mark.parametrize(
    ("board", "flags", "architecture"),
    [
        (M0, "-mcpu=cortex-m4 -mthumb", "ARMv7E-M"),
        (M0, "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard", "ARMv7E-M"),
        (M0, "-mcpu=cortex-m3 -mthumb", "ARMv7-M"),
        (M0, "-mcpu=arm7tdmi", "ARM-state"),
        ("bcm2835", "-mcpu=cortex-m4 -mthumb", "ARMv7E-M"),
        ("bcm2835", "-mcpu=cortex-a7", "ARMv7-A"),
    ],
)
def test_objects_and_archives(tmp_path, compiler, board, flags, architecture):
    theirs = compiled([tool(ARM_GCC), *flags.split()], tmp_path / "theirs.o", TEXT)
    for source, name in [
        (theirs, r"theirs\.o"),
        (archived(tmp_path / "lib.a", theirs), r"lib\.a\(theirs\.o\)"),
    ]:
        with pytest.raises(InputError, match=rf"{name} is built as {architecture}.* {board} .*-mcpu="):
            linked(board, source, compiler=compiler)


@pytest.mark.parametrize(
    ("board", "compiler", "flags", "architecture"),
    [
        (M0, "clang", "-mcpu=cortex-m4", "ARMv7E-M"),
        (M0, "clang", "-mcpu=cortex-m4 -flto", "thumbv7em"),
        (M0, ARM_GCC, "-mcpu=cortex-m33", "ARMv8-M Mainline"),
        ("msp430f1611", "clang", "-Xclang -target-feature -Xclang +ext", "MSP430X"),
    ],
)
def test_flags(tmp_path, board, compiler, flags, architecture):
    with pytest.raises(InputError, match=rf"a\.c is built as {architecture} code.*take out the flag"):
        linked(board, written(tmp_path / "a.c", TEXT), compiler=compiler, flags=flags.split())


def test_an_archive_for_another_machine(tmp_path):
    archive = archived(tmp_path / "lib.a", compiled(clang("atmega328p"), tmp_path / "a.o", TEXT))
    with pytest.raises(InputError, match=r"lib\.a\(a\.o\) is built as AVR code"):
        linked(M0, archive)


@pytest.mark.parametrize("compiler", ["clang", ARM_GCC])
def test_unused_members_and_thumb_for_no_stated_core_pass(tmp_path, compiler):
    unused = compiled([*gcc(M0), "-mcpu=cortex-m4"], tmp_path / "m4.o", "int other(void) { return 1; }")
    name = "curverig_scalarmult"
    text = f".thumb\n.global {name}\n.thumb_func\n{name}: mov r1, #7\nstrb r1, [r0]\nmov r0, #0\nbx lr"
    printed(tool("arm-none-eabi-as"), written(tmp_path / "a.s", text), "-o", tmp_path / "a.o")
    archive = archived(tmp_path / "lib.a", unused, tmp_path / "a.o")
    assert result_of(read_image(linked(M0, archive, compiler=compiler)), b"")[0] == 7


def test_the_arm11_runs_a_cortex_m0s_thumb(tmp_path):
    assert result_of(read_image(linked("bcm2835", compiled(gcc(M0), tmp_path / "a.o", TEXT))), b"\5")[0] == 15


def test_an_elf_from_a_users_build_system(tmp_path):
    curverig("firmware", "export", M0, "--curve", "x25519", "-o", tmp_path / "rig")
    harness = [
        compiled(gcc(M0), tmp_path / f"{path.stem}.o", f'#include "{path}"')
        for path in tmp_path.glob("rig/*.c")
    ]
    flags = ["-mcpu=cortex-m4", "-nostartfiles", f"-T{tmp_path}/rig/curverig.ld", "-o", tmp_path / "a.elf"]
    printed(*gcc(M0), *flags, *harness, *tmp_path.glob("rig/*.S"), written(tmp_path / "a.c", TEXT))
    elf, cause = (
        (tmp_path / "a.elf").read_bytes(),
        "holds ARMv7E-M code, which the cortex-m0plus of stm32l053",
    )
    with pytest.raises(InputError, match=cause):
        read_image(elf)
    with pytest.raises(InputError, match=cause):
        time_function(elf, BOARDS[M0], "curverig_scalarmult", [], False, 1000)
