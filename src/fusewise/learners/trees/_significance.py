"""Compiled tests of significance, and CHAID's merging, which runs thousands of them.

Every p-value is a logarithm: on large tables the p-values themselves are all 0.
"""

import math

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._compile import kernel


@kernel
def chi2_log_p(statistic: float, freedom: int) -> float:
    """The upper tail of χ², which for whole degrees of freedom is a finite sum."""
    if statistic <= 0 or freedom < 1:
        return 0.0
    x = statistic / 2
    if freedom % 2 == 0:
        total = -np.inf
    elif x < 600:
        total = math.log(math.erfc(math.sqrt(x)))
    else:  # erfc would underflow; this is its asymptotic series
        total = -x - math.log(math.pi * x) / 2 + math.log1p((0.75 / x - 0.5) / x)
    for step in range(freedom // 2):
        power = step + freedom % 2 / 2
        total = np.logaddexp(total, power * math.log(x) - x - math.lgamma(power + 1))
    return min(total, 0.0)


@kernel
def f_log_p(statistic: float, between: float, within: float) -> float:
    """The upper tail of F with the given degrees of freedom."""
    if statistic <= 0:
        return 0.0
    a, b = within / 2, between / 2
    x = within / (within + between * statistic)
    if x < (a + 1) / (a + b + 2):
        return _log_incomplete_beta(a, b, x)
    return math.log1p(-math.exp(_log_incomplete_beta(b, a, 1 - x)))


@kernel
def _log_incomplete_beta(a: float, b: float, x: float) -> float:
    """By Lentz's continued fraction, which converges quickly below the mean."""
    if x <= 0:
        return -np.inf
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for m in range(1, 100_000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = 1 + term / c, 1 / (1 + term * d)
            fraction *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return a * math.log(x) + b * math.log1p(-x) - log_beta + math.log(fraction / a)


@kernel
def pearson_log_p(table: Floats) -> float:
    """Pearson's test of independence, on the rows and columns that are not empty."""
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    total, statistic = rows.sum(), 0.0
    for i in range(len(rows)):
        for j in range(len(columns)):
            expected = rows[i] * columns[j] / total
            if expected > 0:
                statistic += (table[i, j] - expected) ** 2 / expected
    freedom = (np.count_nonzero(rows) - 1) * (np.count_nonzero(columns) - 1)
    return chi2_log_p(statistic, int(freedom))


@kernel
def _pair_log_p(table: Floats, first: int, second: int) -> float:
    """`pearson_log_p` of two rows, without copying them."""
    n_first, n_second = table[first].sum(), table[second].sum()
    statistic, columns = 0.0, 0
    for j in range(table.shape[1]):
        both = table[first, j] + table[second, j]
        if both > 0:
            statistic += (table[first, j] * n_second - table[second, j] * n_first) ** 2 / both
            columns += 1
    return chi2_log_p(statistic / (n_first * n_second), columns - 1)


@kernel
def merge_categories(table: Floats, ordered: bool, log_alpha: float, min_size: float) -> Ints:
    """Merge the rows of a categories × classes table that do not differ, then the small ones.

    No row may be empty. Returns each category's group, numbered in order of first appearance.
    """
    table, size = table.copy(), len(table)
    group, live = np.arange(size), list(range(size))
    log_p = np.full((size, size), np.nan)  # filled when first needed
    while len(live) > 1:
        first, second, best = _most_alike(table, live, log_p, ordered, -1)
        if len(live) == 2 or best <= log_alpha:
            smallest = live[0]
            for index in live:
                if table[index].sum() < table[smallest].sum():
                    smallest = index
            if table[smallest].sum() >= min_size:
                break
            first, second, _ = _most_alike(table, live, log_p, ordered, smallest)
        for j in range(table.shape[1]):
            table[first, j] += table[second, j]
        live.remove(second)
        for index in range(size):
            log_p[first, index] = log_p[index, first] = np.nan
            if group[index] == second:
                group[index] = first
    for index in range(size):
        group[index] = live.index(group[index])
    return group


@kernel
def _most_alike(
    table: Floats, live: list[int], log_p: Floats, ordered: bool, including: int
) -> tuple[int, int, float]:
    """The allowed pair with the largest p-value; with `including` >= 0, among that group's."""
    first, second, best = -1, -1, -np.inf
    for i in range(len(live) - 1):
        for j in range(i + 1, i + 2 if ordered else len(live)):
            a, b = live[i], live[j]
            if including >= 0 and including != a and including != b:
                continue
            if np.isnan(log_p[a, b]):
                log_p[a, b] = _pair_log_p(table, a, b)
            if first < 0 or log_p[a, b] > best:
                first, second, best = a, b, log_p[a, b]
    return first, second, best
