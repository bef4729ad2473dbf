"""The serial line to a board."""

from typing import Protocol


class Link(Protocol):
    def write(self, data: bytes) -> None: ...

    def read_frame(self, max_cycles: int) -> bytes:
        """Bytes up to and including the next zero.

        Raises FirmwareError if the board crashes, or stays silent for `max_cycles` of its clock,
        and BenchError if the line itself fails.
        """

    def elapsed_cycles(self) -> int:
        """The host's own reckoning of the board's clock: rough, but it never wraps."""
