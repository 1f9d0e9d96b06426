"""Counts of dominating rows, and the bound on the error that Vorontsov (2004) draws from them."""

from numbers import Integral, Real

import numpy as np
from scipy.stats import hypergeom

from fusewise.order._ranks import column_ranks
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress
from fusewise.runtime._threads import row_runs

_BITS, _ROWS = 2048, 2048  # rows compared at once, chosen to stay in the processor's cache


def count_dominating(ranks: Ints, others: Ints) -> Ints:
    """For each row, the number of `others` that are at least as high in every column."""
    counts = np.zeros(len(ranks), np.int64)
    with progress("Comparing rows", len(others)) as advance:
        for run in row_runs(len(others), _BITS):
            tables = list(map(_at_least, others[run].T, ranks.T))
            for part in row_runs(len(ranks), _ROWS):
                sets = (bits.take(places[part], axis=0) for bits, places in tables)
                common = next(sets)
                for other in sets:
                    common &= other
                counts[part] += np.bitwise_count(common).sum(axis=1, dtype=np.int64)
            advance(len(others[run]))
    return counts


def count_defect_pairs(ranks: Ints, positive: Bools) -> int:
    """The pairs of a positive row and a negative one that is at least as high in every column."""
    return int(count_dominating(ranks[positive], ranks[~positive]).sum())


def _at_least(members: Ints, ranks: Ints) -> tuple[Ints, Ints]:
    """Bit sets of the members from each place in their order on, and each rank's place."""
    order = np.argsort(members)
    bits = np.zeros((len(members) + 1, _BITS // 64), np.uint64)
    bits[np.arange(len(members)), order // 64] = np.uint64(1) << (order % 64).astype(np.uint64)
    lower = np.cumsum(np.bincount(members + 1, minlength=ranks.max(initial=0) + 1))
    return np.bitwise_or.accumulate(bits[::-1])[::-1].copy(), lower[ranks]


def error_bound(points: Floats, positive: Bools, n_errors: int, train_size: float) -> float:
    """Bound the test error, averaged over all ways to take `train_size` rows for training.

    An error on a row is an error on its whole wedge, of which training can hold `n_errors` at most.
    """
    n_rows = len(points)
    is_share = isinstance(train_size, Real) and 0 < train_size < 1
    n_train = int(train_size * n_rows + 1e-9) if is_share else train_size
    if not isinstance(n_train, Integral) or not 0 < n_train < n_rows:
        raise InputError(
            f"train_size is {train_size!r}. Give a share between 0 and 1 or a whole number that "
            f"leaves some of the {n_rows:,} rows for training and some for testing."
        )
    ranks = column_ranks(points)
    sides = ranks[~positive], ranks.max(axis=0) - ranks[positive]
    wedges = np.concatenate([count_dominating(side, side) - 1 for side in sides])
    sizes, counts = np.unique(wedges, return_counts=True)
    chances = hypergeom.cdf(n_errors, n_rows - 1, sizes, n_train)
    return float((chances * counts).sum() / n_rows)
