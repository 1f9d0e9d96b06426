"""The outer folds of a comparison: stratified, grouped, in time order or given."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from fusewise.evaluation._times import moments_of
from fusewise.methods._sample import Sample
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._printable import counted
from fusewise.scoring._folds import Fold, folds_of, stratified_folds
from fusewise.scoring._weights import codes_of

_PERIODS = 20
_MOST_GIVEN_FOLDS = 100


@dataclass(frozen=True)
class Splits:
    """`clusterings` number the rows that may err together, which the intervals allow for."""

    folds: list[Fold]
    description: str
    clusterings: list[Ints]
    warnings: list[str] = field(default_factory=list)


def outer_splits(sample: Sample, cv: Any, folds: Any, times: Any, random_state: Any) -> Splits:
    """Folds of the sample's rows. `cv`, `folds` and `times` refer to the rows as given."""
    is_count = isinstance(cv, Real | str) or cv is None
    if (folds is not None) + (times is not None) + (not is_count) > 1:
        raise InputError(
            "The rows can be split by a column of folds, by times or by a splitter in cv, but "
            "not by two of them. Give one."
        )
    clusterings = [] if sample.groups is None else [sample.groups]
    if times is not None:
        moments = moments_of(times, sample.given_rows)[sample.position]
        pairs, kind = _in_time_order(moments, cv), "in time order"
        clusterings.append(_periods(moments, _PERIODS))
    elif folds is not None:
        pairs, kind = _from_column(sample, folds), "as given"
    elif not is_count:
        pairs, kind = _from_splitter(sample, cv), "as given"
    else:
        ids = None if sample.given_ids is None else sample.ids
        pairs = stratified_folds(
            sample.y, cv, groups=sample.groups, ids=ids, random_state=random_state
        )
        kind = "stratified by class" if sample.groups is None else "that keep groups whole"
    usable = _with_two_classes(sample.y, pairs)
    warnings = []
    if len(usable) < len(pairs):
        warnings.append(
            f"{len(pairs) - len(usable)} of {len(pairs)} folds had one class only to train on, "
            "and went untested."
        )
    if kind == "as given" and _parts_a_group(sample.groups, usable):
        warnings.append(
            "The given folds put rows of one group in both training and test, which flatters "
            "flexible methods. Give folds that keep groups whole, or only the groups."
        )
    return Splits(usable, f"{counted(len(usable), 'fold')} {kind}", clusterings, warnings)


def _in_time_order(moments: Ints, n_folds: Any) -> list[Fold]:
    """Cut time into one period more than there are folds; each is tested on all before it."""
    if not isinstance(n_folds, int | np.integer) or n_folds < 2:
        raise InputError(f"cv is {n_folds!r}. Give a whole number of folds, at least 2.")
    period = _periods(moments, int(n_folds) + 1)
    if period.max() == 0:
        raise InputError("Every row has the same time, so none comes later. Leave the times out.")
    return [
        (np.flatnonzero(period < later), np.flatnonzero(period == later))
        for later in range(1, period.max() + 1)
    ]


def _periods(moments: Ints, most: int) -> Ints:
    """Spans of about equally many rows, which never part rows of the same time."""
    sizes = np.bincount(moments)
    middles = np.cumsum(sizes) - sizes / 2
    return np.unique((middles * most // len(moments))[moments], return_inverse=True)[1]


def _from_column(sample: Sample, folds: Any) -> list[Fold]:
    numbers = codes_of("folds", folds, sample.given_rows)[sample.position]
    count = len(np.unique(numbers))
    if not 2 <= count <= _MOST_GIVEN_FOLDS:
        raise InputError(
            f"The column of folds has {counted(count, 'distinct value')}. Give 2 to "
            f"{_MOST_GIVEN_FOLDS}; values that only mark rows which belong together are groups."
        )
    return folds_of(numbers)


def _from_splitter(sample: Sample, cv: Any) -> list[Fold]:
    if hasattr(cv, "split") and len(sample) < sample.given_rows:
        raise InputError(
            "A splitter in cv cannot be used with weights of zero. Leave those rows out, or give "
            "each row's fold in folds."
        )
    try:
        pairs = sample.folds(cv, None)
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"cv cannot split the rows: {str(error).rstrip('.')}. Give a number of folds, a "
            "scikit-learn splitter or pairs of training and test rows."
        ) from error
    tested = [test for _, test in pairs]
    if not pairs or np.bincount(np.concatenate(tested)).max() > 1:
        raise InputError(
            "cv must test some rows, and none twice. Give folds whose test rows do not overlap, "
            "such as those of KFold."
        )
    if any(np.isin(test, train).any() for train, test in pairs):
        raise InputError("cv tests rows that it also trains on. Keep the two apart in each fold.")
    return pairs


def _with_two_classes(y: Ints, folds: list[Fold]) -> list[Fold]:
    usable = [(train, test) for train, test in folds if np.ptp(y[train]) > 0]
    if not usable or np.ptp(np.concatenate([y[test] for _, test in usable])) == 0:
        raise InputError(
            "The rows cannot be split so that two classes are both trained on and tested. Give "
            "at least two rows of each class, and let them lie in different groups, folds or times."
        )
    return usable


def _parts_a_group(groups: Ints | None, folds: list[Fold]) -> bool:
    return groups is not None and any(
        np.isin(groups[test], groups[train]).any() for train, test in folds
    )
