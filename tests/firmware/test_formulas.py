"""The curve formulas where they could go wrong, at each window width."""

from dataclasses import replace

import pytest

from curverig_agents.benches.simulated import simulate
from curverig_agents.stimuli import Stimulus
from curverig_common.boards import BOARDS
from curverig_common.curves import CURVES
from curverig_common.errors import InputError
from curverig_common.image.reader import read_image
from curverig_common.operations.scalarmult import ScalarMult
from curverig_common.reference import scalarmult
from curverig_firmware.build import build_recipe
from curverig_firmware.curves.formulas import formula_recipe
from curverig_firmware.curves.powers import addition_chain
from curverig_firmware.hardened.builds import hardened_recipe
from curverig_firmware.portable.builds import portable_field
from tests.support.products import known_answers

BOARD = BOARDS["stm32l053"]


def assert_right(recipe, scalars, points):
    curve = recipe.curve
    stimuli = [
        Stimulus.of({"scalar": k.to_bytes(curve.bytes), "point": point}, bytes([k % 251]) * 16)
        for k in scalars
        for point in points
    ]
    answers = simulate(read_image(build_recipe(BOARD, recipe))).inspector.call_all(stimuli)
    assert [answer.result for answer in answers] == [
        scalarmult(curve, *each.inputs.values()) for each in stimuli
    ]
    assert len({answer.cycles for answer in answers}) == 1


def portable(name, window):
    return formula_recipe(CURVES[name], "portable", portable_field(BOARD, CURVES[name]), window)


@pytest.mark.parametrize("window", [2, 3, 5, 6])
def test_weierstrass_scalars_whose_last_addition_is_a_doubling(window):
    curve = CURVES["p192"]
    # The last digit d is odd and negative, and the scalar is order + 2d, or -2d, which is negated.
    gaps = range(2, 2 ** (window + 1), 4)
    assert_right(portable("p192", window), [*gaps, *(curve.order - gap for gap in gaps)], [curve.base])


@pytest.mark.parametrize("window", [2, 6])
def test_edwards_points_outside_the_group(window):
    curve = CURVES["ted256"]
    points = [curve.base, *(vector.inputs["point"] for vector in known_answers(curve) if vector.may_refuse)]
    assert_right(portable("ted256", window), [1, 2, 32, 33, curve.order - 2, curve.order - 1], points)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("p256", {"a": 1}, "for a = -3 or 0"),
        ("p256", {"cofactor": 4}, "of prime order"),
        ("ted256", {"a": 5}, "for a = -1 or 1"),
        ("mont256", {"a": 7}, "a whole number"),
    ],
)
def test_a_curve_that_the_formulas_do_not_suit_is_not_built(name, change, cause):
    curve = replace(CURVES[name], **change)
    with pytest.raises(InputError, match=cause):
        build_recipe(BOARD, formula_recipe(curve, "portable", portable_field(BOARD, curve)))


def test_the_blinded_ladder_passes_through_infinity():
    curve = CURVES["p256"]
    scalars = [1, 2, 3, 4, *range(curve.order - 4, curve.order)]
    assert_right(hardened_recipe(BOARD, curve), scalars, ScalarMult(curve).special_values("point")[:4])


@pytest.mark.parametrize(
    "p",
    sorted({curve.p for curve in CURVES.values() if curve.form != "tower"}),
    ids=lambda p: f"{p % 4096:x}",
)
def test_each_chain_reaches_p_minus_2(p):
    exponent = 1
    for squarings, run in addition_chain(p - 2):
        exponent = (exponent << squarings) + 2**run - 1
    assert exponent == p - 2
    assert len(addition_chain(p - 2)) <= 15
