"""What each job reports. These are stored, so a field is only ever added, with a default."""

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


class Mismatch(Record):
    """An edge case answered otherwise than the reference does. None is a refusal."""

    note: str
    scalar: str
    point: str
    expected: str | None
    got: str | None


class FunctionCost(Record):
    """Cycles spent in one function's own instructions, without its callees."""

    function: str
    cycles: int
    calls: int


class BenchResult(Record):
    source: Source
    correct: bool
    answers_checked: int
    mismatches: list[Mismatch] = []
    cycles: int
    """The median over random inputs."""
    cycles_min: int
    cycles_max: int
    cycles_kind: Literal["exact", "pipeline estimate", "noisy count"] = "exact"
    instructions: int | None = None
    flash_bytes: int
    stack_bytes: int
    static_bytes: int | None = None
    """The whole image's static data, the harness's buffers included."""
    energy_uj: float
    energy_source: Literal["measured", "simulated", "estimated"]
    energy_basis: str
    """Where the current comes from: the datasheet, an assumption or the meter."""
    energy_above_idle_uj: float | None = None
    energy_spread_uj: float | None = None
    clock_hz: int
    volts: float
    field_cycles: dict[str, int] = {}
    profile: list[FunctionCost] = []

    @property
    def verdict(self) -> str:
        return "correct" if self.correct else "incorrect"


class TimedInput(Record):
    scalar: str
    point: str
    cycles: int


class Site(Place):
    """An instruction whose course or address depends on the scalar."""

    kind: Literal["branch", "skip", "address"]
    hits: int = 1
    witness: list[str] = []
    """Two scalars, in hex, that act differently here; empty where none were found."""


class CtResult(Record):
    source: Source
    verdict: Literal["constant", "variable", "inconclusive"]
    reason: str
    method: Literal["taint", "sampling", "distributions"]
    inputs: int
    cycles_min: int
    cycles_max: int
    depends_on_point: bool | None
    """Whether the public point changes the time; None where that was not tested."""
    witness: list[TimedInput] = []
    sites: list[Site] = []
    public_marks: list[Place] = []


class SpaResult(Record):
    source: Source
    regular: bool
    reason: str
    steps: int
    step_cycles: list[int] = []
    step_shape: list[float] = []
    """The mean step, reduced for drawing."""
    bits_recovered: float | None = None
    """The share of key bits read from one trace; 0.5 is chance, None is not scored."""
    bits_interval: tuple[float, float] | None = None
    bits_tested: int = 0
    labels: str | None = None
    """What was scored: bits, XORs of neighbouring bits, or window digits."""
    bits_recovered_combined: float | None = None
    """The same, from pairs of samples, which is what a swap split into shares needs."""

    @property
    def verdict(self) -> str:
        return "regular" if self.regular else "irregular"


class TCurve(Record):
    """First-order t for drawing: the extremes of each run of `step` samples, from `start`."""

    start: int
    step: int
    low: list[float]
    high: list[float]


class Growth(Record):
    traces: int
    max_t: float


class LeakingPlace(Place):
    max_t: float
    samples: int
    """How many of its samples are over the threshold."""


class Stretch(Record):
    """Samples that the firmware marks as loading its input or writing its output."""

    label: str
    start: int
    end: int
    max_t: float | None = None


class TvlaResult(Record):
    source: Source
    verdict: Literal["leak", "not-detected", "inconclusive"]
    reason: str
    traces: int
    fixed_traces: int
    samples: int
    samples_per_cycle: float = 1
    covered_cycles: tuple[int, int] | None = None
    test_set: str | None = None
    noise: float | None = None
    alpha: float
    threshold: float
    max_t: float
    max_t_sample: int
    leaking_samples: int
    second_order_max_t: float
    second_order_max_t_sample: int
    both_halves_samples: int
    """The classic reading: samples beyond 4.5, with one sign, in two independent halves."""
    detectable_effect: float
    """In sigmas: a difference of means this large would very probably have been found."""
    control_max_t: float | None = None
    """Random against random, which must stay under the threshold."""
    retaken: int = 0
    growth: list[Growth] = []
    curve: TCurve
    stretches: list[Stretch] = []
    leaking_functions: list[LeakingPlace] = []
    leaking_lines: list[LeakingPlace] = []


JobResult = BenchResult | CtResult | SpaResult | TvlaResult
