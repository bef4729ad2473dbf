"""Each trace's class and inputs: a pure function of the seed and the trace's number."""

from curverig_agents.benches.base import Trace
from curverig_agents.harness.protocol import SEED_BYTES
from curverig_agents.leakage.sums import FIXED, GROUPS
from curverig_agents.stimuli import random_stimulus, seeded
from curverig_common import reference
from curverig_common.curves import Curve
from curverig_common.jobs.options import Options


class TraceSet:
    def __init__(self, curve: Curve, options: Options) -> None:
        self._curve = curve
        self._options = options
        self.fixed = random_stimulus(curve, seeded(options.seed, "fixed"))
        self._varies_scalar = options.test_set in ("scalar", "special-scalars")
        self._fixed_values = {
            "scalar": [self.fixed.scalar],
            "point": [self.fixed.point],
            "special-scalars": reference.special_scalars(curve),
            "special-points": reference.special_points(curve),
        }[options.test_set]

    def trace(self, number: int) -> Trace:
        # Each four traces are the four groups in a random order: interleaved, and always in balance.
        block, place = divmod(number, GROUPS)
        group = seeded(self._options.seed, "groups", block).sample(range(GROUPS), GROUPS)[place]
        rng = seeded(self._options.seed, "trace", number)
        draw = reference.random_scalar if self._varies_scalar else reference.random_point
        value = rng.choice(self._fixed_values) if group in FIXED else draw(self._curve, rng)
        stimulus = (
            self.fixed._replace(scalar=value) if self._varies_scalar else self.fixed._replace(point=value)
        )
        if not self._options.fixed_randomness:
            stimulus = stimulus._replace(seed=rng.randbytes(SEED_BYTES))
        return Trace(number, group, stimulus)

    def traces(self, numbers: range) -> list[Trace]:
        return [self.trace(number) for number in numbers]
