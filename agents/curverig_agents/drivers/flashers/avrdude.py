"""avrdude, over PDI, ISP or an Arduino's bootloader."""

from pydantic import Field

from curverig_agents.drivers.flashers.base import Connections, FlasherWithPort, hex_file
from curverig_agents.drivers.serial_ports import resolve_port
from curverig_agents.drivers.settings import Word
from curverig_agents.drivers.tools import find_tool, run_tool
from curverig_common.image.reader import Image


class Avrdude(FlasherWithPort):
    programmer: Word
    baud: int | None = Field(None, gt=0)
    bit_microseconds: float | None = Field(None, gt=0)

    def check(self) -> None:
        find_tool("avrdude")
        super().check()

    def flash(self, image: Image, bench: Connections) -> None:
        port = self.port or (bench.serial_name if self.programmer == "arduino" else None)
        given = {"-P": port and resolve_port(port), "-b": self.baud, "-B": self.bit_microseconds}
        options = [f"{flag}{value}" for flag, value in given.items() if value]
        part = ["-c", self.programmer, "-p", image.board.chip]
        with hex_file(image) as path:
            # Without -e it erases an XMEGA page by page, which some programmers cannot.
            run_tool(["avrdude", "-q", *part, *options, "-e", "-U", f"flash:w:{path}:i"], self.seconds)
