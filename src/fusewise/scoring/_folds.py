"""Folds that spread each class evenly, keep groups whole, and can ignore the order of rows."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError
from fusewise.scoring._weights import codes_of

Fold = tuple[Ints, Ints]


def stratified_folds(
    y: Ints, n_folds: int, *, groups: Any = None, ids: Any = None, random_state: Any = 0
) -> list[Fold]:
    """Training and test rows of each fold; fewer folds if there are fewer rows or groups.

    With `groups` or `ids`, a row's fold does not depend on the order of the rows.
    """
    if not isinstance(n_folds, Integral) or n_folds < 2:
        raise InputError(f"cv is {n_folds!r}. Give a whole number of folds, at least 2.")
    if groups is not None:
        unit = codes_of("groups", groups, len(y))
    else:
        unit = np.arange(len(y)) if ids is None else _text_ranks(ids)
    sizes = np.bincount(unit)
    if len(sizes) < 2:
        what = "row" if groups is None else "group"
        raise InputError(f"There is one {what} only, so nothing can be held out. Give more.")
    # A group counts as its rarest class, which is the one that most needs spreading.
    rarity = np.argsort(np.argsort(np.bincount(y), kind="stable"))
    stratum = np.full(len(sizes), len(rarity))
    np.minimum.at(stratum, unit, rarity[y])
    shuffled = check_random_state(random_state).permutation(len(sizes))
    dealt = shuffled[np.lexsort((-sizes[shuffled], stratum[shuffled]))]
    fold = np.empty(len(sizes), np.intp)
    fold[dealt] = np.arange(len(sizes)) % n_folds
    return folds_of(fold[unit])


def folds_of(numbers: Ints) -> list[Fold]:
    """Hold out the rows of each distinct number in turn."""
    return [
        (np.flatnonzero(numbers != number), np.flatnonzero(numbers == number))
        for number in np.unique(numbers)
    ]


def regrouped(folds: list[Fold], units: Ints) -> list[Fold] | None:
    """With each unit in the fold of one of its rows; None unless every row is held out in turn."""
    number = np.full(len(units), -1)
    for place, (train, test) in enumerate(folds):
        number[test] = place if len(train) + len(test) == len(units) else -1
    if number.min() < 0 or sum(len(test) for _, test in folds) != len(units):
        return None
    _, unit, size = np.unique(units, return_inverse=True, return_counts=True)
    chosen = np.cumsum(size) - 1 - np.arange(len(size)) % size
    return folds_of(number[np.lexsort([number, unit])][chosen][unit])


def _text_ranks(ids: Any) -> Ints:
    ranks = np.empty(len(ids), np.intp)
    ranks[np.argsort(np.asarray(ids).astype(str), kind="stable")] = np.arange(len(ids))
    return ranks
