import json
import tempfile
from dataclasses import replace

import pytest
from click.testing import CliRunner

from curverig._cli.commands import firmware
from curverig_agents.benches.simulated import simulate
from curverig_common.boards import BOARDS
from curverig_common.curves import CURVES
from curverig_common.errors import FirmwareError, InputError
from curverig_common.image.reader import read_image
from curverig_common.operations.catalogue import operation_named
from curverig_firmware import toolchain
from curverig_firmware.build import build, build_recipe, list_builds, operations_of, recipe_named
from curverig_firmware.cache import cached
from curverig_firmware.own import OwnCode, build_own
from curverig_firmware.recipe import ROOT, Generated, Recipe
from tests.support.needs import tool
from tests.support.products import known_answers

BOARD = BOARDS["stm32l053"]


def test_a_fresh_build_gives_the_same_elf_with_no_path_in_it(tmp_path, monkeypatch):
    first = build("stm32l053", "tower239-portable")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert build("stm32l053", "tower239-portable") == first
    for path in (ROOT, toolchain.CLANG[0].removesuffix("/zig"), f"{tempfile.gettempdir()}/"):
        assert str(path).encode() not in first


def test_a_changed_header_is_compiled_again():
    source = Generated(
        "main.c", lambda: '#include "value.h"\nint curverig_scalarmult(void) { return VALUE; }'
    )
    recipes = [
        Recipe(CURVES["p256"], "test", [source, Generated("value.h", f"#define VALUE {value}".strip)])
        for value in (1, 2)
    ]
    assert build_recipe(BOARD, recipes[0]) != build_recipe(BOARD, recipes[1])


def test_the_cache_outlives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cached("key", lambda: b"first") == cached("key", lambda: b"second") == b"first"
    [entry] = [path for path in tmp_path.rglob("*") if path.is_file()]
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached("key", lambda: b"third") == b"third"
    monkeypatch.setenv("XDG_CACHE_HOME", str(entry))
    assert cached("key", lambda: b"unwritable") == b"unwritable"


def test_every_curve_is_portable():
    missing = {(board, f"{name}-portable") for board in BOARDS for name in CURVES} - set(list_builds())
    assert missing == {("atmega328p", "p521-portable"), ("atmega328p", "ed448-portable")}


def test_three_curves_have_every_operation_on_every_board():
    for board in BOARDS:
        for curve in ("p256", "secp256k1", "ed25519"):
            assert set(operations_of(board, f"{curve}-portable")) == {
                "scalarmult",
                "keygen",
                "sign",
                "verify",
            }


def test_a_build_without_scalarmult_is_listed_and_built_for_what_it_does():
    listed = json.loads(CliRunner().invoke(firmware.command, ["list", "stm32l053", "--json"]).stdout)
    assert {"board": "stm32l053", "name": "p256-leaky-nonce", "operations": ["sign"]} in listed
    assert "p256-leaky-nonce" in CliRunner().invoke(firmware.command, ["list", "stm32l053"]).stdout
    assert read_image(build("stm32l053", "p256-leaky-nonce")).operation.name == "sign"
    with pytest.raises(InputError, match="does sign, and not verify"):
        build("stm32l053", "p256-leaky-nonce", "verify")


@pytest.mark.parametrize("compiler", ["clang", "avr-gcc"])
def test_an_avr_image_may_have_buffers_of_128_bytes_or_more(tmp_path, compiler):
    if compiler != "clang":
        tool(compiler)
    source = tmp_path / "last_bytes.c"
    source.write_text("int curverig_verify(char *a, char *b) { return a[131] != b[131]; }")
    operation = operation_named("verify", CURVES["p521"])
    elf = build_own(OwnCode(BOARDS["atmega128"], operation, "mine", [source], [], compiler)).elf
    inputs = {"signature": bytes(range(132)), "public_key": bytes([131]) * 132, "message": bytes(32)}
    harness = simulate(read_image(elf)).harness
    assert harness.call(inputs).result == b""
    assert harness.call(inputs | {"public_key": bytes(132)}).result is None


def test_a_misspelt_build_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean 'p256-portable'"):
        build("stm32l053", "p256-protable")


def test_what_does_not_fit_says_by_how_much():
    with pytest.raises(InputError, match=r"about \d+ bytes more than the 2,048 of RAM"):
        build("atmega328p", "p521-portable")


def test_what_is_said_not_to_fit_does_overflow():
    board = BOARDS["atmega328p"]
    for name in ("p521-portable", "ed448-portable"):
        image = read_image(build_recipe(board, replace(recipe_named(board, name), ram_bytes=0)))
        vector = known_answers(image.curve)[0]
        with pytest.raises(FirmwareError, match="stack"):
            simulate(image).harness.call(vector.inputs)
