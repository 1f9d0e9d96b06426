"""The statistics behind a binary split: ANOVA, scores for categories, and QUEST's cut."""

import math

import numpy as np

from fusewise.learners.trees._significance import f_log_p
from fusewise.learners.trees._tree import NO_BRANCH, Encoded, Rows, Split
from fusewise.runtime._arrays import Bools, Floats, Ints

# On values scaled to [0, 1], a variance below this is rounding error.
_NO_VARIANCE = 1e-24
_JUST_BESIDE = 1e-9


def anova_log_p(X: Floats, y: Ints, weight: Floats, *, of_spread: bool = False) -> Floats:
    """Test each column for equal class means, or by Levene's test for equal spreads."""
    known = ~np.isnan(X)
    low, high = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
    X = np.where(known, (X - low) / np.where(high > low, high - low, 1), 0)
    members = (y == np.arange(y.max() + 1)[:, None]) * weight
    sizes = members @ known

    def class_means(X: Floats) -> Floats:
        return members @ X / np.where(sizes > 0, sizes, 1)

    if of_spread:
        X = np.abs(X - class_means(X)[y]) * known
    means, total = class_means(X), sizes.sum(axis=0)
    overall = weight @ X / np.where(total > 0, total, 1)
    between = (sizes * (means - overall) ** 2).sum(axis=0)
    within = weight @ ((X - means[y]) * known) ** 2
    classes = np.count_nonzero(sizes, axis=0)
    return np.array(list(map(_f_test, between, within, classes, total)), dtype=np.float64)


def _f_test(between: float, within: float, classes: int, n: float) -> float:
    if classes < 2 or between <= _NO_VARIANCE * n:
        return 0.0
    if within <= _NO_VARIANCE * n:
        return -math.inf
    if n <= classes:
        return 0.0
    return f_log_p(between / (classes - 1) / (within / (n - classes)), classes - 1.0, n - classes)


def category_scores(table: Floats) -> Floats:
    """The largest discriminant coordinate of a categories × classes table; NaN for an empty row.

    For one-hot rows it is the first axis of the table's correspondence analysis, which needs
    no categories × categories matrix.
    """
    present = table.any(axis=1)
    scores = np.full(len(table), np.nan)
    if present.any():
        shares = table[present][:, table.any(axis=0)] / table.sum()
        rows, columns = shares.sum(axis=1), shares.sum(axis=0)
        expected = np.outer(rows, columns)
        axis = np.linalg.svd((shares - expected) / np.sqrt(expected), full_matrices=False)[2][0]
        axis = axis * np.sign(axis[np.abs(axis).round(9).argmax()])  # LAPACK's sign is arbitrary
        # Rounding keeps categories with equal class shares together.
        scores[present] = ((shares / rows[:, None] - columns) @ (axis / np.sqrt(columns))).round(12)
    return scores


def as_numbers(data: Encoded, feature: int, rows: Rows) -> tuple[Floats, Rows, Floats | None]:
    """A feature's known values as numbers, their rows, and for a nominal one the scores used."""
    values, known = data.known(feature, rows)
    if (categories := data.features[feature].categories) is None:
        return values, known, None
    codes = values.astype(np.intp)
    scores = category_scores(data.crosstab(codes, len(categories) + 1, known))
    return scores[codes], known, scores


def binary_split(feature: int, cut: float, scores: Floats | None) -> Split:
    """The test for a cut through the values that `as_numbers` gave."""
    if scores is None:
        return Split(feature, 2, cuts=np.array([cut]))
    return Split(feature, 2, groups=np.where(np.isnan(scores), NO_BRANCH, scores > cut))


def quadratic_cut(values: Floats, y: Ints, weight: Floats) -> float:
    """Where the normal densities of two groups of classes meet, each weighted by its size."""
    low, extent = values.min(), np.ptp(values)
    x = (values - low) / (extent or 1.0)
    upper = _superclass(x, np.unique(y, return_inverse=True)[1], weight)
    (var_a, mean_a, n_a), (var_b, mean_b, n_b) = sorted(
        _moments(x[side], weight[side]) for side in (~upper, upper)
    )
    middle = (mean_a + mean_b) / 2
    if min(n_a, n_b) <= 1 or var_b <= _NO_VARIANCE:
        cut = middle
    elif var_a <= _NO_VARIANCE:
        cut = mean_a + math.copysign(_JUST_BESIDE, mean_b - mean_a)
    else:
        cut = mean_a + _crossing(mean_b - mean_a, var_a, var_b, math.log(n_a / n_b))
    return float(low + extent * (cut if 0 <= cut < 1 else middle))


def _moments(x: Floats, weight: Floats) -> tuple[float, float, float]:
    n, mean = weight.sum(), np.average(x, weights=weight)
    return weight @ (x - mean) ** 2 / (n - 1) if n > 1 else 0.0, float(mean), n


def _crossing(gap: float, var_a: float, var_b: float, log_odds: float) -> float:
    """The crossing nearest to A's mean, measured from it; NaN if the densities never cross."""
    a, b = var_a - var_b, -2 * gap * var_a
    c = gap**2 * var_a + var_a * var_b * (2 * log_odds + math.log(var_b / var_a))
    discriminant = b * b - 4 * a * c
    if discriminant < 0:
        return math.nan
    if b == 0:
        return math.sqrt(discriminant) / abs(2 * a) if a else 0.0
    # This form of the smaller root also holds for equal variances, where a is 0.
    return -2 * c / (b + math.copysign(math.sqrt(discriminant), b))


def _superclass(x: Floats, y: Ints, weight: Floats) -> Bools:
    """Which rows belong to the upper of two groups of classes, found by 2-means on their means."""
    sizes = np.bincount(y, weight)
    means = np.bincount(y, weight * x) / sizes
    if np.ptp(means) ** 2 <= _NO_VARIANCE:
        return y == sizes.argmax()
    upper = means > (means.min() + means.max()) / 2
    for _ in means:  # the border moves one way only, so it settles within this many steps
        upper = means > (means[~upper].mean() + means[upper].mean()) / 2
    return upper[y]
