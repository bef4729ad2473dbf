"""A ChipWhisperer Nano, Lite, Pro or Husky: its ADC, clock, serial line and XMEGA programmer."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from curverig_agents.drivers.extras import library
from curverig_agents.drivers.serial_ports import POLL_SECONDS
from curverig_agents.drivers.settings import Settings, Word
from curverig_common.boards import Board
from curverig_common.errors import BenchError, InputError


class ScopeSettings(Settings):
    serial_number: Word | None = None
    gain_db: float = Field(25, ge=-15, le=65)
    clock: Literal["scope", "board", "free"] | None = None
    """Who makes the board's clock, or "free" where the ADC cannot follow it."""
    samples_per_cycle: Literal[1, 4] = 4
    plan: Literal["stitch", "decimate", "stream"] = "stitch"
    align_cycles: int = Field(0, ge=0, le=100_000)


class Model(NamedTuple):
    name: str
    adc_bits: int
    buffer_samples: int
    adc_hz: float
    """The fastest that we run its ADC."""
    stream_hz: float = 0
    has_fpga: bool = True
    """Without one there is no offset, decimation, gain or trigger count."""
    is_husky: bool = False


_MODELS = {
    "cwnano": Model("Nano", 8, 50_000, 15e6, has_fpga=False),
    "cwlite": Model("Lite", 10, 24_400, 100e6),
    "cw1200": Model("Pro", 10, 96_000, 100e6, stream_hz=10e6),
    "cwhusky": Model("Husky", 12, 131_070, 200e6, stream_hz=10e6, is_husky=True),
    "cwhuskyplus": Model("Husky Plus", 12, 327_828, 200e6, stream_hz=10e6, is_husky=True),
}
# The call has ended before we ask for its capture, so there is little to wait for.
_CAPTURE_SECONDS = 0.25
_STREAM_SLACK_SECONDS = 3


class BadCapture(BenchError):
    """The equipment works, but this capture must not be used."""


@contextmanager
def _usb_errors() -> Iterator[None]:
    try:
        yield
    except (BenchError, InputError):
        raise
    except Exception as error:  # The library raises OSError, USBError, ValueError, Warning and more.
        raise BenchError(f"the ChipWhisperer failed: {' '.join(str(error).split()) or repr(error)}") from None


