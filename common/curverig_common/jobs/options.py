"""What to measure: the options of `check` and `submit`, and the form fields of a REST submission."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import ConfigDict, Field, field_validator, model_validator

from curverig_common.compatibility import GrowingOptions, Vocabulary
from curverig_common.errors import unknown_name
from curverig_common.validation import SpellChecked, validated

JobName = Literal["bench", "ct", "spa", "tvla"]
TestSet = Literal["scalar", "point", "special-scalars", "special-points"]
JOB_NAMES: tuple[JobName, ...] = get_args(JobName)

MAX_TRACES = 100_000_000


class ConditionOf:
    """Marks an option with the jobs whose results cannot be compared if it differs. Unmarked, that is all."""

    def __init__(self, *jobs: str) -> None:
        self.jobs = jobs


# The results themselves show where a difference in one of these matters.
_NO_JOB = ConditionOf()


class Options(SpellChecked, GrowingOptions):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    first_release: ClassVar[Vocabulary] = {
        "jobs": ("bench", "ct", "spa", "tvla"),
        "test_set": ("scalar", "point", "special-scalars", "special-points"),
        **dict.fromkeys(("traces", "seed", "window", "function", "alpha", "noise"), ()),
        **dict.fromkeys(("fixed_randomness", "public", "max_cycles"), ()),
    }

    jobs: Annotated[tuple[JobName, ...], _NO_JOB] = Field(
        ("bench", "ct"), min_length=1, description="Jobs, comma-separated"
    )
    traces: Annotated[int, _NO_JOB] = Field(
        1000, ge=8, le=MAX_TRACES, description="TVLA traces, both classes together"
    )
    seed: Annotated[int, _NO_JOB] = Field(
        0, ge=0, lt=2**63, description="Fixes every input, class and simulated noise sample"
    )
    window: Annotated[tuple[int, int] | None, ConditionOf("tvla")] = Field(
        None, description="Limit TVLA to cycles START:END of the call"
    )
    function: Annotated[str | None, ConditionOf("tvla")] = Field(
        None, max_length=200, description="Limit TVLA to the first call of this function"
    )
    test_set: Annotated[TestSet, ConditionOf("tvla")] = Field(
        "scalar", description="What TVLA holds fixed against random inputs"
    )
    alpha: Annotated[float, _NO_JOB] = Field(
        1e-5, ge=1e-12, le=0.1, description="TVLA's false-alarm rate for the whole trace"
    )
    noise: Annotated[float, ConditionOf("spa", "tvla")] = Field(
        2.0, ge=0, le=100, description="Simulated noise sigma, where one flipped bit is 1"
    )
    fixed_randomness: Annotated[bool, ConditionOf("ct", "spa", "tvla")] = Field(
        False, description="Give every call the same random seed"
    )
    public: Annotated[tuple[str, ...], ConditionOf("ct")] = Field(
        (), max_length=100, description="Sites that ct accepts: FUNCTION, FILE:LINE or 0xADDRESS"
    )
    max_cycles: Annotated[int | None, _NO_JOB] = Field(
        None, ge=1000, le=10**11, description="Cycles after which a call has hung"
    )

    @property
    def limits_tvla(self) -> bool:
        return bool(self.window or self.function)

    @classmethod
    def conditions_of(cls, job: str) -> list[str]:
        return [
            name
            for name, field in cls.model_fields.items()
            if all(job in mark.jobs for mark in field.metadata if isinstance(mark, ConditionOf))
        ]

    @field_validator("public", mode="before")
    @classmethod
    def _split_sites(cls, value: object) -> object:
        return split_commas(value) if isinstance(value, str) else value

    @field_validator("jobs", mode="before")
    @classmethod
    def _order_jobs(cls, value: object) -> object:
        asked = split_commas(value.lower()) if isinstance(value, str) else value
        if not isinstance(asked, list | tuple):
            return asked
        for name in asked:
            if name not in JOB_NAMES:
                raise ValueError(str(unknown_name("job", str(name), JOB_NAMES)))
        return [name for name in JOB_NAMES if name in asked]

    @field_validator("window", mode="before")
    @classmethod
    def _split_window(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        start, _, end = value.partition(":")
        try:
            return int(start), int(end)
        except ValueError:
            raise ValueError(f"{value!r} is not START:END, in cycles") from None

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.window and not 0 <= self.window[0] < self.window[1] < 2**53:
            raise ValueError("window: START must be 0 or more, and below END")
        if self.window and self.function:
            raise ValueError("give a window or a function, not both")
        return self


def parse_options(fields: Mapping[str, object]) -> Options:
    """Options from command-line or form values; those that are None keep their defaults."""
    for name in fields:
        if name not in Options.model_fields:
            raise unknown_name("option", name, Options.model_fields)
    return validated(Options, fields)


def split_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
