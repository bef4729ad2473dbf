"""Whether two classes differ in how long their traces are. A delay that both share is no difference."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from curverig_agents.leakage.significance import ANY_SHAPE, Contrast, Floats, judge

Lengths = Mapping[int, int]
"""How many traces have each length."""


class Timing(NamedTuple):
    leak: str | None = None
    doubt: str | None = None
    """Why a leak is neither shown nor ruled out."""


def compare_lengths(fixed: Lengths, random: Lengths, alpha: float, span: str) -> Timing:
    """Each class has two traces or more. `span` gives the shortest and the longest, in words."""
    lengths = sorted({*fixed, *random})
    if len(lengths) == 1:
        return Timing()
    counts = [np.array([each.get(length, 0) for length in lengths], float) for each in (fixed, random)]
    scores = _scores(np.array(lengths, float), counts[0] + counts[1])
    (n, first_mean, first), (m, second_mean, second) = (_summary(scores, each) for each in counts)
    contrast = Contrast(n, m, first_mean - second_mean, first, second)
    shown, unsettled = judge(contrast, alpha / len(scores), ANY_SHAPE)
    if shown.any():
        return Timing(leak=f"{span}, and the classes' lengths differ")
    if unsettled.any() or 1 in (len(fixed), len(random)):
        return Timing(doubt=f"{span}, and there are too few traces to tell if that depends on the class")
    return Timing()


def _scores(lengths: Floats, counts: Floats) -> Floats:
    """A row for each way to differ. They are blind to the classes, and so keep a test of them fair.

    They are the mean and the spread; the same by rank, which no outlier drowns; and being the usual length.
    """
    ranks = np.cumsum(counts) - counts / 2 - counts.sum() / 2
    offsets = lengths - lengths[np.abs(ranks).argmin()]
    return np.stack([offsets, np.abs(offsets), ranks, np.abs(ranks), lengths == lengths[counts.argmax()]])


def _summary(scores: Floats, counts: Floats) -> tuple[int, Floats, Floats]:
    total = int(counts.sum())
    means = scores @ counts / total
    return total, means, (scores - means[:, None]) ** 2 @ counts / (total - 1)
