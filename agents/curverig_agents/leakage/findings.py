"""What is kept of a window once its sums are dropped. Windows may be any length, and add up the same."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from curverig_agents.leakage.sums import FIXED, FIXED_A, FIXED_B, RANDOM, RANDOM_A, RANDOM_B, Moments
from curverig_agents.leakage.thresholds import CLASSIC_THRESHOLD
from curverig_common.jobs.tvla import Stretch, TCurve

_CURVE_POINTS = 8192
# t-values are made a piece at a time, so that they take little memory beside the sums.
_PIECE = 2**19

Floats = NDArray[np.float64]


class Peak(BaseModel):
    t: float = 0.0
    sample: int = 0

    def include(self, magnitudes: Floats, first_sample: int) -> None:
        at = int(magnitudes.argmax())
        if magnitudes[at] > self.t:
            self.t, self.sample = float(magnitudes[at]), first_sample + at


class Findings(BaseModel):
    """Sample numbers count from the start of the call. All but the curve leave out marked stretches."""

    start: int
    end: int
    threshold: float
    stretches: list[Stretch]
    curve: TCurve
    first_order: Peak
    second_order: Peak
    control: Peak | None = None
    leaking_samples: int = 0
    both_halves_samples: int = 0
    by_address: dict[int, tuple[float, int]] = {}
    """The largest |t| and the number of leaking samples of each instruction."""

    @classmethod
    def begin(cls, samples: range, threshold: float, stretches: list[Stretch]) -> Self:
        inside = [
            Stretch(label=each.label, start=max(each.start, samples.start), end=min(each.end, samples.stop))
            for each in stretches
        ]
        step = -(-len(samples) // _CURVE_POINTS)
        return cls(
            start=samples.start,
            end=samples.stop,
            threshold=threshold,
            stretches=[each for each in inside if each.start < each.end],
            curve=TCurve(start=samples.start, step=step, low=[], high=[]),
            first_order=Peak(sample=samples.start),
            second_order=Peak(sample=samples.start),
        )

    def add_window(
        self, moments: Moments, window: range, addresses: NDArray[np.uint32] | None = None
    ) -> None:
        """Windows come in order. `moments` and `addresses` begin at the window's first sample."""
        for piece in _pieces(len(window)):
            first = window.start + piece.start
            t = moments.t(FIXED, RANDOM, 1, piece)
            self._draw(t, first)
            for stretch in self.stretches:
                if (marked := t[_within(stretch, first)]).size:
                    stretch.max_t = max(stretch.max_t or 0.0, float(np.abs(marked).max()))
            magnitudes = _unmarked_magnitudes(t, first, self.stretches)
            self.first_order.include(magnitudes, first)
            leaking = np.flatnonzero(magnitudes > self.threshold)
            self.leaking_samples += leaking.size
            if addresses is not None:
                self._blame(addresses[piece.start + leaking], magnitudes[leaking])
            second = _unmarked_magnitudes(moments.t(FIXED, RANDOM, 2, piece), first, self.stretches)
            self.second_order.include(second, first)
            if moments.counts.min() >= 2:
                self._compare_halves(moments, piece, first)

    def _compare_halves(self, moments: Moments, piece: range, first: int) -> None:
        one, other = moments.t([FIXED_A], [RANDOM_A], 1, piece), moments.t([FIXED_B], [RANDOM_B], 1, piece)
        weaker = np.minimum(np.abs(one), np.abs(other)) * (one * other > 0)
        repeated = _unmarked_magnitudes(weaker, first, self.stretches) > CLASSIC_THRESHOLD
        self.both_halves_samples += int(np.count_nonzero(repeated))
        control = _unmarked_magnitudes(moments.t([RANDOM_A], [RANDOM_B], 1, piece), first, self.stretches)
        self.control = self.control or Peak(sample=self.start)
        self.control.include(control, first)

    def _draw(self, t: Floats, first: int) -> None:
        curve = self.curve
        into_run = (first - self.start) % curve.step
        edges = np.maximum(np.arange(-into_run, t.size, curve.step), 0)
        low, high = (extreme.reduceat(t, edges).round(2).tolist() for extreme in (np.minimum, np.maximum))
        if into_run:
            low[0], high[0] = min(low[0], curve.low.pop()), max(high[0], curve.high.pop())
        curve.low += low
        curve.high += high

    def _blame(self, addresses: NDArray[np.uint32], magnitudes: Floats) -> None:
        guilty, which, counts = np.unique(addresses, return_inverse=True, return_counts=True)
        peaks = np.zeros(guilty.size)
        np.maximum.at(peaks, which, magnitudes)
        for address, peak, count in zip(guilty.tolist(), peaks.tolist(), counts.tolist(), strict=True):
            known_peak, known_count = self.by_address.get(address, (0.0, 0))
            self.by_address[address] = (max(peak, known_peak), count + known_count)


def first_order_peak(moments: Moments, window: range, stretches: list[Stretch]) -> float:
    """The largest |t| of a window as its sums stand."""
    peaks = (
        _unmarked_magnitudes(moments.t(FIXED, RANDOM, 1, piece), window.start + piece.start, stretches).max()
        for piece in _pieces(len(window))
    )
    return float(max(peaks))


def _pieces(samples: int) -> Iterator[range]:
    return (range(start, min(start + _PIECE, samples)) for start in range(0, samples, _PIECE))


def _within(stretch: Stretch, first: int) -> slice:
    return slice(max(stretch.start - first, 0), max(stretch.end - first, 0))


def _unmarked_magnitudes(t: Floats, first: int, stretches: list[Stretch]) -> Floats:
    magnitudes = np.abs(t)
    for stretch in stretches:
        magnitudes[_within(stretch, first)] = 0
    return magnitudes
