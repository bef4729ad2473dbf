"""State that firmware carries from one call to the next."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from curverig_agents.benches.base import Target
from curverig_agents.harness.counters import WrongCount
from curverig_agents.jobs.calls import call
from curverig_agents.jobs.context import JobContext
from curverig_agents.stimuli import Stimulus
from curverig_common.errors import CurverigError, FirmwareError

# Past the wrap of a byte that counts calls.
_CALLS_IN_A_ROW = 300
_CYCLES_IN_A_ROW = 4 * 10**9


def carried_state(target: Target, made: Sequence[Stimulus], context: JobContext) -> list[str]:
    """What the calls that were `made` left behind, and the first of them would now depend on.

    A bench without an inspector makes them again on its twin, which also checks the firmware's counters.
    """
    carried = []
    with excusing_twin(target, context):
        inspector = (replayed(target.twin(), made) if target.twin else target).inspector
        carried = inspector.carried_state(made[0]) if inspector else []
    if carried:
        context.log(f"calls depend on earlier ones, through {', '.join(carried)}")
    return carried


def replayed(twin: Target, made: Sequence[Stimulus]) -> Target:
    for stimulus in made:
        call(twin, stimulus)
    return twin


@contextmanager
def excusing_twin(target: Target, context: JobContext) -> Iterator[None]:
    """Firmware may use what a board has and its simulated twin lacks."""
    try:
        yield
    except CurverigError as error:
        if isinstance(error, WrongCount) or not target.twin:
            raise
        context.log(f"the simulator cannot check this firmware's counters and state: {error}")


def calls_in_a_row(call_cycles: int) -> int:
    """How many to try of firmware that carries state."""
    return max(2, min(_CALLS_IN_A_ROW, _CYCLES_IN_A_ROW // call_cycles))


@contextmanager
def blaming(carried: Sequence[str]) -> Iterator[None]:
    """Adds to a failure that its input alone may not bring it back."""
    try:
        yield
    except FirmwareError as error:
        if not carried:
            raise
        raise FirmwareError(f"{error}; calls depend on earlier ones, through {', '.join(carried)}") from None
