"""`curverig firmware`, as a user with code of their own meets it."""

import json
import shutil
import subprocess
import sys

import pytest

from curverig_agents.benches.simulated import simulate
from curverig_agents.stimuli import Stimulus
from curverig_common.boards import BOARDS
from curverig_common.curves import CURVES
from curverig_common.errors import InputError
from curverig_common.image.reader import read_image
from curverig_common.operations.catalogue import operation_named
from curverig_common.operations.scalarmult import ScalarMult
from curverig_firmware.own import OwnCode, build_own
from tests.support.needs import ROOT, tool
from tests.support.products import known_answers

EXAMPLE = ROOT / "examples/x25519.c"
SIGNATURE = "#include <curverig.h>\nint curverig_scalarmult(uint8_t *r, const uint8_t *k, const uint8_t *p)"
COMPILERS = [
    ("stm32l053", "clang"),
    ("stm32l053", "arm-none-eabi-gcc"),
    ("bcm2835", "clang"),
    ("bcm2835", "arm-none-eabi-gcc"),
    ("msp430f1611", "clang"),
    ("atmega328p", "avr-gcc"),
    ("atxmega128d4", "avr-gcc"),
    ("atxmega128a1", "clang"),
]


def firmware(folder, *arguments):
    command = [sys.executable, "-m", "curverig", "firmware", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def own(tmp_path, text, board="stm32l053", curve="p256", name="mine", x_only=False, **options):
    if options.get("compiler", "clang") != "clang":
        tool(options["compiler"])
    (tmp_path / "mine.c").write_text(text)
    return build_own(
        OwnCode(
            BOARDS[board],
            operation_named("scalarmult", CURVES[curve], x_only),
            name,
            [tmp_path / "mine.c"],
            **options,
        )
    ).elf


def assert_multiplies(elf):
    target = simulate(read_image(elf))
    vector = known_answers(target.image.curve)[-1]
    assert target.harness.call(vector.inputs).result == vector.result


@pytest.mark.parametrize(("board", "compiler"), COMPILERS)
def test_data_stack_arguments_marks_and_lines(tmp_path, board, compiler):
    text = f"""#include <string.h>
        static const char constant[] = "abcdefgh";
        volatile unsigned char initialised = 5, zeroed;
        __attribute__((noinline)) long gap(long a, long b, long c, long d, long e, long f) {{ return f - a; }}
        {SIGNATURE} {{
            uint8_t marked = k[0];
            CURVERIG_PUBLIC(marked);
            memcpy(r, constant + marked, 4);
            r[4] = initialised + zeroed + gap(p[0], 0, 0, 0, 0, p[1]) + OFFSET;
            if (k[1]) initialised = 0;
            return 0;
        }}"""
    image = read_image(own(tmp_path, text, board, compiler=compiler, x_only=True, flags=["-DOFFSET=100"]))
    target, stimulus = (
        simulate(image),
        Stimulus.of({"scalar": b"\2" + bytes(31), "point": b"\1\x0b" + bytes(62)}),
    )
    sites = [
        image.symbols.place(address) for address, *_ in target.inspector.follow(stimulus, ["scalar"]).sites
    ]
    assert {(site.function, site.file, site.line) for site in sites} == {
        ("curverig_scalarmult", str(tmp_path / "mine.c"), 11)
    }
    answer = target.call(stimulus)
    assert answer.result == b"cdef" + bytes([115]) + bytes(27)
    assert [answer] == target.inspector.call_all([stimulus])


@pytest.mark.parametrize(
    ("board", "register", "end"),
    [
        ("stm32l053", "r0", "bx lr"),
        ("bcm2835", "r0", "bx lr"),
        ("atxmega128d4", "r24", "ret"),
        ("msp430f1611", "r12", "ret"),
    ],
)
def test_marks_in_assembly(tmp_path, board, register, end):
    (tmp_path / "mine.S").write_text(f"""#include <curverig.h>
        .text
        .global curverig_scalarmult
        .type curverig_scalarmult, %function
        curverig_scalarmult:
        nop
        curverig_begin input
        nop
        curverig_public {register}
        nop
        curverig_end input
        {end}
        """)
    image = read_image(
        build_own(OwnCode(BOARDS[board], ScalarMult(CURVES["p256"]), "mine", [tmp_path / "mine.S"])).elf
    )
    nop = 4 if board == "bcm2835" else 2
    assert image.public_marks == [(image.entry + 2 * nop, register)]
    assert image.stretch_marks == [
        (image.entry + nop, "input", True),
        (image.entry + 3 * nop, "input", False),
    ]


def test_the_example_from_an_awkward_folder(tmp_path):
    (tmp_path / "my code").mkdir()
    shutil.copy(EXAMPLE, tmp_path / "my code/ladder.h")
    (tmp_path / "é 1.c").write_text("#if WANTED\n#include <ladder.h>\n#endif\n")
    options = ["--curve", "x25519", "--source", "é 1.c", "-I", "my code", "-D", "WANTED=1", "--json"]
    done = firmware(tmp_path, "build", "stm32l053", *options, "-o", "out/own.elf")
    assert json.loads(done.stdout)["name"] == "x25519-1"
    assert_multiplies((tmp_path / "out/own.elf").read_bytes())


def test_the_exported_harness_builds_as_the_manual_says(tmp_path):
    assert firmware(tmp_path, "export", "stm32l053", "--curve", "x25519", "-o", "rig").returncode == 0
    harness = sorted(tmp_path.glob("rig/*.[cS]"))
    flags = ["@rig/curverig.flags", "-O2", "-Wall", "-Wextra", "-Werror", "-Irig", "-nostartfiles"]
    command = [tool("arm-none-eabi-gcc"), *flags, "-Trig/curverig.ld"]
    subprocess.run([*command, "-c", *harness], cwd=tmp_path, check=True)
    subprocess.run([*command, *tmp_path.glob("*.o"), EXAMPLE, "-o", "own.elf"], cwd=tmp_path, check=True)
    elf = (tmp_path / "own.elf").read_bytes()
    image = read_image(elf)
    assert image.symbols.function_named("curverig_main").start not in image.implementation
    assert_multiplies(elf)


def test_an_exported_library_is_whole(tmp_path):
    assert firmware(tmp_path, "export", "stm32l053", "x25519-hardened", "-o", "library").returncode == 0
    folder = tmp_path / "library"
    sources = [folder / name for name in (folder / "curverig.sources").read_text().split()]
    flags = [f"@{folder}/curverig.flags"]
    assert_multiplies(
        build_own(OwnCode(BOARDS["stm32l053"], ScalarMult(CURVES["x25519"]), "mine", sources, flags)).elf
    )


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("int x = ;", {}, r"mine.c:1:9: error"),
        ("int x;", {}, "no source defines int curverig_scalarmult"),
        ("int x;", {"compiler": "arm-none-eabi-gcc"}, "no source defines int curverig_scalarmult"),
        ("", {"compiler": "avr-gcc"}, "does not compile for stm32l053: use clang or arm-none-eabi-gcc"),
        ("", {"curve": "x25519", "x_only": True}, "only a Weierstrass build"),
        ("", {"name": 'a"b'}, "must be 1 to 64 letters"),
        (
            SIGNATURE + "{ static const char t[70000] = {1, 2}; return t[*k * 256]; }",
            {},
            "more than the 65,536 of flash",
        ),
        (SIGNATURE + "{ static char t[9000]; return t[*k]++; }", {}, "more than the 8,192 of RAM"),
        (
            SIGNATURE + '{ __asm__(".space 50000"); return 0; }',
            {"board": "msp430f1611"},
            "more than the 49,152 of flash",
        ),
    ],
    ids=range(9),
)
def test_mistakes_name_the_cause(tmp_path, text, options, cause):
    with pytest.raises(InputError, match=cause):
        own(tmp_path, text, **options)


def test_a_missing_compiler_or_c_library_names_its_packages(tmp_path, monkeypatch):
    code = OwnCode(BOARDS["atmega128"], ScalarMult(CURVES["x25519"]), "mine", [EXAMPLE], compiler="avr-gcc")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"^avr-gcc is not installed.*apt install gcc-avr avr-libc$"):
        build_own(code)
    (tmp_path / "avr-gcc").write_text("#!/bin/sh\necho libc.a\n")
    (tmp_path / "avr-gcc").chmod(0o700)
    with pytest.raises(InputError, match=r"^avr-gcc has no C library.*apt install gcc-avr avr-libc$"):
        build_own(code)


def test_users_files_are_not_overwritten(tmp_path):
    (tmp_path / "board.c").write_text("mine")
    for arguments in (["export", "-o", "."], ["build", "--source", "board.c", "-o", "board.c"]):
        assert firmware(tmp_path, *arguments, "stm32l053", "--curve", "p256").returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
