"""Compiled combination rules for simple masses: mass on single classes and on the whole frame.

Every rule takes the output of `discount_rows`, in which the first `counts[row]` sources of a row
are those present, and fills `out`, rows × (classes + 1), with ignorance last.
"""

import math

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._compile import kernel

# What the conjunctive kernels do with the conflict.
LEAVE_OUT, NORMALISE, IGNORE = 0, 1, 2

SUM_TOLERANCE = 0.01  # probabilities are often saved with few decimals
_ROUNDING = 1e-12
# Factors never exceed 1, so while the total is above this, whatever underflowed was negligible.
_UNDERFLOW = 1e-200


@kernel
def discount_rows(proba: Floats, reliability: Floats, masses: Floats, counts: Ints) -> int:
    """Discount the sources present; return the flat index of a bad (row, source), or -1."""
    n_rows, n_sources, n_classes = proba.shape
    for row in range(n_rows):
        count = 0
        for source in range(n_sources):
            total, n_missing, n_negative = 0.0, 0, 0
            for c in range(n_classes):
                p = proba[row, source, c]
                total += p
                n_missing += p != p
                n_negative += p < 0
            if n_missing == n_classes:
                continue
            if n_negative or not abs(total - 1) <= SUM_TOLERANCE:
                return row * n_sources + source
            r = reliability[row if len(reliability) > 1 else 0, source]
            scale = r / total
            for c in range(n_classes):
                masses[row, count, c] = scale * proba[row, source, c]
            masses[row, count, n_classes] = 1 - r
            count += 1
        counts[row] = count
    return -1


@kernel
def conjoin_two_classes(proba: Floats, reliability: Floats, conflict: int, out: Floats) -> int:
    """Check, discount and conjoin in one pass.

    Rows that need more care are counted and left NaN.
    """
    doubt, all_doubt, n_left = np.empty(len(reliability)), 1.0, 0
    for source in range(len(reliability)):
        doubt[source] = 1 - reliability[source]
        all_doubt *= doubt[source]
    for row in range(len(proba)):
        first, second, drift, lowest = 1.0, 1.0, 0.0, 0.0
        for source in range(len(reliability)):
            p, q = proba[row, source, 0], proba[row, source, 1]
            drift += abs(p + q - 1)
            lowest = min(lowest, p * q)
            first *= reliability[source] * p + doubt[source]
            second *= reliability[source] * q + doubt[source]
        first, second, neither = first - all_doubt, second - all_doubt, all_doubt
        total = first + second + neither
        if not (drift < _ROUNDING and lowest == 0 and total > _UNDERFLOW):
            first = second = neither = np.nan
            n_left += 1
        elif conflict == NORMALISE:
            first, second, neither = first / total, second / total, neither / total
        elif conflict == IGNORE:
            neither += max(1 - total, 0.0)
        out[row, 0], out[row, 1], out[row, 2] = first, second, neither
    return n_left


@kernel
def conjoin(masses: Floats, counts: Ints, out: Floats, conflict: int) -> None:
    """The conjunctive rule, Dempster's or Yager's. Normalising total conflict gives NaN."""
    last = masses.shape[2] - 1
    for row in range(len(masses)):
        for c in range(last):
            out[row, c] = 0.0
        neither = 1.0
        for source in range(counts[row]):
            u = masses[row, source, last]
            for c in range(last):
                s = masses[row, source, c]
                out[row, c] = out[row, c] * (s + u) + neither * s
            neither *= u
        out[row, last] = neither
        total = 0.0
        for c in range(last + 1):
            total += out[row, c]
        if conflict == IGNORE:
            out[row, last] += max(1 - total, 0.0)
        elif conflict == NORMALISE and total > _UNDERFLOW:
            for c in range(last + 1):
                out[row, c] /= total
        elif conflict == NORMALISE:
            for c in range(last + 1):
                out[row, c] = 0.0
                for source in range(counts[row]):
                    s = masses[row, source, c] if c < last else 0.0
                    out[row, c] += math.log(s + masses[row, source, last])
            _from_log_commonalities(out[row])


@kernel
def _from_log_commonalities(values: Floats) -> None:
    """Turn the log commonalities of the classes and of the frame into normalised masses."""
    last = len(values) - 1
    top = -np.inf
    for c in range(last):
        top = max(top, values[c])
    total = math.exp(values[last] - top)
    for c in range(last):
        if values[c] > -np.inf:
            values[c] = math.exp(values[c] - top) * abs(math.expm1(values[last] - values[c]))
        else:
            values[c] = 0.0
        total += values[c]
    values[last] = math.exp(values[last] - top)
    for c in range(last + 1):
        values[c] /= total


@kernel
def cautious(masses: Floats, counts: Ints, out: Floats) -> None:
    """The normalised cautious rule: each class keeps the strongest evidence for it."""
    last = masses.shape[2] - 1
    for row in range(len(masses)):
        total = 1.0
        for c in range(last):
            odds = 0.0
            for source in range(counts[row]):
                odds = max(odds, masses[row, source, c] / masses[row, source, last])
            out[row, c] = odds
            total += odds
        out[row, last] = 1.0
        for c in range(last + 1):
            out[row, c] /= total


@kernel
def conjoin_mean(masses: Floats, counts: Ints, out: Floats, by_support: bool) -> None:
    """Murphy's rule, or Deng's, whose mean favours the sources that lie close to the others."""
    last = masses.shape[2] - 1
    support = np.empty(masses.shape[1])
    for row in range(len(masses)):
        count, total = counts[row], 0.0
        for source in range(count):
            support[source] = 0.0
            for other in range(source if by_support else 0):
                squared = 0.0
                for c in range(last + 1):
                    step = masses[row, source, c] - masses[row, other, c]
                    squared += step * step * (1.0 if c < last else 1 - 2 / last)
                similarity = max(1 - math.sqrt(squared / 2), 0.0)
                support[source] += similarity
                support[other] += similarity
                total += 2 * similarity
        for c in range(last + 1):
            out[row, c] = 0.0
            for source in range(count):
                weight = support[source] / total if total > 0 else 1 / count
                out[row, c] += weight * masses[row, source, c]
        for c in range(last + 1):
            commonality = out[row, c] + (out[row, last] if c < last else 0.0)
            out[row, c] = count * math.log(commonality) if count else 0.0
        _from_log_commonalities(out[row])


@kernel
def unite(masses: Floats, counts: Ints, out: Floats, plausibility: Floats, always: bool) -> None:
    """The disjunctive rule, or Dubois and Prade's, which unites only the sets that conflict.

    The result is not simple: the last column gathers every set of several classes.
    """
    last = masses.shape[2] - 1
    for row in range(len(masses)):
        committed, rescued = 0.0, 0.0
        for c in range(last):
            agreed, unanimous, excluded, neither = 0.0, 1.0, 1.0, 1.0
            for source in range(counts[row]):
                s, u = masses[row, source, c], masses[row, source, last]
                agreed = agreed * (s + u) + neither * s
                neither *= u
                unanimous *= s
                excluded *= max(1 - s - u, 0.0)
            if counts[row] == 0:
                unanimous = excluded = 0.0
            out[row, c] = unanimous if always else agreed
            committed += out[row, c]
            rescued += out[row, c] - unanimous
            plausibility[row, c] = 1 - excluded + out[row, c] - unanimous
        out[row, last] = max(1 - committed, 0.0)
        for c in range(last):
            plausibility[row, c] = min(max(plausibility[row, c] - rescued, out[row, c]), 1.0)
