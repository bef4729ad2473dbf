"""`run --vectors` checks each answer against the result in its file."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from curverig_common.curves import CURVES
from curverig_common.errors import InputError
from curverig_common.operations.scalarmult import ScalarMult
from curverig_common.operations.vectors import read_vectors
from curverig_firmware.build import build
from tests.support.own_code import ENTRY, linked, written
from tests.support.processes import curverig

BASE = CURVES["p256"].base.hex()
VALID, ZERO = {"scalar": f"{5:064x}", "point": BASE}, {"scalar": "00" * 32, "point": BASE}
_PRODUCT = ec.derive_private_key(5, ec.SECP256R1()).public_key().public_numbers()
RIGHT = f"{_PRODUCT.x:064x}{_PRODUCT.y:064x}"
WRONG_Y = RIGHT[:64] + BASE[64:]
CASES = [
    (VALID | {"result": RIGHT}, True, "right"),
    (VALID | {"result": RIGHT[:64]}, True, "right in x alone"),
    (VALID, None, "not checked"),
    (ZERO, None, "not checked"),
    (ZERO | {"result": None}, True, "right"),
    (ZERO | {"result": RIGHT, "may_refuse": True}, True, "right"),
    (VALID | {"result": WRONG_Y}, False, f"wrong: expected {WRONG_Y}"),
    (VALID | {"result": BASE[:64]}, False, f"wrong: expected {BASE[:64]}"),
    (VALID | {"result": BASE, "may_refuse": True}, False, f"wrong: expected {BASE}"),
    (VALID | {"result": None}, False, "wrong: expected a refusal"),
    (VALID | {"result": None, "may_refuse": True}, False, "wrong: expected a refusal"),
    (ZERO | {"result": RIGHT}, False, f"wrong: expected {RIGHT}"),
]


def run(folder, elf, vectors, *options):
    (folder / "a.elf").write_bytes(elf)
    return curverig(
        "run", folder / "a.elf", "--vectors", written(folder / "a.json", json.dumps(vectors)), *options
    )


def test_a_wrong_answer_says_so_and_exits_1(tmp_path):
    elf, (vectors, verdicts, words) = build("stm32l053", "p256-fast"), zip(*CASES, strict=True)
    done = run(tmp_path, elf, vectors, "--json")
    rows = json.loads(done.stdout)
    assert (done.returncode, tuple(row["correct"] for row in rows)) == (1, verdicts)
    assert [row.get("expected", "none") for row in rows] == [each.get("result", "none") for each in vectors]

    done = run(tmp_path, elf, vectors)
    assert done.returncode == 1 and "4 right, 6 wrong, 2 with no result to check" in done.stderr
    assert tuple(line.strip().rpartition("  ")[2] for line in done.stdout.splitlines()[2:]) == words
    assert run(tmp_path, elf, vectors[:6]).returncode == 0


def test_an_x_only_build_is_judged_by_x(tmp_path):
    copier = written(tmp_path / "a.c", ENTRY + "{ __builtin_memcpy(r, p, 32); return 0; }")
    elf = linked("stm32l053", copier, curve="p256", x_only=True)
    done = run(tmp_path, elf, [VALID | {"result": each} for each in (BASE, BASE[:64], RIGHT)], "--json")
    assert [row["correct"] for row in json.loads(done.stdout)] == [True, True, False]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"reslt": None}, "has 'reslt' and no result"),
        ({"expected": None}, "has 'expected' and no result"),
        ({"Q": RIGHT}, "has 'q' and no result"),
        ({"Q": {"x": RIGHT[:64], "y": RIGHT[64:]}}, "has 'q' and no result"),
        ({"result": RIGHT, "mayRefuse": True}, "has 'mayrefuse' and no may_refuse"),
        ({"result": RIGHT, "may_refuse": "false"}, "must be true or false"),
        ({"result": RIGHT, "Result": None}, "a key twice"),
        ({"result": ""}, "has 0 hex digits"),
    ],
)
def test_a_slip_does_not_turn_the_check_off(tmp_path, fields, cause):
    with pytest.raises(InputError, match=f"vector 2.*{cause}"):
        read_vectors(
            written(tmp_path / "a.json", json.dumps([VALID, VALID | fields])), ScalarMult(CURVES["p256"])
        )


def test_other_keys_are_passed_over(tmp_path):
    entries = [VALID | {"tcId": 1, "comment": "first", "flags": []}, VALID | {"Result": RIGHT, "seed": BASE}]
    vectors = read_vectors(written(tmp_path / "a.json", json.dumps(entries)), ScalarMult(CURVES["p256"]))
    assert [vector.has_result for vector in vectors] == [False, True]
