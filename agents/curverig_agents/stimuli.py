"""The inputs of a call, and the check of its answer."""

import functools
from random import Random
from typing import NamedTuple

from curverig_agents.harness.protocol import SEED_BYTES
from curverig_common import reference
from curverig_common.curves import Curve
from curverig_common.errors import FirmwareError
from curverig_common.image.reader import Image


class Stimulus(NamedTuple):
    scalar: bytes
    point: bytes
    seed: bytes = bytes(SEED_BYTES)
    """For `curverig_random`."""

    def __str__(self) -> str:
        return f"scalar {self.scalar.hex()} and point {self.point.hex()}"


def seeded(seed: int, *purpose: object) -> Random:
    """An independent generator for each purpose, so that no draw depends on how many came before."""
    return Random(":".join(map(str, (seed, *purpose))))


def random_stimulus(curve: Curve, rng: Random) -> Stimulus:
    scalar, point = reference.random_scalar(curve, rng), reference.random_point(curve, rng)
    return Stimulus(scalar, point, rng.randbytes(SEED_BYTES))


def field_operand(length: int, rng: Random) -> bytes:
    """A zero on top and bytes below 239 make it valid in every field's representation."""
    return bytes(rng.randrange(239) if at < length - 4 else 0 for at in range(length))


# A campaign asks for its fixed input's answer again and again.
_scalarmult = functools.lru_cache(maxsize=2048)(reference.scalarmult)


def expected_result(image: Image, stimulus: Stimulus) -> bytes | None:
    result = _scalarmult(image.curve, stimulus.scalar, stimulus.point)
    return result and result[: image.result_bytes]


def require_right(image: Image, stimulus: Stimulus, result: bytes | None) -> None:
    expected = expected_result(image, stimulus)
    if result != expected:
        got, wanted = ("a refusal" if value is None else value.hex() for value in (result, expected))
        raise FirmwareError(f"wrong answer for {stimulus}: got {got}, expected {wanted}")
