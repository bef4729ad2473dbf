import dataclasses

import pytest

from curverig_agents.benches.base import Energy
from curverig_agents.benches.simulated import simulate
from curverig_agents.jobs.bench.job import run as run_bench
from curverig_agents.jobs.context import JobContext
from curverig_agents.stimuli import Stimulus
from curverig_common.errors import FirmwareError
from curverig_common.jobs.options import Options
from tests.support.firmware import BOARD_OF_EACH_ARCHITECTURE, FIRST_LINE, job, ours, wrapped


def test_a_right_build_and_its_costs():
    image = ours("p256-fast")
    result = job("bench", image)
    assert (result.correct, result.answers_checked, result.mismatches) == (True, 31, [])
    assert (result.source, result.energy_source, result.cycles_kind) == ("simulated", "estimated", "exact")
    assert result.cycles_min == result.cycles == result.cycles_max <= 6_000_000
    assert result.instructions < result.cycles == sum(cost.cycles for cost in result.profile)
    assert result.energy_uj == pytest.approx(image.board.active_ma / 1e3 * 3.3 * result.cycles / 16)
    multiplication = next(cost for cost in result.profile if cost.function == "fe_mul")
    assert multiplication.cycles <= multiplication.calls * result.field_cycles["mul"]


def test_the_stack_watermark_sees_a_deeper_frame():
    shallow, deep = (
        job(
            "bench", wrapped(f"volatile uint8_t kept[{size}]; kept[sink] = 1; return real() & kept[0];")
        ).stack_bytes
        for size in (200, 600)
    )
    assert deep - shallow == 400


def test_static_ram_is_reported_apart_from_the_stack():
    small, large = (
        job("bench", wrapped(f"static volatile uint8_t kept[{size}]; kept[sink] = 1; return real();"))
        for size in (200, 600)
    )
    assert (large.static_bytes - small.static_bytes, large.stack_bytes - small.stack_bytes) == (400, 0)


@pytest.mark.parametrize(
    ("changes", "kind"),
    [({}, "pipeline estimate"), ({"source": "measured", "exact_cycles": False}, "noisy count")],
)
def test_no_count_of_a_raspberry_pi_is_called_exact(changes, kind):
    target = dataclasses.replace(simulate(ours("x25519-fast", "bcm2835")), **changes)
    assert run_bench(target, Options(), JobContext()).cycles_kind == kind


@pytest.mark.parametrize("board", BOARD_OF_EACH_ARCHITECTURE)
def test_the_chips_own_counter_agrees_with_the_model(board):
    image = ours("x25519-fast", board)
    target, stimulus = simulate(image), Stimulus.of({"scalar": bytes(range(32)), "point": image.curve.base})
    assert [target.call(stimulus)] == target.inspector.call_all([stimulus])


def test_edge_cases_are_listed_and_measuring_goes_on():
    result = job("bench", wrapped("real(); return 0;", "p256-fast"))
    assert not result.correct and result.cycles > 3_000_000
    assert {"scalar 0", "point off the curve"} < {mismatch.note for mismatch in result.mismatches}
    assert all(mismatch.expected is None and mismatch.got for mismatch in result.mismatches)


def test_a_meter_replaces_the_estimate():
    class Meter:
        def measure(self, call):
            return Energy(call().cycles / 1000, 2.0, 0.5, "a model of a meter")

    target = simulate(ours("x25519-fast"))
    target.meter = Meter()
    result = run_bench(target, Options(), JobContext())
    assert (result.energy_uj, result.energy_source) == (result.cycles / 1000, "simulated")


WHERE = rf"at 0x[0-9a-f]+ in curverig_scalarmult \(\S*wrapper.c:{FIRST_LINE}\), for scalar [0-9a-f]{{64}}"


@pytest.mark.parametrize("name", ["bench", "ct", "spa", "tvla"])
def test_a_wrong_answer_fails_with_its_input(name):
    with pytest.raises(FirmwareError, match=r"wrong answer for scalar [0-9a-f]{64} and point .* expected"):
        job(name, wrapped("real(); result[3] ^= 1; return 0;"))


@pytest.mark.parametrize("board", BOARD_OF_EACH_ARCHITECTURE)
def test_a_hang_fails_with_its_place(board):
    with pytest.raises(FirmwareError, match=f"hangs: no answer after [0-9,]+ cycles, {WHERE}"):
        job("bench", wrapped("for (;;) sink++;", board=board), max_cycles=1000)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("return *(volatile int *)0x60000000;", "read of unmapped address 0x60000000"),
        ('__asm__ volatile(".short 0xde01"); return 0;', "unknown instruction 0xde01"),
    ],
)
def test_a_crash_fails_with_its_place(body, fault):
    with pytest.raises(FirmwareError, match=f"crashed: {fault} {WHERE}"):
        job("bench", wrapped(body))


@pytest.mark.parametrize("board", BOARD_OF_EACH_ARCHITECTURE)
def test_endless_recursion_overflows_the_stack(board):
    body = "if (!sink) table[0] = curverig_scalarmult(result, scalar, point); return 0;"
    with pytest.raises(FirmwareError, match=r"stack overflow.* in curverig_scalarmult"):
        job("bench", wrapped(body, board=board))
