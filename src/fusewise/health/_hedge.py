"""Fuse while it is unsure which sources have failed."""

from collections.abc import Callable

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints

_NOTABLE = 0.02  # a smaller chance of a fault changes nothing
_MOST_DOUBTED = 2


def hedged(fuse: Callable[[Ints, Bools], Floats], chances: Floats, n_classes: int) -> Floats:
    """The mean of `fuse(rows, left_out)` over who is left out, by rows × sources of chances."""
    n_rows, every = len(chances), np.arange(len(chances))
    unsure = np.where((chances >= _NOTABLE) & (chances < 1), chances, 0)
    patterns, weights = (chances == 1)[None], np.ones((1, n_rows))
    for source in np.argsort(-unsure, axis=1, kind="stable").T[:_MOST_DOUBTED]:
        chance, more = unsure[every, source], patterns.copy()
        more[:, every, source] = True
        patterns = np.concatenate([patterns, more])
        weights = np.concatenate([weights * (1 - chance), weights * chance])
    options, rows = np.nonzero(weights)
    chosen = patterns[options, rows]
    keys = np.packbits(chosen, axis=1)
    _, first, which = np.unique(
        keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True
    )
    terms = np.zeros((len(weights), n_rows, n_classes))
    for number, left_out in enumerate(chosen[first]):
        option, row = options[which == number], rows[which == number]
        terms[option, row] = weights[option, row, None] * fuse(row, left_out)
    return sum(terms[1:], terms[0])
