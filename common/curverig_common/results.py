"""What the results of all jobs are made of."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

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


class Result(Record):
    source: Source
    toolchain: Toolchain | None = None
    carried_state: list[str] = []
    """What earlier calls leave behind, and later ones depend on."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def scope(self) -> str:
        """What the verdict covers, in words. It goes wherever the verdict does."""
        parts = self._covers()
        if self.carried_state:
            parts.append(f"calls depend on earlier ones, through {', '.join(self.carried_state)}")
        if self.toolchain and self.toolchain.helpers:
            parts.append(f"with curverig's {', '.join(self.toolchain.helpers)}")
        return "; ".join(parts)

    def _covers(self) -> list[str]:
        raise NotImplementedError
