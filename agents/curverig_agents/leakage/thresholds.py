"""How large a |t| counts as a leak, and how small a leak could have been missed."""

import math

from scipy import special

CLASSIC_THRESHOLD = 4.5
_POWER = 0.95


def sample_alpha(alpha: float, samples: int) -> float:
    """Each sample's false-alarm rate, for `alpha` over all of them (Ding et al., ePrint 2017/287)."""
    return -math.expm1(math.log1p(-alpha) / samples)


def critical_t(alpha: float, freedom: float) -> float:
    """The |t| that Student's distribution passes with probability `alpha`."""
    return float(-special.stdtrit(freedom, alpha / 2))


def threshold(alpha: float, samples: int, traces: int) -> float:
    """The |t| that pure noise in two equal classes passes, anywhere in `samples`, `alpha` of the time."""
    return critical_t(sample_alpha(alpha, samples), traces - 2)


def nominal_freedom(first: int, second: int) -> float:
    """Welch-Satterthwaite's degrees of freedom at equal variances: n - 2 for classes of one size."""
    return (first + second) ** 2 / (second**2 / (first - 1) + first**2 / (second - 1))


def detectable_effect(threshold: float, fixed: int, random: int) -> float:
    """The difference of means, in sigmas, that passes the threshold about 9 times in 10.

    It allows for the larger of two errors: that of the means, or in few traces that of the variances.
    """
    freedom = nominal_freedom(fixed, random)
    overestimate = math.sqrt(special.chdtri(freedom, 1 - _POWER) / freedom)
    needed = max(threshold + float(special.ndtri(_POWER)), threshold * overestimate)
    return needed * math.sqrt(1 / fixed + 1 / random)
