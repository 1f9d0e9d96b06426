"""C4.5's compiled scores for every feature at a node."""

import math

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._compile import kernel

_ROUNDING = 1e-9


@kernel
def score_tests(
    columns: Floats,
    n_categories: Ints,
    at: Ints,
    y: Ints,
    weight: Floats,
    n_classes: int,
    min_cases: float,
) -> Floats:
    """Each feature's gain and split information in bits, and the values beside its best cut.

    `columns` is features × all rows, and `n_categories` is -1 for a numeric feature. `y` and
    `weight` belong to the rows `at`. A feature that allows no test has gain 0.
    """
    scores = np.zeros((len(columns), 4))
    values, codes, weights = np.empty(len(at)), np.empty_like(y), np.empty_like(weight)
    total = weight.sum()
    for feature in range(len(columns)):
        n = 0
        for row in range(len(at)):
            value = columns[feature, at[row]]
            if not np.isnan(value):
                values[n], codes[n], weights[n] = value, y[row], weight[row]
                n += 1
        if n_categories[feature] < 0:
            score = _numeric_test(values[:n], codes[:n], weights[:n], n_classes, total, min_cases)
        else:
            table = np.zeros((n_categories[feature], n_classes))
            for row in range(n):
                table[int(values[row]), codes[row]] += weights[row]
            score = _nominal_test(table, total, min_cases)
        for part in range(4):
            scores[feature, part] = score[part]
    return scores


@kernel
def _bits(n: float) -> float:
    return n * math.log2(n) if n > 0 else 0.0


@kernel
def _information(counts: Floats) -> float:
    """The entropy of the counts times their sum."""
    total, bits = 0.0, 0.0
    for count in counts:
        total += count
        bits += _bits(count)
    return _bits(total) - bits


@kernel
def _nominal_test(
    table: Floats, total: float, min_cases: float
) -> tuple[float, float, float, float]:
    gain, split_info = _information(table.sum(axis=0)), _bits(total) - _bits(total - table.sum())
    large_branches = 0
    for branch in table:
        gain -= _information(branch)
        split_info -= _bits(branch.sum())
        large_branches += branch.sum() >= min_cases - _ROUNDING
    return gain / total if large_branches >= 2 else 0.0, split_info / total, 0.0, 0.0


@kernel
def _numeric_test(
    values: Floats, y: Ints, weight: Floats, n_classes: int, total: float, min_cases: float
) -> tuple[float, float, float, float]:
    left, right = np.zeros(n_classes), np.zeros(n_classes)
    for row in range(len(values)):
        right[y[row]] += weight[row]
    known, undivided = right.sum(), _information(right)
    least_side = max(min_cases, min(25.0, 0.1 * known / n_classes)) - _ROUNDING
    order = np.argsort(values)
    least, low, high, best_left = np.inf, 0.0, 0.0, 0.0
    n_left, tries = 0.0, 0
    for position in range(len(order) - 1):
        row, following = order[position], order[position + 1]
        left[y[row]] += weight[row]
        right[y[row]] -= weight[row]
        n_left += weight[row]
        if values[row] < values[following] and min(n_left, known - n_left) >= least_side:
            tries += 1
            information = _information(left) + _information(right)
            if information < least - _ROUNDING:
                least, low, high, best_left = information, values[row], values[following], n_left
    if not tries:
        return 0.0, 0.0, 0.0, 0.0
    # Naming one cut among many costs bits; one in a wide gap needs fewer.
    cost = math.log2(min(float(tries), (values[order[-1]] - values[order[0]]) / (high - low)))
    split_info = _bits(total) - _bits(best_left) - _bits(known - best_left) - _bits(total - known)
    return (undivided - least - cost) / total, split_info / total, low, high
