"""Whether chance can explain a difference between two classes' means.

Welch's test is necessary, at Welch-Satterthwaite's degrees of freedom. It is not enough so far in the tail:
a small class, or one of whole counts, often has next to no variance by chance. So one of two tests that
take the classes as alike must agree: Student's, which is exact for normal noise, or one that assumes no
shape for the noise.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from curverig_agents._native import MAX_T
from curverig_agents.leakage.thresholds import critical_t, nominal_freedom

ANY_SHAPE = math.inf
"""The `step` of values that may fall into clusters any distance apart, and so are never taken as normal."""

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Contrast(NamedTuple):
    """Two classes of two values or more, at each of some samples. The variances divide by n - 1."""

    first_count: int
    second_count: int
    difference: Floats
    first_variance: Floats
    second_variance: Floats

    def at(self, chosen: Flags) -> "Contrast":
        n, m, difference, first, second = self
        return Contrast(n, m, difference[chosen], first[chosen], second[chosen])

    def welch(self) -> Floats:
        """|t|."""
        variance = self.first_variance / self.first_count + self.second_variance / self.second_count
        return _ratio(self.difference, variance)

    def freedom(self) -> Floats:
        """Welch-Satterthwaite's degrees of freedom."""
        n, m, _, first, second = self
        total = first / n + second / m
        share = np.divide(first / n, total, out=np.full_like(total, m / (n + m)), where=total > 0)
        return np.asarray(1 / (share**2 / (n - 1) + (1 - share) ** 2 / (m - 1)))


class Judgement(NamedTuple):
    shown: Flags
    """Chance cannot explain the difference."""
    unsettled: Flags
    """It is not shown, though normal noise that both classes share would not explain it either."""


def judge(contrast: Contrast, alpha: float, step: float) -> Judgement:
    """`alpha` is each sample's false-alarm rate, and `step` the values' resolution: 0 if continuous."""
    n, m, difference, first, second = contrast
    t, least = contrast.welch(), critical_t(alpha, n + m - 2)
    shown = t > critical_t(alpha, nominal_freedom(n, m))
    # The degrees of freedom are never below the smaller class's own.
    near = shown & (t <= critical_t(alpha, min(n, m) - 1))
    shown[near] = 2 * special.stdtr(contrast.at(near).freedom(), -t[near]) < alpha

    pooled, scale = ((n - 1) * first + (m - 1) * second) / (n + m - 2), 1 / n + 1 / m
    # Values on two adjacent levels have tails no heavier than those of a normal variance of step^2 / 4.
    # Without any variance the levels may be as far apart as the classes are.
    by_student = (pooled > 0) & (_ratio(difference, np.maximum(pooled, step**2 / 4) * scale) > least)
    rest = shown & ~by_student
    shown[rest] = _two_level_evidence(contrast.at(rest)) > math.log(2 / alpha)
    return Judgement(shown, ~shown & (np.minimum(t, _ratio(difference, pooled * scale)) > least))


def _ratio(difference: Floats, variance: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(difference == 0, 0, np.minimum(np.abs(difference) / np.sqrt(variance), MAX_T))


def _two_level_evidence(contrast: Contrast) -> Floats:
    """Chernoff's exponent for dealing the traces into classes that differ so much. No difference may be 0.

    It reads each class as two levels, the same for both, in the shares that give its mean and variance:
    the reading that chance explains most easily. Two constant classes of n give 2n log 2.
    """
    n, m, difference, first, second = contrast
    first, second = first * (n - 1) / n / difference**2, second * (m - 1) / m / difference**2
    # In units of the difference, with the levels a gap apart and the upper one's shares p and q:
    # gap (p - q) = 1, first = gap^2 p (1 - p), and second = gap^2 q (1 - q).
    lean = first - second - 1
    gap = np.sqrt(4 * first + lean**2)
    p = np.clip(0.5 - lean / (2 * gap), 0, 1)
    q = np.clip(p - 1 / gap, 0, 1)
    both = (n * p + m * q) / (n + m)
    return n * _divergence(p, both) + m * _divergence(q, both)


def _divergence(share: Floats, expected: Floats) -> Floats:
    return np.asarray(special.rel_entr(share, expected) + special.rel_entr(1 - share, 1 - expected))
