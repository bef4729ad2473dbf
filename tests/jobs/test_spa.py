import numpy as np
import pytest

from curverig_agents.leakage.regularity import Regularity
from curverig_agents.leakage.steps import find_pattern
from curverig_firmware.build import list_builds
from tests.support.firmware import BOARD_OF_EACH_ARCHITECTURE, in_sweep_unless, job, ours

HARDENED = [entry for entry in list_builds() if entry.name.endswith("-hardened")]


@pytest.mark.parametrize(
    "board", [in_sweep_unless(b in ("stm32l053", "bcm2835"), b) for b in BOARD_OF_EACH_ARCHITECTURE]
)
def test_one_trace_of_a_masked_swap_ladder_gives_its_key(board):
    result = job("spa", ours("x25519-fast", board))
    assert result.regular and 250 <= result.steps <= 255
    assert result.bits_interval[0] > 0.95 and result.labels.startswith("XORs of neighbouring bits")
    assert result.bits_recovered_combined > 0.95
    assert "one trace gives away 95% of the key or more" in result.reason


@pytest.mark.parametrize(
    ("board", "name"),
    [in_sweep_unless(entry == ("stm32l053", "x25519-hardened"), *entry) for entry in HARDENED],
)
def test_a_hardened_ladder_gives_its_bits_only_to_pairs_of_samples(board, name):
    result = job("spa", ours(name, board))
    assert result.regular and result.labels.endswith("of the blinded scalar")
    assert result.bits_recovered < 0.6
    # That pairs do read them shows that the labels are the bits that the ladder processes.
    assert result.bits_recovered_combined > 0.8


def test_a_low_score_is_called_no_evidence_of_safety():
    result = job("spa", ours("ted256-paper", "bcm2835"))
    assert result.regular and result.bits_recovered < 0.95 and "no evidence of safety" in result.reason


@pytest.mark.sweep
def test_a_scanned_table_gives_its_digits():
    result = job("spa", ours("p256-fast"))
    assert result.regular and result.bits_recovered > 0.95 and "digits" in result.labels


@pytest.mark.parametrize(
    "board", [in_sweep_unless(b == "bcm2835", b) for b in BOARD_OF_EACH_ARCHITECTURE[::3]]
)
def test_double_and_add_is_irregular_and_gives_its_key(board):
    result = job("spa", ours("p256-leaky-branch", board))
    assert not result.regular and len(set(result.step_cycles)) >= 2 and result.bits_recovered > 0.95


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "steps"), [("p192-paper", 38), ("ted256-paper", 50), ("mont256-paper", 253)]
)
def test_a_public_loop_counter_leaves_a_build_regular(name, steps):
    """AVR shifts a scalar's byte in a loop, so steps differ by a few cycles with the bit's position."""
    result = job("spa", ours(name, "atmega128"))
    assert result.regular and abs(result.steps - steps) <= 2 and len(set(result.step_cycles)) > 1


def ladder(seed, extra=lambda step: 0, shapes=1):
    """200 steps of 900 samples and `extra` more, each of one of so many shapes."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    forms, lead = fixed.normal(0, 10, (shapes, 950)), fixed.normal(0, 10, 5000)
    forms[:, :600] = forms[0, :600]
    steps = [forms[rng.integers(shapes)][: 900 + extra(step)] for step in range(200)]
    trace = np.concatenate([lead, *steps, lead[::-1]])
    return trace + rng.normal(0, 3, len(trace))


@pytest.mark.parametrize(
    ("options", "flaw"),
    [({}, None), ({"extra": lambda step: step % 8}, None), ({"shapes": 2}, "changes their shape")],
    ids=["one shape", "a loop counter's cycles", "a balanced branch"],
)
def test_regularity_of_known_ladders(options, flaw):
    first, second = ladder(1, **options), ladder(2, **options)
    pattern = find_pattern(first, len(first) / 200)
    assert len(pattern.cut(first)) in (199, 200)
    regularity = Regularity(first, pattern.cut(first), 0)
    regularity.compare(second, pattern.cut(second))
    assert regularity.flaw is None if flaw is None else flaw in regularity.flaw


def test_noise_has_no_steps():
    assert find_pattern(np.random.default_rng(0).normal(size=1_000_000), 4000) is None
