"""The inputs of one call, as a result quotes them."""

from typing import Self

from pydantic import model_validator

from curverig_common.results import Record


class QuotedInputs(Record):
    inputs: dict[str, str] = {}
    """Each input buffer, in hex."""
    scalar: str = ""
    point: str = ""
    """The first release had these two alone. They are empty for an operation without them."""

    @model_validator(mode="after")
    def _fill_in(self) -> Self:
        self.inputs = self.inputs or {"scalar": self.scalar, "point": self.point}
        self.scalar, self.point = self.inputs.get("scalar", ""), self.inputs.get("point", "")
        return self