class ChipWhisperer:
    ticks_per_cycle: float
    """ADC clocks in one cycle of the board."""

    def __init__(self, settings: ScopeSettings, board: Board) -> None:
        self._library, self._settings, self._board = library("chipwhisperer"), settings, board
        self._clock = settings.clock or ("scope" if board.clocked_by_scope else "free")
        self.is_synchronous = self._clock != "free"
        self._board_hz = float(board.clock_hz)
        self._is_streaming = False
        with _usb_errors():
            self._scope = self._library.scope(sn=settings.serial_number)
        try:
            with _usb_errors():
                self.model = _MODELS[self._scope._getCWType()]
                if self.model.has_fpga:
                    self._set_up()
                else:
                    self._set_up_nano()
        except BaseException:
            self.close()
            raise

    def _set_up(self) -> None:
        scope, settings = self._scope, self._settings
        scope.default_setup(verbose=False)
        scope.gain.db = settings.gain_db
        multiplier: int = settings.samples_per_cycle
        if settings.plan == "stream" or (self.is_synchronous and 4 * self._board_hz > self.model.adc_hz):
            multiplier = 1
        base_hz = (
            self._board_hz if self.is_synchronous else min(self._board_hz, self.model.adc_hz / multiplier)
        )
        if self.model.is_husky:
            scope.clock.clkgen_src = "extclk" if self._clock == "board" else "system"
            scope.clock.clkgen_freq, scope.clock.adc_mul = base_hz, multiplier
        else:
            scope.clock.clkgen_freq = base_hz
            scope.clock.adc_src = f"{'extclk' if self._clock == 'board' else 'clkgen'}_x{multiplier}"
        scope.io.hs2 = "clkgen" if self._clock == "scope" else None
        self._note_clock(scope.clock.clkgen_freq, multiplier)

    def _set_up_nano(self) -> None:
        scope = self._scope
        # Its capture sets a signal handler, which only the main thread may do, and benches have their own.
        library("chipwhisperer.capture.scopes.cwnano").DelayedKeyboardInterrupt = nullcontext
        scope.default_setup()
        scope.adc.clk_src = "ext" if self._clock == "board" else "int"
        scope.adc.clk_freq = min(self._board_hz, self.model.adc_hz)
        scope.io.clkout = scope.adc.clk_freq if self._clock == "scope" else None
        self._note_clock(scope.adc.clk_freq, 1)

    def _note_clock(self, generated_hz: float, multiplier: int) -> None:
        """The generator gives only some frequencies."""
        if self._clock == "scope":
            self._board_hz = generated_hz
        self.ticks_per_cycle = multiplier * (1 if self.is_synchronous else generated_hz / self._board_hz)

    @property
    def adc_hz(self) -> float:
        return self._board_hz * self.ticks_per_cycle

    def arm(self, window: range, decimation: int = 1, streams: bool = False) -> None:
        """`window` counts the samples that decimation keeps, from the trigger's rise."""
        scope, self._window, self._is_streaming = self._scope, window, streams
        self._end_seconds = window.stop * decimation / self.adc_hz
        with _usb_errors():
            if self.model.has_fpga:
                if self._clock == "board" and not scope.clock.adc_locked:
                    scope.clock.reset_adc()  # The board's clock stops while it is flashed.
                if self.model.stream_hz:
                    scope.adc.stream_mode = streams
                scope.adc.decimate, scope.adc.offset = decimation, window.start * decimation
                scope.adc.timeout = self._end_seconds + _STREAM_SLACK_SECONDS if streams else _CAPTURE_SECONDS
            scope.adc.samples = len(window) if self.model.has_fpga else window.stop
            if self.model.is_husky:
                scope.errors.clear()
            scope.arm()

    def collect(self, call_cycles: int) -> NDArray[np.int16]:
        """The window's samples, around zero. Ask only once the call has ended."""
        scope, model = self._scope, self.model
        time.sleep(max(0, self._end_seconds - call_cycles / self._board_hz))
        with _usb_errors():
            if model.has_fpga and not model.is_husky and not self._is_streaming:
                scope.adc.offset = 0  # Otherwise the library sleeps through the offset once more.
            if scope.capture(poll_done=True):
                raise BadCapture(
                    "the scope saw no trigger, or lost samples: is the trigger pin wired to TIO4?"
                )
            if model.has_fpga and not scope.clock.adc_locked:
                scope.clock.reset_adc()
                raise BadCapture("the scope's ADC lost its clock")
            if model.is_husky and "FIFO" in (errors := scope.adc.errors or ""):
                raise BadCapture(f"the scope reports {errors.strip(', ')}")
            raw = np.asarray(scope.get_last_trace(as_int=True), np.int16)
        return raw[-len(self._window) :] - np.int16(1 << model.adc_bits - 1)

    def is_clipped(self, samples: NDArray[np.int16]) -> bool:
        limit = 1 << self.model.adc_bits - 1
        return bool(samples.min() <= -limit or samples.max() >= limit - 1)

    def trigger_ticks(self) -> int | None:
        """How long the trigger was high, modulo 2^32."""
        with _usb_errors():
            return int(self._scope.adc.trig_count) if self.model.has_fpga else None

    def program_xmega(self, firmware: Path, chip_name: str) -> None:
        programmer = self._scope.scopetype.xmega
        with _usb_errors():
            try:
                signature, chip = programmer.find()
                if chip is None or chip.name != chip_name:
                    raise BenchError(
                        f"the chip's signature is {bytes(signature).hex()}, not an {chip_name}'s"
                    )
                programmer.erase("app")
                programmer.program(str(firmware), "flash", verify=True, logfunc=lambda _: None)
            finally:
                programmer.close()

    def open_port(self) -> "_UsartPort":
        with _usb_errors():
            target = self._library.target(self._scope, self._library.targets.SimpleSerial2)
            target.baud = round(self._board.baud * self._board_hz / self._board.clock_hz)
        return _UsartPort(target)

    def close(self) -> None:
        with suppress(Exception):
            self._scope.dis()


class _UsartPort:
    """Only the library's raw bytes are used: its frame reader lets a bad CRC pass."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def write(self, data: bytes) -> None:
        with _usb_errors():
            self._target.write(bytearray(data))

    def read(self) -> bytes:
        deadline = time.monotonic() + POLL_SECONDS
        with _usb_errors():
            while not (waiting := self._target.in_waiting()):
                if time.monotonic() >= deadline:
                    return b""
                time.sleep(0.001)
            return bytes(self._target.read(waiting), "latin-1")

    def close(self) -> None:
        pass
