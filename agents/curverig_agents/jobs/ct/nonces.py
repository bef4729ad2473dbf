"""Tests the nonces of a signer, which its signatures give away to whoever knows the key."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from curverig_agents._native import LANES
from curverig_agents.benches.base import Target
from curverig_agents.jobs.calls import call
from curverig_agents.jobs.context import JobContext, Stopwatch
from curverig_agents.jobs.ct.timing import Timed
from curverig_agents.stimuli import Stimulus, random_value, require_right, seeded, varied
from curverig_common.jobs.ct import RANDOMNESS, NonceFindings
from curverig_common.jobs.options import Options

_SIGNATURES = 256
# Near the top, a bit of a uniform nonce need not be 1 half the time.
_TOP_BITS = 12


class Signature(NamedTuple):
    nonce: int
    timed: Timed


def draw_signatures(
    target: Target, first: Stimulus, options: Options, context: JobContext
) -> list[Signature]:
    """Half with other keys and half with other messages, each with its own seed. Empty without a nonce."""
    operation, rng = target.image.operation, seeded(options.seed, "nonces")
    if not operation.has_nonce:
        return []
    stimuli = []
    for number in range(_SIGNATURES):
        stimulus = first
        for name in (*(operation.publics if number % 2 else operation.secrets), RANDOMNESS):
            stimulus = varied(operation, stimulus, name, random_value(operation, name, rng))
        stimuli.append(stimulus)
    inspector, signatures = target.inspector, []
    size, stopwatch = 2 * LANES if inspector else 1, Stopwatch(context, len(stimuli))
    for batch in (stimuli[start : start + size] for start in range(0, len(stimuli), size)):
        answers = inspector.call_all(batch) if inspector else [call(target, each) for each in batch]
        for stimulus, (result, cycles) in zip(batch, answers, strict=True):
            require_right(operation, stimulus, result)
            nonce = operation.nonce(stimulus.inputs, result or b"")
            assert nonce
            signatures.append(Signature(nonce, Timed(cycles, stimulus)))
        stopwatch.advance(len(batch), "testing nonces")
    return signatures


def examine(signatures: Sequence[Signature], order: int, alpha: float) -> tuple[NonceFindings, list[Timed]]:
    """Also gives two calls that show a timing leak. The three tests share the false-alarm rate."""
    nonces = [each.nonce for each in signatures]
    timing, witness = _timing(signatures, order, alpha / 3)
    findings = NonceFindings(signatures=len(nonces), timing=timing, repeat=_repeat(nonces, order))
    findings.bias = None if findings.repeat else _bias(nonces, order, 2 * alpha / 3)
    return findings, witness


def _timing(signatures: Sequence[Signature], order: int, alpha: float) -> tuple[str | None, list[Timed]]:
    """By rank correlation, which a few slow calls do not sway."""
    by_time = sorted(signatures, key=lambda each: each.timed.cycles)
    half = len(by_time) // 2
    tests: list[tuple[str, Callable[[int], int], Sequence[Signature]]] = [
        ("length", int.bit_length, by_time),
        ("weight", int.bit_count, by_time),
    ]
    # A signer may negate s, which hides whether it used this nonce or its negative. The time tells which.
    for part in (by_time[:half], by_time[half:]):
        tests.append(("length, up to its sign", lambda nonce: min(nonce, order - nonce).bit_length(), part))
        tests.append(
            ("weight, up to its sign", lambda nonce: abs(2 * nonce.bit_count() - order.bit_length()), part)
        )
    for name, measure, chosen in tests:
        correlation, chance = _spearman(
            [measure(each.nonce) for each in chosen], [each.timed.cycles for each in chosen]
        )
        if chance < alpha / len(tests):
            ordered = sorted(chosen, key=lambda each: measure(each.nonce))
            words = f"the time follows the nonce's {name}, with a rank correlation of {correlation:.2f}"
            return f"{words} in {len(chosen)} signatures", [ordered[0].timed, ordered[-1].timed]
    return None, []


def _spearman(one: Sequence[int], other: Sequence[int]) -> tuple[float, float]:
    """The correlation, and its two-sided p-value."""
    if len({*one}) < 2 or len({*other}) < 2:
        return 0.0, 1.0
    from scipy.stats import spearmanr  # It takes a second to import.

    correlation, chance = spearmanr(one, other)
    return float(correlation), float(chance)


def _repeat(nonces: Sequence[int], order: int) -> str | None:
    distinct = len({min(nonce, order - nonce) for nonce in nonces})
    if distinct == len(nonces):
        return None
    return (
        f"{len(nonces)} signatures of different keys or messages have only {distinct} different "
        f"nonce{'s' * (distinct > 1)}, and two with one key and one nonce give the key away"
    )


def _bias(nonces: Sequence[int], order: int, alpha: float) -> str | None:
    """Tests how the nonces spread over their range, and then each of their lower bits."""
    count = len(nonces)
    shares = np.sort([nonce / order for nonce in nonces])
    # Folded too, for the same reason as the length.
    for spread in (shares, np.sort(2 * np.minimum(shares, 1 - shares))):
        distance = float(np.abs(spread - (np.arange(count) + 0.5) / count).max()) + 0.5 / count
        # The bound of Dvoretzky, Kiefer and Wolfowitz.
        if 2 * math.exp(-2 * count * distance**2) < alpha / 4:
            longest = max(min(nonce, order - nonce) for nonce in nonces).bit_length()
            uneven = f"{count} nonces are not spread evenly up to the order, of {order.bit_length()} bits"
            if longest < order.bit_length() - 1:
                return f"{uneven}: none is further than {longest} bits from 0 or from it"
            return f"{uneven}: one part of the range has {distance:.0%} too many"
    bits = order.bit_length() - _TOP_BITS
    ones = [sum(nonce >> bit & 1 for nonce in nonces) for bit in range(bits)]
    bit = max(range(bits), key=lambda bit: abs(2 * ones[bit] - count))
    if 2 * special.bdtr(min(ones[bit], count - ones[bit]), count, 0.5) < alpha / 2 / bits:
        return f"bit {bit} of the nonce is 1 in {ones[bit]} of {count} signatures"
    return None
