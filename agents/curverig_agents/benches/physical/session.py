"""One image on a board, kept running through faults. No answer is believed that a fault could have made."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from curverig_agents.benches.physical.equipment import Equipment
from curverig_agents.benches.physical.harness import CarefulHarness
from curverig_agents.benches.physical.link import EmulatorLink, Silence, open_link
from curverig_agents.drivers.chipwhisperer import BadCapture, ChipWhisperer
from curverig_agents.drivers.tools import NotInstalled
from curverig_agents.harness.protocol import Answer, Harness
from curverig_agents.stimuli import Stimulus
from curverig_common.errors import BenchError, FirmwareError
from curverig_common.image.reader import Image

Result = TypeVar("Result")

_CAPTURE_RETRIES = 7
_LOGGED_FAULTS = 20
_RESYNC_SECONDS, _PAUSE_SECONDS = 1.0, 0.1
_SMALLEST_WINDOW = range(96)
# Between the trigger's edges lie the call instruction and the pin's own writes, as well as the call.
_TRIGGER_OVERHEAD_CYCLES = 32
_FREE_CLOCK_TOLERANCE = 0.05


class Session:
    harness: Harness
    """Replaced after each fault."""
    _last_call: tuple[Stimulus, int]

    def __init__(
        self, equipment: Equipment, image: Image, max_cycles: int, log: Callable[[str], None]
    ) -> None:
        self.equipment, self.image = equipment, image
        self.faults = 0
        """How many were got over."""
        self._max_cycles, self._log = max_cycles, log
        self._is_flashed = False
        self._is_first_flash = True
        self.persist(lambda: None)

    @property
    def is_emulated(self) -> bool:
        return isinstance(self.harness.link, EmulatorLink)

    def persist(self, work: Callable[[], Result]) -> Result:
        """Does it again after a fault: first on a cleared line, and failing that on a board flashed anew."""
        failures = bad_captures = 0
        while True:
            try:
                if not self._is_flashed:
                    self._flash()
                elif failures or bad_captures:
                    self._recover()
                return work()
            except NotInstalled:
                raise
            except (BenchError, FirmwareError) as error:
                bad_captures += isinstance(error, BadCapture)
                failures += not isinstance(error, BadCapture)
                if failures > self.equipment.settings.retries or bad_captures > _CAPTURE_RETRIES:
                    raise
                self._note(f"trying again: {error}")

    def call(self, stimulus: Stimulus) -> Answer:
        if self.equipment.settings.scope:
            return self.capture(stimulus, lambda scope: scope.arm(_SMALLEST_WINDOW), is_kept=False)[0]
        return self._confirm(stimulus, lambda: (self._call(stimulus), None))[0]

    def capture(
        self, stimulus: Stimulus, arm: Callable[[ChipWhisperer], None], is_kept: bool = True
    ) -> tuple[Answer, NDArray[np.int16]]:
        def once() -> tuple[Answer, NDArray[np.int16]]:
            scope = self.equipment.scope()
            arm(scope)
            try:
                answer = self._call(stimulus)
            except BaseException:
                with suppress(BenchError):
                    scope.collect(0)  # Disarms it.
                raise
            samples = scope.collect(answer.cycles)
            _check_trigger(scope, answer.cycles)
            if is_kept and scope.is_clipped(samples):
                raise BadCapture("the trace is clipped: lower the scope's gain_db")
            return answer, samples

        return self._confirm(stimulus, once)

    def last_stack_bytes(self) -> int:
        """After a fault the board may have restarted, so the call is made again."""
        stimulus, faults = self._last_call
        if faults != self.faults:
            self._call(stimulus)
        return self.harness.stack_bytes()

    def _call(self, stimulus: Stimulus) -> Answer:
        self._last_call = stimulus, self.faults
        self.harness.seed(stimulus.seed)
        return self.harness.call(stimulus.inputs)

    def _confirm(
        self, stimulus: Stimulus, once: Callable[[], tuple[Answer, Result]]
    ) -> tuple[Answer, Result]:
        """An unexpected result is the firmware's own only if it comes twice."""
        operation, inputs = self.image.operation, stimulus.inputs

        def believable() -> tuple[Answer, Result]:
            first = once()
            if operation.is_right(inputs, first[0].result):
                return first
            second = once()
            if operation.is_right(inputs, second[0].result):
                self._note("a wrong answer did not come again")
            elif second[0].result != first[0].result:
                raise FirmwareError("the wrong answer differs from one call to the next")
            return second

        return self.persist(believable)

    def _note(self, fault: str) -> None:
        self.faults += 1
        if self.faults <= _LOGGED_FAULTS:
            self._log(fault if self.faults < _LOGGED_FAULTS else f"{fault} (later faults are not logged)")

    def _recover(self) -> None:
        try:
            self._greet(_RESYNC_SECONDS)
        except (BenchError, FirmwareError):
            self._flash()

    def _flash(self) -> None:
        self._is_flashed, equipment = False, self.equipment
        if not self._is_first_flash:
            equipment.close()
            equipment.power_cycle()
            _keep_trying(equipment.settings.boot_seconds, equipment.connect)  # USB takes a while to return.
        self._is_first_flash = False
        equipment.flash(self.image)
        try:
            self._greet(equipment.settings.boot_seconds)
        except Silence:
            raise Silence(
                f"the firmware was flashed, but does not answer on {equipment.serial_name}"
            ) from None
        self._is_flashed = True

    def _greet(self, seconds: float) -> None:
        def once() -> None:
            link = open_link(self.equipment.port(), self.image.board.clock_hz)
            self.harness = CarefulHarness(link, self.image, self._max_cycles)
            self.harness.identify()

        _keep_trying(seconds, once)


def _keep_trying(seconds: float, work: Callable[[], None]) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except (BenchError, FirmwareError):
            if time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE_SECONDS)


def _check_trigger(scope: ChipWhisperer, cycles: int) -> None:
    """The scope's count of the trigger pulse is a second opinion on the chip's counter."""
    ticks = scope.trigger_ticks()
    if ticks is None:
        return
    ticks += round((cycles * scope.ticks_per_cycle - ticks) / 2**32) * 2**32
    seen = ticks / scope.ticks_per_cycle
    tolerance = 1 if scope.is_synchronous else _FREE_CLOCK_TOLERANCE * cycles
    if not -tolerance <= seen - cycles <= tolerance + _TRIGGER_OVERHEAD_CYCLES:
        raise BadCapture(
            f"the chip counted {cycles:,} cycles and the scope's trigger {seen:,.0f}: "
            "check the trigger's wire and the scope's clock"
        )
