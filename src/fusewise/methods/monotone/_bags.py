"""The free-form part of monotone fusion: isotonic fits on a widened order, averaged over bags.

Arrays are laid out as for the blend, with the rows last.
"""

from collections.abc import Sequence

import numpy as np

from fusewise.methods.monotone._blend import Blend
from fusewise.order._isotonic import Envelope, corner_rows, isotonic_values, merge_equal
from fusewise.order._ranks import column_ranks
from fusewise.order._rising import rising_shares
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._folds import Fold

Bag = list[Envelope]  # one for each scored class

LEAST_SHARE = 0.1
_SHARES = np.array([LEAST_SHARE, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
# In units of summed log loss: a large share, or a narrow order, has to earn its place.
_SHARE_PENALTY, _NARROW_PENALTY = 10.0, 1.0
LEAST_SUPPORT = 1e-6


def fit_bags(points: Floats, y: Ints, weight: Floats, bags: Sequence[Ints]) -> list[Bag]:
    """Fit each scored class against the rest, on each bag of rows."""
    codes = range(points.shape[1]) if points.shape[1] > 1 else [1]
    by_class = [
        _fit_class(columns.T, 1.0 * (y == code), weight, bags)
        for columns, code in zip(points.swapaxes(0, 1), codes, strict=True)
    ]
    return [list(bag) for bag in zip(*by_class, strict=True)]


def _fit_class(points: Floats, y: Floats, weight: Floats, bags: Sequence[Ints]) -> list[Envelope]:
    ranks = column_ranks(points)
    merged = [merge_equal(ranks[bag], y[bag], weight[bag]) for bag in bags]
    rows = np.concatenate([bag[part[0]] for bag, part in zip(bags, merged, strict=True)])
    _, means, totals = map(np.concatenate, zip(*merged, strict=True))
    bounds = np.cumsum([0, *(len(part[0]) for part in merged)])
    values = isotonic_values(ranks[rows], means, totals, bounds)
    envelopes = []
    for part in map(slice, bounds[:-1], bounds[1:]):
        corners = corner_rows(ranks[rows[part]], values[part])
        envelopes.append(Envelope(points[rows[part][corners]], values[part][corners]))
    return envelopes


def bag_proba(bags: Sequence[Bag], points: Floats, least: float, factors: Floats) -> Floats:
    """The mean of the bags' probabilities for the scored classes."""
    return _normalised(_summed(bags, points) / len(bags), least, factors)


def _summed(bags: Sequence[Bag], points: Floats) -> Floats:
    total = np.zeros(points.shape[1:])
    for code in range(len(total)):
        rows = np.ascontiguousarray(points[:, code].T)
        for bag in bags:
            total[code] += bag[code].predict(rows)
    return total


def _normalised(
    support: Floats, least: float = LEAST_SUPPORT, factors: Floats | float = 1.0
) -> Floats:
    return rising_shares((support + least) * factors) if len(support) > 1 else support


def mixed(smooth: Floats, isotonic: Floats, share: float) -> Floats:
    return np.minimum((1 - share) * smooth + share * isotonic, 1)


def choose_widening(
    blend: Blend,
    log_odds: Floats,
    y: Ints,
    weight: Floats,
    folds: Sequence[Fold],
    widenings: Sequence[float],
) -> tuple[float, float]:
    """The widening, and the isotonic fit's share of the result, with the least held-out loss."""
    times_held = np.bincount(np.concatenate([test for _, test in folds]), minlength=len(y))
    held = np.flatnonzero(times_held)

    def of_truth(proba: Floats) -> Floats:
        if len(proba) > 1:
            return proba[y[held], np.arange(len(held))]
        return np.where(y[held], proba[0], 1 - proba[0])

    smooth, trials = of_truth(blend.proba(log_odds[:, :, held])), []
    for widen in widenings:
        points, total = blend.widened(log_odds, widen), np.zeros(log_odds.shape[1:])
        bags = fit_bags(points, y, weight, [train for train, _ in folds])
        for bag, (_, test) in zip(bags, folds, strict=True):
            total[:, test] += _summed([bag], points[:, :, test])
        isotonic = of_truth(_normalised(total[:, held] / times_held[held]))
        for share in _SHARES:
            loss = -weight[held] @ np.log(np.maximum(mixed(smooth, isotonic, share), 1e-12))
            loss += _SHARE_PENALTY * (share - LEAST_SHARE) ** 2 + _NARROW_PENALTY * (1 - widen)
            trials.append((loss, float(widen), float(share)))
    return min(trials)[1:]
