"""Simulating, adding noise and accumulating, against Unicorn with a C Hamming-distance hook."""

import ctypes
import subprocess
import tempfile
import time
from pathlib import Path

import unicorn
from unicorn import arm_const

from curverig_agents import _native
from curverig_agents.benches.simulated import SimulatedBench
from curverig_agents.jobs.tvla.trace_set import TraceSet
from curverig_agents.leakage.sums import Sums
from curverig_agents.stimuli import expected_result
from curverig_common.image import read_image
from curverig_common.options import Options
from curverig_firmware.build import build
from tests.support.vector_sets import limited_to

OTHERS = {"avr": "atxmega128d4", "msp430": "msp430f1611", "arm11": "bcm2835"}
TRACES, ROUNDS = 128, 5
MOST_CYCLES = 4_000_000


class Ours:
    def __init__(self, board, name, threads):
        self.image = read_image(build(board, name))
        self.target = SimulatedBench(self.image.board, threads).flash(self.image, Options())
        self.traces = TraceSet(self.image.curve, Options()).traces(range(TRACES))
        self.window = range(min(self.target.multiply(self.traces[0].stimulus).cycles, MOST_CYCLES))
        self.sums = Sums(len(self.window))
        self.seconds()  # The first round pays for the sums' pages.

    def seconds(self, clock=time.process_time):
        began = clock()
        self.target.scope.accumulate(self.traces, self.window, False, self.sums)
        return clock() - began

    def cycles_per_second(self):
        return TRACES * len(self.window) / min(self.seconds() for _ in range(ROUNDS))


class Unicorn:
    def __init__(self, image, folder):
        package, library = Path(unicorn.__file__).parent, Path(folder, "hook.so")
        engine_library = next(package.glob("lib/libunicorn.so*"))
        source = Path(__file__).with_name("unicorn_hook.c")
        flags = ["-O2", "-march=native", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        subprocess.run(
            ["cc", *flags, "-I", package / "include", source, engine_library, "-o", library], check=True
        )
        self.image, self.hook, board = image, ctypes.CDLL(str(library)), image.board
        self.hook.counted.restype = ctypes.c_uint64
        self.engine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self.engine.mem_map(board.flash_start, board.flash_bytes)
        self.engine.mem_map(board.ram_start, board.ram_bytes)
        for address, data in image.segments:
            self.engine.mem_write(address, data)
        self.flash = bytes(self.engine.mem_read(board.flash_start, board.flash_bytes))
        assert self.hook.attach(self.engine._uch, self.flash, ctypes.c_uint64(board.flash_start)) == 0

    def run(self, stimulus):
        """Instructions and seconds."""
        image, engine, board = self.image, self.engine, self.image.board
        engine.mem_write(image.scalar_buffer, stimulus.scalar)
        engine.mem_write(image.point_buffer, stimulus.point)
        for index, value in enumerate([image.result_buffer, image.scalar_buffer, image.point_buffer]):
            engine.reg_write(arm_const.UC_ARM_REG_R0 + index, value)
        engine.reg_write(arm_const.UC_ARM_REG_SP, board.ram_start + board.ram_bytes)
        engine.reg_write(arm_const.UC_ARM_REG_LR, board.flash_start | 1)
        before, began = self.hook.counted(), time.process_time()
        engine.emu_start(image.entry | 1, board.flash_start)
        seconds = time.process_time() - began
        assert engine.mem_read(image.result_buffer, image.result_bytes) == expected_result(image, stimulus)
        return self.hook.counted() - before, seconds


def measure():
    """Each side's best round, in CPU time on one core. Only the two-core ratio is by the wall clock."""
    ours = Ours("stm32l053", "p256-fast", threads=1)
    stimulus = ours.traces[0].stimulus
    with tempfile.TemporaryDirectory() as folder:
        peer = Unicorn(ours.image, folder)
        instructions, seconds = min(peer.run(stimulus) for _ in range(ROUNDS + 1))
    assert instructions == ours.target.inspector.profile(stimulus)[0]
    cycles_per_second = ours.cycles_per_second()
    our_rate = cycles_per_second * instructions / ours.target.multiply(stimulus).cycles
    both = Ours("stm32l053", "p256-fast", threads=2)
    one, two = (min(side.seconds(time.perf_counter) for _ in range(ROUNDS)) for side in (ours, both))
    figures = {
        "tvla_vs_unicorn": our_rate / (instructions / seconds),
        "tvla_million_instructions_per_second": our_rate / 1e6,
        "unicorn_million_instructions_per_second": instructions / seconds / 1e6,
        "two_cores_vs_one": one / two,
    }
    if "avx2" in _native.VECTORS:
        with limited_to("avx2"):
            share = ours.cycles_per_second() / cycles_per_second
        figures["tvla_avx2_vs_unicorn"] = share * figures["tvla_vs_unicorn"]
        figures["tvla_avx2_million_instructions_per_second"] = share * our_rate / 1e6
    for architecture, board in OTHERS.items():
        rate = Ours(board, "x25519-fast", threads=1).cycles_per_second()
        figures[f"tvla_{architecture}_vs_cortex_m0"] = rate / cycles_per_second
    return figures
