"""From one score a row to the probabilities of ordered grades, and to cut points for a metric."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from fusewise.core._newton import Penalty, Problem, in_parts
from fusewise.core._softmax import shared_slopes
from fusewise.methods.amounts._model import AmountModel
from fusewise.methods.grades._model import GradeModel, GradePool, blended
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._numerics import logistic

_BINS = 400
_KNOT_SHARES = [0, 0.02, 0.15, 0.38, 0.62, 0.85, 0.98, 1]
_SMOOTH = 1.0  # the precision of a prior on changes of slope, in log odds a standard deviation
_LABEL_SHARE = 0.25  # as for thresholds, a row counts mostly as its probabilities
_BLEND_SOFTENING, _SOURCE_SOFTENING = 1e-6, 1e-2
_POOL_SCALE = 0.3  # of the prior on the pool's departures from the blend
_POOL_CELLS = 5_000_000  # in memory at once


def fit_grades(
    blend: AmountModel, inputs: Floats, y: Floats, weight: Floats, worth: Floats
) -> GradeModel:
    """Without its cuts. `y` holds the `worth` of each row's grade."""
    score = blended(blend, inputs, worth)[:, 0]
    seen, codes = np.unique(np.searchsorted(worth, y), return_inverse=True)
    centres, table = _binned(score, weight, np.eye(len(seen))[codes])
    knots = np.unique(np.quantile(score, _KNOT_SHARES))
    heights, steps = _cumulative_logit(centres, table, knots, score.std() or 1.0)
    return GradeModel(worth, blend, seen, knots, heights, steps, steps)


def with_pool(model: GradeModel, scores: Floats, y: Floats, weight: Floats) -> GradeModel:
    """One score cannot say how sure a source is, or that it is torn between distant grades."""
    n_sources, n_grades = scores.shape[1:]
    centre = np.eye(1, 1 + n_sources + n_grades)[0]
    softenings = np.append(_BLEND_SOFTENING, np.full(n_sources, _SOURCE_SOFTENING))
    pool = GradePool(centre[:-n_grades], centre[-n_grades:], softenings)

    def part(rows: Ints) -> Problem:
        features = pool.features(model.proba(scores[rows]), scores[rows])
        return shared_slopes(features, np.searchsorted(model.worth, y[rows]), weight[rows])

    problem = in_parts(part, np.arange(len(y)), max(_POOL_CELLS // scores[0].size, 1))
    found = problem.solve(centre, Penalty(np.full(len(centre), _POOL_SCALE**-2), centre))[0]
    return replace(model, pool=replace(pool, slopes=found[:-n_grades], offsets=found[-n_grades:]))


def with_cuts(
    model: GradeModel, inputs: Floats, y: Floats, weight: Floats, metric: str
) -> GradeModel:
    worth, foretold = model.worth[model.seen], model.proba(inputs)[:, model.seen]
    counted = _LABEL_SHARE * (y[:, None] == worth) + (1 - _LABEL_SHARE) * foretold
    centres, table = _binned(model.predict(inputs)[:, 0], weight, counted)
    # A grade that no bin takes at either end is cut off beyond every score.
    between = np.concatenate([[-1e300], (centres[1:] + centres[:-1]) / 2, [1e300]])
    return replace(model, cuts=between[best_cuts(table, worth, metric)])


def _binned(score: Floats, weight: Floats, grades: Floats) -> tuple[Floats, Floats]:
    """For bins of equally many rows: the mean score, and the sum of each column of `grades`."""
    edges = np.unique(np.quantile(score, np.linspace(0, 1, _BINS + 1)[1:], method="lower"))
    bins = np.searchsorted(edges, score)
    table: Floats = np.column_stack([np.bincount(bins, weight * column) for column in grades.T])
    return np.bincount(bins, weight * score) / np.bincount(bins, weight), table


def best_cuts(table: Floats, worth: Floats, metric: str) -> Ints:
    """For a table of ordered bins × true grades: the first bin of each grade but the lowest."""
    apart = np.abs(worth - worth[:, None])
    if metric != "qwk":
        return _cheapest_cuts(table @ (apart if metric == "mae" else apart > 0))
    # Kappa is 1 less a ratio of two costs, whose least Dinkelbach's method finds in a few steps.
    real = table @ apart**2
    by_chance = np.outer(table.sum(axis=1), real.sum(axis=0) / table.sum())
    ratio, rows = 0.0, np.arange(len(table))
    for _ in range(10):
        cuts = _cheapest_cuts(real - ratio * by_chance)
        decided = np.searchsorted(cuts, rows, side="right")
        if len(table) == 1:  # every choice has a kappa of 0, and this one errs least
            break
        ratio = real[rows, decided].sum() / (by_chance[rows, decided].sum() or 1)
    return cuts


def _cheapest_cuts(costs: Floats) -> Ints:
    """Dynamic programming over bins × decided grades, where no later bin gets a lower grade."""
    sums = np.vstack([np.zeros(costs.shape[1]), np.cumsum(costs, axis=0)]).T
    best, entries = sums[0], []
    for total in sums[1:]:
        entries.append(best - total)
        best = np.minimum.accumulate(entries[-1]) + total
    cuts = [len(costs)]
    for entry in reversed(entries):
        cuts.append(int(entry[: cuts[-1] + 1].argmin()))
    return np.array(cuts[:0:-1], dtype=np.intp)


def _cumulative_logit(
    score: Floats, table: Floats, knots: Floats, unit: float
) -> tuple[Floats, Floats]:
    """P(grade ≤ g) = logistic(step g − height), the height rising with the score between knots."""
    spans, count = np.diff(knots) / unit, len(knots) - 1
    if table.shape[1] < 2:
        return np.zeros(len(knots)), np.empty(0)
    ramps = np.clip((score[:, None] - knots[:-1]) / unit, 0, spans)
    centre = table.sum(axis=1) @ ramps / table.sum()

    def loss(at: Floats) -> tuple[float, Floats]:
        below = logistic(np.cumsum(at[count:]) - ((ramps - centre) @ at[:count])[:, None])
        proba = np.diff(below, prepend=0, append=1) + 1e-12
        slope = np.diff(table / proba) * below * (1 - below)
        bends = np.diff(at[:count])
        gradient = np.append(
            -slope.sum(axis=1) @ (ramps - centre)
            - _SMOOTH * np.diff(bends, prepend=0, append=0)[:count],
            np.cumsum(slope.sum(axis=0)[::-1])[::-1],
        )
        value = _SMOOTH * bends @ bends / 2 - np.vdot(table, np.log(proba))
        return value / table.sum(), gradient / table.sum()

    shares = np.cumsum(table.sum(axis=0))[:-1] / table.sum()
    start = np.append(np.ones(count), np.diff(np.log(shares / (1 - shares)), prepend=0))
    bounds = [(0, 30)] * count + [(None, None)] + [(1e-6, None)] * (len(shares) - 1)
    at = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.append(0, np.cumsum(at[:count] * spans)) - centre @ at[:count], np.cumsum(at[count:])
