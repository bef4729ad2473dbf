import json

import pytest

from curverig_common.boards import board_named
from curverig_common.curves import curve_named
from curverig_common.errors import InputError
from curverig_common.vectors import read_vectors

X25519 = curve_named("x25519")


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean 'stm32l053'"):
        board_named("STM32L053R8")
    with pytest.raises(InputError, match="did you mean 'p256'"):
        curve_named("P-256")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_vectors_as_windows_saves_them(tmp_path, encoding):
    text = json.dumps([{"Scalar": "0x" + "AB" * 32, "point": "09 " * 32}], indent=1).replace("\n", "\r\n")
    (tmp_path / "v.json").write_bytes(text.encode(encoding))
    [vector] = read_vectors(tmp_path / "v.json", X25519)
    assert (vector.scalar, vector.point, vector.result) == (b"\xab" * 32, b"\x09" * 32, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ("{}", "expected a JSON list"),
        ("[1]", "vector 1 is not an object"),
        ('[{"scalar": "00"}]', "vector 1 has no point"),
        ('[{"scalar": 1, "point": ""}]', "must be a string"),
        ('[{"scalar": "0g", "point": ""}]', "not hex: it holds 'g'"),
        ('[{"scalar": "001", "point": ""}]', "x25519 scalar has 3 hex digits, and needs 64"),
    ],
)
def test_bad_vectors_name_the_cause(tmp_path, text, cause):
    (tmp_path / "v.json").write_text(text)
    with pytest.raises(InputError, match=f"v.json: .*{cause}"):
        read_vectors(tmp_path / "v.json", X25519)
