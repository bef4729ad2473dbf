"""The parts that results, images and messages share."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Source = Literal["measured", "simulated"]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Place(Record):
    """A code address. The rest is known where the image has symbols and line tables."""

    address: int
    function: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        function = f" in {self.function}" if self.function else ""
        line = f" ({self.file}:{self.line})" if self.file else ""
        return f"{self.address:#x}{function}{line}"


class Toolchain(Record):
    """What made an image's code, as far as its ELF says."""

    compilers: list[str] = []
    helpers: list[str] = []
    """The run-time routines that curverig supplied, such as `__aeabi_lmul`."""
    stand_ins: list[str] = []
    """Those of `helpers` that prebuilt code calls, and whose usual versions may not be constant-time."""
