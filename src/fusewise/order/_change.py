"""The least step that changes a monotone decision."""

from collections.abc import Callable

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints


def least_step(changes: Callable[[Ints, Floats], Bools], n_rows: int, limit: float) -> Floats:
    """For each row the least step that `changes(rows, steps)`, or inf if `limit` does not.

    Floats rise with their bits, so halving the leading 32 gives six digits at any magnitude.
    The result is rounded up: it does change the decision.
    """
    top = (np.float64(limit).view(np.int64) + 2**32 - 1) >> 32
    least = np.full(n_rows, np.inf)
    rows = np.flatnonzero(changes(np.arange(n_rows), _steps(np.full(n_rows, top))))
    low, high = np.zeros(len(rows), np.int64), np.full(len(rows), top)
    while (high - low > 1).any():
        middle = (low + high + 1) // 2
        changed = changes(rows, _steps(middle))
        low, high = np.where(changed, low, middle), np.where(changed, middle, high)
    least[rows] = _steps(high)
    return least


def _steps(bits: Ints) -> Floats:
    return (bits << 32).view(np.float64)
