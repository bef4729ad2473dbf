"""`spa`: do all steps of one trace have one shape, and how many key bits does it give away?"""

from curverig_common.results import Result


class SpaResult(Result):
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
    noise: float | None = None
    fixed_randomness: bool | None = None

    @property
    def verdict(self) -> str:
        return "regular" if self.regular else "irregular"

    def _covers(self) -> list[str]:
        parts = ["one attack, on traces of the whole call"]
        if self.noise is not None:
            parts.append(f"simulated noise {self.noise:g}")
        if self.fixed_randomness:
            parts.append("fixed randomness")
        return parts
