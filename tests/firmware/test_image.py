"""The image reader, against what GNU binutils make of the same ELF."""

import contextlib
import struct
import subprocess
import sys
from pathlib import Path

import bincopy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curverig_common.errors import InputError
from curverig_common.image.descriptor import MAGIC
from curverig_common.image.reader import read_image
from curverig_common.image.symbols import Symbols
from curverig_firmware.build import build
from tests.support.needs import tool


@pytest.fixture(scope="module")
def elf_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("image") / "build.elf"
    path.write_bytes(build("stm32l053", "p256-leaky-table"))
    return path


@pytest.fixture(scope="module")
def forms(elf_path):
    forms = {"elf": elf_path.read_bytes()}
    for form in ("ihex", "binary"):
        path = elf_path.with_suffix(f".{form}")
        subprocess.run([tool("arm-none-eabi-objcopy"), "-O", form, elf_path, path], check=True)
        forms[form] = path.read_bytes()
    return forms


def as_hex(*segments):
    memory = bincopy.BinFile()
    for address, data in segments:
        memory.add_binary(data, address)
    return memory.as_ihex().encode()


def test_every_form_describes_itself(forms):
    elf = read_image(forms["elf"])
    assert (elf.board.name, elf.curve.name, elf.name) == ("stm32l053", "p256", "p256-leaky-table")
    assert elf.entry == elf.symbols.function_named("curverig_scalarmult").start
    assert elf.addresses["seed"] == elf.symbols.address_of("curverig_seed")
    assert elf.segments == [(0x08000000, forms["binary"])]
    for data in (forms["binary"], forms["ihex"], b"\xef\xbb\xbf" + forms["ihex"].lower() + b"\r\n"):
        image = read_image(data)
        assert (image.segments, image.entry, image.flash_bytes) == (elf.segments, elf.entry, elf.flash_bytes)
        assert str(image.symbols.place(image.entry)) == f"{elf.entry:#x}"


def test_marks(forms):
    image = read_image(forms["elf"])
    assert len(image.public_marks) == 1
    assert sorted((mark.label, mark.begins) for mark in image.stretch_marks) == [
        (label, begins) for label in ("input", "output") for begins in (False, True)
    ]


def test_places_match_addr2line(elf_path):
    image = read_image(elf_path.read_bytes())
    addresses = [a for f in image.symbols.functions if f.thumb for a in range(f.start, f.end, 14)]
    command = [tool("arm-none-eabi-addr2line"), "-f", "-e", elf_path, *map(hex, addresses)]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    compared = set()
    for address, function, where in zip(addresses, lines[::2], lines[1::2], strict=True):
        file, line = where.split(" ")[0].rsplit(":", 1)
        if line not in ("0", "?"):
            place = image.symbols.place(address)
            assert (place.function, Path(place.file).name, place.line) == (
                function,
                Path(file).name,
                int(line),
            )
            compared.add(Path(file).name)
    assert {"barrier.h", "leaky_table.c"} <= compared
    assert image.symbols.place(image.symbols.function_named("fe_mul").start).file == "generated/field.S"


def test_a_misspelt_function_gets_the_nearest(forms):
    with pytest.raises(InputError, match="did you mean 'fe_mul'"):
        Symbols(forms["elf"]).function_named("fe_mult")


def test_refusals_name_the_cause(forms):
    elf, raw = forms["elf"], forms["binary"]
    version_at = raw.index(MAGIC) + len(MAGIC)
    cases = {
        "is empty": b"",
        "no firmware": b"%PDF-1.7",
        "another chip": Path(sys.executable).read_bytes(),
        "holds AVR code, not stm32l053's": elf[:18] + struct.pack("<H", 83) + elf[20:],
        "object file": elf[:16] + struct.pack("<H", 1) + elf[18:],
        "ELF is damaged or cut short": elf[:2000],
        "ELF has no curverig harness": elf.replace(MAGIC, bytes(len(MAGIC))),
        "HEX file has no curverig harness": as_hex((0, b"blink")),
        "HEX file is damaged": forms["ihex"].replace(b":10", b":11", 1),
        "no end record": forms["ihex"].rsplit(b":", 1)[0],
        "image is cut short": raw[:-4],
        "needs 100 bytes more than the 65,536 of flash": raw.ljust(65636, b"\0"),
        "holds option bytes": as_hex((0x08000000, raw), (0x1FF80000, b"\xcc")),
        "outside the flash": as_hex((0, raw)),
        "not where it was linked": bytes(4) + raw,
        "version 3": raw[:version_at] + b"\3" + raw[version_at + 1 :],
        "unknown board 'stm32l073'": raw.replace(b"stm32l053", b"stm32l073"),
    }
    for cause, data in cases.items():
        with pytest.raises(InputError, match=cause):
            read_image(data)


@pytest.mark.parametrize("form", ["elf", "ihex", "binary"])
@given(damage=st.lists(st.tuples(st.integers(-1000, 400), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_gives_an_input_error_or_a_sound_image(forms, form, damage):
    data = bytearray(forms[form])
    for position, byte in damage:
        data[position] = byte
    with contextlib.suppress(InputError):
        image = read_image(bytes(data))
        assert 0x08000000 <= image.entry < 0x08010000
        assert 0x20000000 <= image.addresses["scalar"] < image.stack_limit < 0x20002000
        image.symbols.function_at(image.entry)
