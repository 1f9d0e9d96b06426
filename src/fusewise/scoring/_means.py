"""Systems' means from a random sample of gold, sharpened by what judges say of every row.

This is the regression estimator of survey sampling, also known as prediction-powered inference.
However wrong the judges are, they only cost the sharpening. The gold lies in [0, 1].
"""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._numerics import wilson

FEWEST_GOLD = 10  # for a system to get an interval
_PENALTY = 3
_LEAST_MISS = 1 / 8  # a squared error, for gold that has not varied


@dataclass(frozen=True, eq=False)
class Means:
    """By system: the estimate, its gold's mean and variance, and its numbers of gold and rows.

    `covariance` is that of the estimates. `floor` is the part of it that comes from judging only
    so many items, which more gold leaves as it is.
    """

    estimate: Floats
    seen: Floats
    spread: Floats
    n_gold: Floats
    n_rows: Floats
    covariance: Floats
    floor: Floats

    @property
    def size(self) -> Floats:
        """The number of yes-or-no labels that would be as precise."""
        pairs = self.n_gold * (self.n_gold - 1)
        most = self.n_gold * self.seen * (1 - self.seen) + self._unseen
        return self.n_gold * most / np.maximum(pairs * self._variance, 1e-12 * most)

    @property
    def _unseen(self) -> Floats:
        """Squared error for misses that a small sample may not have met.

        That is half a miss near an end of the scale, and wherever the judges have hardly missed.
        """
        met = self.n_gold * (self.n_gold - 1) * np.diag(self.covariance - self.floor)
        half_a_miss = np.maximum(2 * self.spread, _LEAST_MISS)
        return np.maximum((1 - 2 * self.seen) ** 2 / 2, half_a_miss - met)

    @property
    def _variance(self) -> Floats:
        return np.diag(self.covariance) + self._unseen / (self.n_gold * (self.n_gold - 1))

    def interval(self, confidence: float) -> tuple[Floats, Floats]:
        return interval(self.estimate, self.size, self.n_gold, confidence)

    def lower_reach(self, confidence: float) -> Floats:
        """How far below its estimate each row's mean minus each column's may lie (Newcombe).

        The upper reach is the transpose.
        """
        low, high = self.interval(confidence)
        down, up = (self.estimate - low)[:, None], high - self.estimate
        deviation = np.sqrt(np.maximum(self._variance, 1e-300))
        correlation = np.clip(self.covariance / deviation / deviation[:, None], -1, 1)
        return np.sqrt(np.maximum(down**2 + up**2 - 2 * correlation * down * up, 0))

    def beats(self, confidence: float) -> Bools:
        """Whether each row is clearly above each column, allowing for all pairs (Bonferroni)."""
        n_pairs = max(len(self.estimate) * (len(self.estimate) - 1) // 2, 1)
        reach = self.lower_reach(1 - (1 - confidence) / n_pairs)
        return self.estimate[:, None] - self.estimate > reach + 1e-12

    def with_more_gold(self, factor: float) -> Self:
        """As they would be with so many times the gold, as far as there are rows for it."""
        n_gold = np.minimum(self.n_gold * factor, self.n_rows)
        shrink = np.sqrt(self.n_gold / n_gold)
        covariance = self.floor + (self.covariance - self.floor) * shrink * shrink[:, None]
        return replace(self, n_gold=n_gold, covariance=covariance)


def check_confidence(level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"confidence_level is {level!r}. Give a share between 0 and 1.")


def interval(
    estimate: Floats, size: Floats, n_gold: Floats | int, confidence: float
) -> tuple[Floats, Floats]:
    """Wilson's, with Student's quantile."""
    level = (1 + confidence) / 2
    widening = stdtrit(np.subtract(n_gold, 1), level) / ndtri(level)
    return wilson(estimate, size / widening**2, confidence)


def estimate_means(features: Floats, gold: Floats, system: Ints, item: Ints) -> Means:
    """`features` is rows × any number of columns, made without the gold; `gold` is mostly NaN.

    Rows with the same `item` may vary together. Every system needs two gold labels or more.
    """
    known = np.flatnonzero(~np.isnan(gold))
    group, y = system[known], gold[known]
    n_rows, n_gold = np.bincount(system).astype(float), np.bincount(group).astype(float)
    seen = np.bincount(group, y) / n_gold

    # One ridge for all systems, on what varies within each.
    a, b = centred(features[known], group), y - seen[group]
    inverse = np.linalg.inv(a.T @ a + _PENALTY * np.eye(a.shape[1]))
    slopes = inverse @ (a.T @ b)
    fitted = a @ slopes
    leverage = np.einsum("ij,ij->i", a @ inverse, a) * (n_gold / (n_gold - 1))[group]

    # Each system trusts it as far as its own gold bears it out.
    squares = np.maximum(np.bincount(group, fitted**2), 1e-12)
    trust = np.clip(np.bincount(group, fitted * b) / squares, 0, 1)
    guess = centred(trust[system] * (features @ slopes), system)
    estimate = np.clip(seen - np.bincount(group, guess[known]) / n_gold, 0, 1)

    # Each residual is as if its row had been left out of the ridge.
    misses = (b - trust[group] * fitted) / np.maximum(1 - trust[group] * leverage, 0.1)
    misses = centred(misses, group) / np.sqrt(n_gold * (n_gold - 1))[group]
    shape = item.max() + 1, len(n_rows)
    of_judges = sparse.csr_array((guess / n_rows[system], (item, system)), shape)
    of_gold = sparse.csr_array((misses, (item[known], group)), shape)
    floor, cross = (of_judges.T @ of_judges).toarray(), (of_gold.T @ of_judges).toarray()
    covariance = floor + cross + cross.T + (of_gold.T @ of_gold).toarray()
    spread = np.bincount(group, b**2) / n_gold
    return Means(estimate, seen, spread, n_gold, n_rows, covariance, floor)


def centred(values: Floats, group: Ints) -> Floats:
    """Each row less the mean of its group."""
    if values.ndim == 1:
        return values - (np.bincount(group, values) / np.maximum(np.bincount(group), 1))[group]
    columns = [centred(column, group) for column in values.T]
    return np.column_stack(columns) if columns else values


def labels_to_settle(means: Means, confidence: float) -> Floats:
    """For each pair, the further gold labels of both that would make the row beat the column.

    That is if the difference stayed as it is; NaN where even labelling every row would not do.
    """
    needed = np.where(means.beats(confidence), 0, np.nan)
    most = (means.n_rows / means.n_gold).max(initial=1)
    for factor in np.geomspace(1, most, 2 + int(np.log(most) / np.log(1.15)))[1:]:
        later = means.with_more_gold(factor)
        more = np.ceil(later.n_gold - means.n_gold)
        needed = np.where(np.isnan(needed) & later.beats(confidence), more + more[:, None], needed)
    return needed
