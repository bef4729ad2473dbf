"""`capture`: TVLA of traces that a user recorded. It belongs to an upload, and needs no bench."""

from collections.abc import Collection, Mapping
from typing import ClassVar, Literal, Self, get_args

from pydantic import ConfigDict, Field, field_validator

from curverig_common.api.submission import Line
from curverig_common.compatibility import GrowingOptions, Vocabulary
from curverig_common.errors import InputError, unknown_name
from curverig_common.jobs.base import JobKind
from curverig_common.jobs.options import Options, parse_options
from curverig_common.jobs.tvla import TvlaResult
from curverig_common.results import Source
from curverig_common.validation import validated

Part = Literal["fixed", "random", "traces", "labels"]
PARTS: tuple[Part, ...] = get_args(Part)


class CaptureOptions(GrowingOptions):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    first_release: ClassVar[Vocabulary] = {
        "traces_in": ("rows", "columns"),
        "source": ("measured", "simulated"),
        **dict.fromkeys(("labels_in", "fixed_label", "array", "ragged", "alpha", "window", "align"), ()),
    }

    labels_in: Line | None = Field(None, description="The array, parameter or column that holds the labels")
    fixed_label: Line | None = Field(None, description="The label of the fixed class")
    array: Line | None = Field(None, description="The array that holds the traces, in a file of several")
    traces_in: Literal["rows", "columns"] | None = Field(None, description="Which way the traces lie")
    ragged: bool = Field(False, description="Take traces of unequal length in one file as a timing leak")
    alpha: float = Options.model_fields["alpha"]  # type: ignore[assignment]
    window: tuple[int, int] | None = Field(None, description="Test only the samples START:END")
    align: int = Field(0, ge=0, le=10**9, description="Undo trigger jitter of up to so many samples")
    source: Source = Field("measured", description="Their origin, unless they are an export of ours")

    @field_validator("window", mode="before")
    @classmethod
    def _as_a_campaigns(cls, value: object) -> object:
        return parse_options({"window": value}).window

    @classmethod
    def parse(cls, fields: Mapping[str, object], parts: Collection[str]) -> Self:
        """From command-line or form values, for a capture that comes as these files."""
        for name in fields.keys() - cls.model_fields.keys():
            raise unknown_name("field", name, [*cls.model_fields, *PARTS])
        options = validated(cls, fields)
        if set(parts) not in ({"fixed", "random"}, {"traces"}, {"traces", "labels"}):
            raise InputError("give the files fixed and random, or the file traces with its labels")
        if "traces" not in parts and (options.labels_in or options.fixed_label):
            raise InputError("labels go with the one file traces, not with fixed and random")
        return options

    def fill_in(self, result: TvlaResult) -> None:
        """Gives the result what its words need, and an agent of the first release leaves out."""
        result.windowed = bool(self.window)


CAPTURE = JobKind(
    name="capture",
    question="Your own power traces",
    about="Compares recorded power for fixed and random inputs.",
    result=TvlaResult,
    options=CaptureOptions,
)
