"""The serial line to a simulated chip, which runs only while the host waits for it."""

from curverig_agents import _native
from curverig_agents.benches.simulated.faults import hung, naming_crashes
from curverig_common.image.symbols import Symbols

_FIRST_SLICE_CYCLES = 2_000
# The host's clock is late by up to one slice, which must be small against the coarsest counter's period.
_LONGEST_SLICE_CYCLES = 100_000
_LONGEST_FRAME = 1024


class SimulatedLink:
    def __init__(self, chip: _native.Chip, symbols: Symbols) -> None:
        self._chip = chip
        self._symbols = symbols
        self._received = b""

    def write(self, data: bytes) -> None:
        self._chip.send(data)

    def read_frame(self, max_cycles: int) -> bytes:
        chip, start = self._chip, self._chip.cycles
        with naming_crashes(self._symbols):
            while b"\0" not in self._received:
                waited = chip.cycles - start
                if waited >= max_cycles:
                    raise hung(self._symbols, max_cycles, chip.pc)
                chip.run(min(_FIRST_SLICE_CYCLES + waited // 8, _LONGEST_SLICE_CYCLES))
                self._received = self._received[-_LONGEST_FRAME:] + chip.receive()
        frame, end, self._received = self._received.partition(b"\0")
        return frame + end

    def elapsed_cycles(self) -> int:
        return self._chip.cycles
