"""How many key bits the steps of one trace give away: trained on known scalars, and tested on others.

Nothing tells us which bits a step handles, so the training traces also choose among the usual layouts.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from curverig_agents.leakage.discriminant import (
    Discriminant,
    Labels,
    Matrix,
    correlations,
    one_hot,
    standardised,
)
from curverig_agents.leakage.steps import WIDEST_WINDOW

_SEARCH_PRODUCTS = 2e10
_PAIRED_SAMPLES = 192
_PAIRS = 32


class Example(NamedTuple):
    """One trace."""

    steps: Matrix
    """A row of samples for each step."""
    scalars: Mapping[str, int]
    """The scalar in each form that the loop might process, by the form's name."""


class Score(NamedTuple):
    share: float
    interval: tuple[float, float]
    bits: int
    labels: str


@dataclass(frozen=True)
class Layout:
    form: str
    width: int
    offset: int
    """The lowest bit of the step at the scalar's low end."""
    downwards: bool
    kind: Literal["plain", "merged"]
    """Merged is the XOR of neighbouring bits in a ladder, and the Booth digit in a window."""

    def labels(self, examples: Sequence[Example]) -> Labels:
        return np.array([label for example in examples for label in self._labels_of(example)], np.int64)

    def _labels_of(self, example: Example) -> list[int]:
        margin = 8 * WIDEST_WINDOW
        scalar, labels = example.scalars[self.form] << margin, []
        for step in range(len(example.steps)):
            with_bit_below = scalar >> (margin + self.offset + step * self.width - 1)
            carry = with_bit_below & 1 if self.kind == "merged" else 0
            labels.append(((with_bit_below >> 1) + carry) % 2**self.width)
        return labels[::-1] if self.downwards else labels

    def __str__(self) -> str:
        if self.width == 1:
            return f"{'XORs of neighbouring bits' if self.kind == 'merged' else 'bits'} of {self.form}"
        return f"{self.width}-bit {'Booth ' * (self.kind == 'merged')}digits of {self.form}"


def layouts(examples: Sequence[Example], bits: int) -> list[Layout]:
    """Those that would take about as many steps as the traces have."""
    steps = float(np.median([len(example.steps) for example in examples]))
    return [
        Layout(form, width, offset, downwards, kind)
        for width in range(1, WIDEST_WINDOW + 1)
        if abs(bits / width - steps) <= 3 + steps / 12
        for form, downwards in itertools.product(examples[0].scalars, (True, False))
        for offset in range(-width - 2, max(bits - int(steps) * width, 0) + 2 * width + 2)
        for kind in ("plain", "merged")
    ]


def score(training: Sequence[Example], testing: Sequence[Example], choices: Sequence[Layout]) -> Score:
    """From single samples, weighed together."""
    known = _rows(training)
    indicators = [one_hot(layout.labels(training))[:, 1:] for layout in choices]
    columns = sum(each.shape[1] for each in indicators)
    searched = known[:, loudest(known, int(_SEARCH_PRODUCTS / len(known) / max(columns, 1)))]
    explained = correlations(searched, np.hstack(indicators)) ** 2
    ends = np.cumsum([each.shape[1] for each in indicators])
    merits = [_merit(rows.sum(axis=0) - len(rows) / len(known)) for rows in np.split(explained, ends[:-1])]
    layout = choices[int(np.argmax(merits))]
    guesses = Discriminant(known, layout.labels(training)).classify(_rows(testing))
    return _scored(guesses, testing, layout)


def score_pairs(training: Sequence[Example], testing: Sequence[Example], choices: Sequence[Layout]) -> Score:
    """Also from products of two samples, which undo a ladder's split of each swap into two shares."""
    known, unknown = _rows(training), _rows(testing)
    # A swap's mask is all zeros or all ones, so its samples vary the most.
    loud = loudest(known, _PAIRED_SAMPLES)
    centre, scaled = known[:, loud].mean(axis=0), standardised(known[:, loud])

    def pair_strength(layout: Layout) -> Matrix:
        return np.asarray(
            np.triu(np.abs((scaled * standardised(layout.labels(training)[:, None])).T @ scaled), 1)
        )

    alone = np.abs(correlations(known, np.stack([each.labels(training) for each in choices], axis=1)))
    merits = [
        _merit(np.append(pair_strength(each) / len(known), row))
        for each, row in zip(choices, alone, strict=True)
    ]
    layout = choices[int(np.argmax(merits))]
    telling = np.argsort(alone[int(np.argmax(merits))])[-_PAIRS:]
    first, second = np.unravel_index(np.argsort(pair_strength(layout), axis=None)[-_PAIRS:], (len(loud),) * 2)

    def features(rows: Matrix) -> Matrix:
        centred = rows[:, loud] - centre
        return np.hstack([rows[:, telling], centred[:, first] * centred[:, second]])

    return _scored(
        Discriminant(features(known), layout.labels(training)).classify(features(unknown)), testing, layout
    )


def loudest(rows: Matrix, count: int) -> Labels:
    """The columns that vary the most, in order."""
    pieces = range(0, rows.shape[1], 4096)
    variances = np.concatenate([rows[:, at : at + 4096].var(axis=0, dtype=np.float32) for at in pieces])
    return np.sort(np.argsort(-variances, kind="stable")[:count])


def _rows(examples: Sequence[Example]) -> Matrix:
    return np.vstack([example.steps for example in examples])


def _merit(strengths: Matrix) -> float:
    return float(np.sort(strengths)[-_PAIRS:].sum())


def _scored(guesses: Labels, testing: Sequence[Example], layout: Layout) -> Score:
    # The steps at either end may handle bits that every scalar shares, such as a clamped or leading one.
    inner = np.concatenate(
        [np.pad(np.ones(len(each.steps[3:-3]), bool), 3)[: len(each.steps)] for each in testing]
    )
    errors = (guesses ^ layout.labels(testing))[inner]
    bits = errors.size * layout.width
    share = 1 - sum(int(error).bit_count() for error in errors) / bits
    # A digit's bits fail together, so the interval counts steps: Clopper and Pearson's, at 95%.
    right, wrong = share * errors.size, (1 - share) * errors.size
    low = float(special.betaincinv(right, wrong + 1, 0.025)) if right else 0.0
    high = float(special.betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0
    return Score(share, (low, high), bits, str(layout))
