"""The XMEGA programmer in a ChipWhisperer."""

from curverig_agents.drivers.flashers.base import Connections, Flasher, hex_file
from curverig_common.image.reader import Image


class XmegaPdi(Flasher):
    # The library knows none of our other XMEGAs.
    def flash(self, image: Image, bench: Connections) -> None:
        with hex_file(image) as path:
            bench.scope().program_xmega(path, "XMEGA128D4")
