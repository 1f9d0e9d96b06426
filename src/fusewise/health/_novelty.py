"""Rows on which the sources back no class together, as happens on a class that none has seen."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped

_SIZES = (1, 2, 3, 5, 8)  # beyond these, one source more or less changes little
_ROWS_A_SIZE = 1000
_KNOTS = 101


@dataclass(frozen=True, eq=False)
class Novelty:
    """A row's oddness is -ln Σ_c g_c^power, where g_c is the geometric mean score of class c.

    Fewer sources conflict less, so a row is held against training rows with as many sources.
    """

    sizes: Annotated[Ints, Shaped("sizes", 1)]  # numbers of sources present, rising
    quantiles: Annotated[Floats, Shaped("sizes percentiles")]  # of oddness
    floor: Annotated[float, Shaped("", 1e-12, 1)] = 1e-3  # so that no zero is a veto
    power: Annotated[float, Shaped("", 0, 20)] = 3.0

    def __post_init__(self) -> None:
        steps = np.diff(self.quantiles)
        if not steps.size or (steps < 0).any() or (np.diff(self.sizes) <= 0).any():
            raise ValueError("the quantiles of novelty do not rise")

    @classmethod
    def fit(cls, scores: Floats, known: Bools) -> "Novelty":
        present = ~np.isnan(scores[:, :, 0])
        count = present.sum(axis=1)
        most = max(int(np.quantile(count, 0.75)), 1)
        sizes = [size for size in _SIZES if size < most]
        # A fixed design, so it takes no seed from the caller.
        draws = np.random.default_rng(0).random(present[:_ROWS_A_SIZE].shape)
        turn = (draws - present[:_ROWS_A_SIZE]).argsort(axis=1).argsort(axis=1)
        logs = _logs(scores, known, cls.floor)
        oddness = []
        for size in sizes:
            rows = np.flatnonzero(count[:_ROWS_A_SIZE] >= size)
            total = np.einsum("nk,nkc->nc", (turn[rows] < size).astype(float), logs[rows])
            oddness.append(_oddness(total, np.full(len(rows), size), cls.power))
        whole = _oddness(_summed(logs), count, cls.power)
        oddness.append(whole[count >= min(most, count.max())])
        places = np.linspace(0, 1, _KNOTS)
        table = [np.sort(each)[(places * (len(each) - 1)).round().astype(int)] for each in oddness]
        return cls(np.array([*sizes, most]), np.array(table))

    def of(self, scores: Floats, known: Bools) -> Floats:
        """The share of training rows that were less odd; 0 where every source is absent."""
        count = np.count_nonzero(~np.isnan(scores[:, :, 0]), axis=1)
        oddness = _oddness(_summed(_logs(scores, known, self.floor)), count, self.power)
        nearest = np.searchsorted(np.sqrt(self.sizes[1:] * self.sizes[:-1]), count)
        share = np.zeros(len(scores))
        for place, knots in enumerate(self.quantiles):
            rows = np.flatnonzero((nearest == place) & (oddness > knots[0]) & (count > 0))
            capped = np.minimum(oddness[rows], knots[-1])
            above = np.maximum(np.searchsorted(knots, capped), 1)
            short = (knots[above] - capped) / np.maximum(knots[above] - knots[above - 1], 1e-300)
            share[rows] = np.where(capped < oddness[rows], 1, (above - short) / (len(knots) - 1))
        return share


def _logs(scores: Floats, known: Bools, floor: float) -> Floats:
    if not known.all():  # a source does not speak against a class that it does not know
        scores = np.where(known, scores, scores.max(axis=2, keepdims=True))
    logs = np.log(np.clip(scores, 0, 1) + floor)
    logs[np.isnan(logs)] = 0
    return logs


def _summed(logs: Floats) -> Floats:
    return sum(logs.swapaxes(0, 1), np.zeros(logs.shape[::2]))


def _oddness(total: Floats, count: Ints, power: float) -> Floats:
    return -np.log(sum(np.exp(total.T * (power / np.maximum(count, 1)))))
