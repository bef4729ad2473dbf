"""Secrets that a function never reads, as when it returns early. No reference answer would show that."""

from collections.abc import Iterable
from contextlib import suppress

from curverig_agents.benches.base import Target
from curverig_agents.stimuli import Stimulus
from curverig_common.errors import FirmwareError, InputError
from curverig_common.jobs.base import the

_ALL_CODE = range(2**32 - 1)


def doubt_of_unread_secrets(target: Target, stimuli: Iterable[Stimulus]) -> str | None:
    """Why these calls cannot clear the firmware, if none of them handles one of its secrets."""
    if target.image.has_reference:
        return None
    # A simulator may lack what the firmware uses, and then shows nothing.
    with suppress(FirmwareError, InputError):
        if inspector := (target.twin() if target.twin else target).inspector:
            unread = target.image.operation.secrets
            for stimulus in stimuli:
                trails = {name: inspector.follow(stimulus, [name], watched=[_ALL_CODE]) for name in unread}
                unread = [name for name in unread if not trails[name].handled[0]]
            if unread:
                return f"no call read {the(unread)}: the function may reject its inputs, or lack its set-up"
    return None
