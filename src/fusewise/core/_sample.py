"""`Sample`: the checked training rows that a combiner learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from fusewise.core._copies import find_copies, joined
from fusewise.core._near_copies import find_near_copies
from fusewise.data._context import ContextColumn
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._threads import cached_runs
from fusewise.scoring._folds import Fold, folds_of, stratified_folds


@dataclass(frozen=True)
class Sample:
    """Rows in an order set by their contents, so that no fit depends on the order given.

    Rows of zero weight are left out. A class may have no row.
    """

    scores: Floats  # rows × sources × classes; NaN where a source is absent
    y: Ints  # class codes; all 0 where no labels were given
    given_weight: Floats
    groups: Ints | None
    position: Ints  # each row's place in the input
    known: Bools  # sources × classes
    positive: int  # the code of the positive class, for two classes
    given_ids: Labels | None  # indexed by `position`
    given_rows: int
    context: Floats  # rows × columns, as `ContextColumn.coded` gives them
    context_columns: tuple[ContextColumn, ...]
    labelled: bool = True
    copies: Ints | None = None  # a number that copies of one row share; None without copies
    blocks: Ints | None = None  # of coarse sources, as in `data._coarse`
    may_meet_absence: bool = True  # False if the fit will be asked only about complete rows

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_sources(self) -> int:
        return self.scores.shape[1]

    @property
    def n_classes(self) -> int:
        return self.scores.shape[2]

    @property
    def truth(self) -> Any:
        """What answers are judged against."""
        return self.y

    @property
    def scored_classes(self) -> Ints:
        """All the classes, or of two the positive one, which says as much."""
        return np.array([self.positive]) if self.n_classes == 2 else np.arange(self.n_classes)

    @property
    def ids(self) -> Labels:
        """What the user calls each row: its id, or else its position from 0."""
        return self.position if self.given_ids is None else self.given_ids[self.position]

    @cached_property
    def weight(self) -> Floats:
        """Weights with a mean of 1, so that their unit does not change any penalty."""
        return self.given_weight / self.given_weight.mean()

    @cached_property
    def prior(self) -> Floats:
        if not self.labelled:
            return np.full(self.n_classes, 1 / self.n_classes)
        return np.bincount(self.y, self.weight, self.n_classes) / self.weight.sum()

    @cached_property
    def units(self) -> Ints | None:
        """What counts as one observation: a group, or a row with its copies. None for each row."""
        if self.copies is None or np.ptp(self.copies) == 0:
            return self.groups
        return self.copies if self.groups is None else joined(self.groups, self.copies)

    def take(self, rows: Any) -> "Sample":
        rows = rows if isinstance(rows, slice) else np.arange(len(self))[rows]
        return replace(
            self,
            scores=self.scores[rows] if isinstance(rows, slice) else self.scores.take(rows, 0),
            y=self.y[rows],
            given_weight=self.given_weight[rows],
            groups=None if self.groups is None else self.groups[rows],
            position=self.position[rows],
            context=self.context[rows],
            copies=None if self.copies is None else self.copies[rows],
        )

    def without_copies(self) -> "Sample":
        return self if self.copies is None else self.take(np.unique(self.copies, True)[1])

    def thinned(self, most: int) -> "Sample":
        """About `most` rows for a search. Rare classes keep more, and weights make up for it."""
        if len(self) <= most:
            return self
        counts = np.bincount(self.y)
        quota = np.minimum(
            counts, np.maximum(counts * most // len(self), most // (4 * len(counts)))
        )
        quota = np.maximum(quota, counts > 0)
        # The order is that of a hash, so the first rows of a class are a random draw.
        rows = np.concatenate([np.flatnonzero(self.y == c)[:n] for c, n in enumerate(quota)])
        part = self.take(np.sort(rows))
        return replace(part, given_weight=part.given_weight * counts[part.y] / quota[part.y])

    def folds(self, cv: Any, random_state: Any) -> list[Fold]:
        """Folds from a number, a splitter or pairs of rows of the input. Copies stay together."""
        if cv is None or isinstance(cv, Integral | float | str):
            n_folds: Any = 5 if cv is None else cv
            return stratified_folds(self.y, n_folds, groups=self.units, random_state=random_state)
        return self.with_copies_together(self.given_folds(cv))

    def with_copies_together(self, folds: list[Fold]) -> list[Fold]:
        """Copies move to the fold of one of them. Where rows cannot move, they go untested."""
        if self.copies is None:
            return folds
        number = np.full(len(self), -1)
        for place, (train, test) in enumerate(folds):
            number[test] = place if len(train) + len(test) == len(self) else -1
        if number.min() >= 0 and sum(len(test) for _, test in folds) == len(self):
            _, unit, size = np.unique(self.copies, return_inverse=True, return_counts=True)
            chosen = np.cumsum(size) - 1 - np.arange(len(size)) % size
            folds = folds_of(number[np.lexsort([number, unit])][chosen][unit])
        else:
            folds = [(a, b[~np.isin(self.copies[b], self.copies[a])]) for a, b in folds]
        return [(train, test) for train, test in folds if len(train) and len(test)]

    def given_folds(self, cv: Any) -> list[Fold]:
        as_given = np.argsort(self.position)
        if isinstance(cv, PredefinedSplit):  # it counts the rows of the input, whatever it is given
            cv = list(cv.split())
        if hasattr(cv, "split"):
            given = self.take(as_given)
            splits = cv.split(given.scores[:, :, 0], given.y, given.groups)
            return [(np.sort(as_given[train]), np.sort(as_given[test])) for train, test in splits]
        inside = [
            [
                np.flatnonzero(np.isin(self.position, np.arange(self.given_rows)[rows]))
                for rows in pair
            ]
            for pair in check_cv(cv).split()
        ]
        return [(train, test) for train, test in inside if len(train) and len(test)]


def make_sample(
    scores: Floats,
    labels: Ints | None,
    weight: Floats,
    groups: Ints | None,
    known: Bools,
    positive: int,
    ids: Labels | None = None,
    context: Floats | None = None,
    context_columns: tuple[ContextColumn, ...] = (),
    seeks_near_copies: bool = True,
) -> Sample:
    context = np.empty((len(scores), 0)) if context is None else context
    y = np.zeros(len(scores), np.intp) if labels is None else labels
    # The first hash is blind to the order of the sources, so that order cannot move a fold.
    blind, seeing = row_hashes(scores, y)
    keys = [seeing, weight, blind] if groups is None else [groups, seeing, weight, blind]
    order = np.argsort(blind)
    if repeats := (np.diff(blind[order]) == 0).any():
        order = np.lexsort([*context.T, *keys])
        # Copies of a row would lie together; spread them, or a thinned sample takes all or none.
        first = np.searchsorted(blind[order], blind[order])
        copy = (np.arange(len(y)) - first).astype(np.uint64)
        order = order[np.argsort(_mixed(blind[order] + copy), kind="stable")]
    order = order[weight[order] > 0]
    whole = Sample(
        scores,
        y,
        weight,
        groups,
        np.arange(len(y)),
        known,
        positive,
        ids,
        len(y),
        context,
        context_columns,
        labels is not None,
    )
    sample = whole.take(order)
    if labels is None:
        return sample
    if repeats:
        sample = replace(sample, copies=find_copies(sample.scores, sample.y, seeing[order]))
    return _with_near_copies(sample) if seeks_near_copies and groups is None else sample


def _with_near_copies(sample: Sample) -> Sample:
    distinct = sample.without_copies()
    near = find_near_copies(distinct.scores, distinct.y)
    if near is None:
        return sample
    if sample.copies is None:
        return replace(sample, copies=near)
    originals, place = np.unique(sample.copies, return_inverse=True)
    return replace(sample, copies=originals[near][place])


def row_hashes(scores: Floats, y: Ints) -> tuple[np.ndarray, np.ndarray]:
    """Two hashes of each row: one that ignores the order of the sources, and one that does not."""
    blind, seeing = _mixed(y.astype(np.uint64) + np.uint64(1)), np.zeros(len(y), np.uint64)
    odd = _mixed(np.arange(1, scores.shape[2] + 1, dtype=np.uint64)) | np.uint64(1)
    for rows in cached_runs(scores):
        # Single precision, so that the last bits of 1 - p do not matter.
        rounded = scores[rows].clip(-1e38, 1e38).astype(np.float32, order="C") + 0
        rounded[np.isnan(rounded)] = -1
        for one in _mixed(rounded.view(np.uint32).astype(np.uint64) @ odd).T:
            blind[rows] += one
            seeing[rows] = _mixed(seeing[rows]) + one
    return _mixed(blind), seeing


def _mixed(bits: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
