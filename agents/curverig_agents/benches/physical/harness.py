"""The harness protocol on a line that can corrupt frames, and a board that can restart unasked."""

from curverig_agents.harness.protocol import Harness
from curverig_common.errors import BenchError

# Timing, stack depth and the table of routines: replies that nothing else would show to be wrong.
_ASKED_TWICE = "tdo"
# In the timing reply. The count over the call itself will not do: a short counter may wrap to just zero.
_EMPTY_CALL_COUNT = slice(16, 20)


class CarefulHarness(Harness):
    def _ask(self, command: str, data: bytes = b"", subcommand: int = 0) -> bytes:
        reply = super()._ask(command, data, subcommand)
        # One corrupt frame in 256 gets past an 8-bit CRC.
        if command in _ASKED_TWICE and reply != super()._ask(command, data, subcommand):
            raise BenchError(f"the board gave two different answers to {command!r}")
        # Both are zero only until the first call.
        if (command == "t" and not any(reply[_EMPTY_CALL_COUNT])) or (command == "d" and not any(reply)):
            raise BenchError("the board restarted after the call, and has forgotten its counts")
        return reply
