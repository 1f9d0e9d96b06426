"""The outer folds of a comparison: stratified, grouped, in time order or given."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from fusewise.core._sample import Sample
from fusewise.data._times import HOW_TO_WRITE, parse_times
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._printable import counted
from fusewise.scoring._folds import Fold, folds_of, regrouped, stratified_folds
from fusewise.scoring._weights import check_column, codes_of

Kind = Literal["classes", "groups", "times", "given"]

_PERIODS = 20
_PLENTY, _PLENTY_OF_A_CLASS = 100_000, 2_000
_MOST_GIVEN_FOLDS = 100


@dataclass(frozen=True)
class Splits:
    """`clusterings` number the rows that may err together, which the intervals allow for."""

    folds: list[Fold]
    kind: Kind
    clusterings: list[Ints]
    untested: int  # folds left out, since they had one class to train on
    parts_groups: bool  # as they were given; the groups have been made whole since


def outer_splits(sample: Sample, cv: Any, folds: Any, times: Any, random_state: Any) -> Splits:
    """Folds of the sample's rows. `cv`, `folds` and `times` refer to the rows as given."""
    is_count = isinstance(cv, Real | str) or cv is None
    if (folds is not None) + (times is not None) + (not is_count) > 1:
        raise InputError(
            "The rows can be split by a column of folds, by times or by a splitter in cv, but "
            "not by two of them. Give one."
        )
    clusterings = [each for each in (sample.units, sample.copies) if each is not None]
    kind: Kind = "given"
    if times is not None:
        moments = moments_of(times, sample.given_rows)[sample.position]
        pairs, kind = _in_time_order(moments, 5 if cv is None else cv), "times"
        clusterings.append(_periods(moments, _PERIODS))
    elif folds is not None:
        pairs = _from_column(sample, folds)
    elif not is_count:
        pairs = _from_splitter(sample, cv)
    else:
        ids = None if sample.given_ids is None else sample.ids
        pairs = stratified_folds(
            sample.strata,
            _enough_folds(sample) if cv is None else cv,
            groups=sample.units,
            ids=ids,
            random_state=random_state,
        )
        kind = "classes" if sample.groups is None else "groups"
    parts_groups = kind == "given" and _parts_a_group(sample.groups, pairs)
    pairs = sample.with_copies_together(
        _with_whole_groups(sample, pairs) if parts_groups else pairs
    )
    usable = _with_two_classes(sample.strata, pairs)
    return Splits(usable, kind, clusterings, len(pairs) - len(usable), parts_groups)


def _enough_folds(sample: Sample) -> int:
    """Where half of the rows teach a method as much as all would, more folds only take longer."""
    y = sample.strata if sample.units is None else sample.strata[np.unique(sample.units, True)[1]]
    counts = np.bincount(y)
    return 2 if len(y) >= _PLENTY and counts[counts > 0].min() >= _PLENTY_OF_A_CLASS else 5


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
        pairs = sample.given_folds(cv)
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


def _with_whole_groups(sample: Sample, folds: list[Fold]) -> list[Fold]:
    """A group in both training and test would flatter flexible methods."""
    assert sample.units is not None
    moved = regrouped(folds, sample.units)
    if moved is None or len(moved) < 2:
        raise InputError(
            "The given folds put rows of one group in both training and test. Give folds that keep "
            "groups whole, only the groups, or times for rows in time order."
        )
    return moved


def _parts_a_group(groups: Ints | None, folds: list[Fold]) -> bool:
    return groups is not None and any(
        np.isin(groups[test], groups[train]).any() for train, test in folds
    )


def moments_of(times: Any, n_rows: int) -> Ints:
    """Number the distinct times from 0, earliest first. Text holds numbers or dates."""
    column = check_column("times", times, n_rows)
    if column.dtype.kind in "OUST":
        texts, column = np.unique(np.array(column.tolist(), dtype=str), return_inverse=True)
        column = _parsed([text.strip() for text in texts.tolist()])[column]
    return np.unique(column, return_inverse=True)[1]


def _parsed(texts: list[str]) -> np.ndarray:
    for number in (np.int64, np.float64):  # integers first: floats would round nanoseconds
        try:
            return np.array(texts, dtype=number)
        except (ValueError, OverflowError):
            continue
    moments = parse_times(texts)
    if np.isnat(moments).any():
        wrong = texts[np.isnat(moments).argmax()]
        raise InputError(f"Cannot put the time {quoted([wrong])} in order. {HOW_TO_WRITE}")
    return moments
