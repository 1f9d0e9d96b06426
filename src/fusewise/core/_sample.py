"""`Sample`: the checked training rows that a combiner learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from fusewise.core._copies import find_copies, joined
from fusewise.core._near_copies import find_near_copies
from fusewise.data._context import ContextColumn, coded_context
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._threads import cached_runs
from fusewise.scoring._folds import Fold, regrouped, stratified_folds
from fusewise.scoring._weights import check_weights, codes_of
from fusewise.tasks._task import Task


@dataclass(frozen=True)
class Sample:
    """Rows in an order set by their contents, so that no fit depends on the order given.

    Rows of zero weight are left out. A class may have no row.
    """

    task: Task
    scores: Floats  # rows × sources × outputs; NaN where a source is absent
    truth: np.ndarray  # as the task encodes it; all 0 where none was given
    strata: Ints  # what folds and draws spread evenly
    given_weight: Floats
    groups: Ints | None
    position: Ints  # each row's place in the input
    known: Bools  # sources × outputs
    given_ids: Labels | None  # indexed by `position`
    given_rows: int
    context: Floats  # rows × columns, as `ContextColumn.coded` gives them
    context_columns: tuple[ContextColumn, ...]
    labelled: bool = True
    copies: Ints | None = None  # a number that copies of one row share; None without copies
    blocks: Ints | None = None  # of coarse sources, as in `data._coarse`

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def n_sources(self) -> int:
        return self.scores.shape[1]

    @property
    def n_classes(self) -> int:
        return self.scores.shape[2]

    @property
    def y(self) -> Ints:
        """The truth of classes: each row's place among them."""
        return self.truth

    @property
    def positive(self) -> int:
        """The code of the positive class, for two classes."""
        return self.task.layout.positive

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
        """The values to expect before any source is heard, such as the shares of the classes."""
        if not self.labelled:
            return self.task.blind_prior(self.scores)
        return self.task.prior(self.truth, self.weight)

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
            truth=self.truth[rows],
            strata=self.strata[rows],
            given_weight=self.given_weight[rows],
            groups=None if self.groups is None else self.groups[rows],
            position=self.position[rows],
            context=self.context[rows],
            copies=None if self.copies is None else self.copies[rows],
        )

    def of_sources(self, places: Any) -> "Sample":
        return replace(
            self,
            task=self.task.of_sources(places),
            scores=self.scores.take(places, axis=1),
            known=self.known[places],
            blocks=None if self.blocks is None else self.blocks[places],
        )

    def keeping(self, places: list[int]) -> "Sample":
        """`of_sources`, for a fit that must know which others it was offered."""
        fewer = self.of_sources(places)
        layout = replace(fewer.task.layout, offered=self.task.layout.sources)
        return replace(fewer, task=replace(fewer.task, layout=layout))

    def without_copies(self) -> "Sample":
        if self.copies is None:
            return self
        return self.take(np.unique(self.copies, return_index=True)[1])

    def thinned(self, most: int) -> "Sample":
        """About `most` rows for a search. Rare strata keep more, and weights make up for it."""
        if len(self) <= most:
            return self
        counts = np.bincount(self.strata)
        quota = np.minimum(
            counts, np.maximum(counts * most // len(self), most // (4 * len(counts)))
        )
        quota = np.maximum(quota, counts > 0)
        # The order is that of a hash, so the first rows of a class are a random draw.
        rows = np.concatenate([np.flatnonzero(self.strata == c)[:n] for c, n in enumerate(quota)])
        part = self.take(np.sort(rows))
        return replace(
            part, given_weight=part.given_weight * counts[part.strata] / quota[part.strata]
        )

    def folds(self, cv: Any, random_state: Any) -> list[Fold]:
        """Folds from a number, a splitter or pairs of rows of the input. Copies stay together."""
        if cv is None or isinstance(cv, Integral | float | str):
            n_folds: Any = 5 if cv is None else cv
            return stratified_folds(
                self.strata, n_folds, groups=self.units, random_state=random_state
            )
        return self.with_copies_together(self.given_folds(cv))

    def with_copies_together(self, folds: list[Fold]) -> list[Fold]:
        """Copies move to the fold of one of them. Where rows cannot move, they go untested."""
        if self.copies is None:
            return folds
        if (moved := regrouped(folds, self.copies)) is not None:
            folds = moved
        else:
            folds = [(a, b[~np.isin(self.copies[b], self.copies[a])]) for a, b in folds]
        return [(train, test) for train, test in folds if len(train) and len(test)]

    def given_folds(self, cv: Any) -> list[Fold]:
        as_given = np.argsort(self.position)
        if isinstance(cv, PredefinedSplit):  # it counts the rows of the input, whatever it is given
            cv = list(cv.split())
        if hasattr(cv, "split"):
            given = self.take(as_given)
            splits = cv.split(given.scores[:, :, 0], given.strata, given.groups)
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
    task: Task,
    given: Predictions,
    truth: np.ndarray | None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Sample:
    """From arranged scores, with the weights and groups as the user gave them."""
    n_rows, layout = len(given), task.layout
    none = np.zeros(n_rows, np.intp)
    rows = Sample(
        task,
        given.scores,
        none if truth is None else truth,
        none if truth is None else task.strata(truth),
        check_weights(sample_weight, n_rows),
        None if groups is None else codes_of("groups", groups, n_rows),
        np.arange(n_rows),
        layout.known,
        given.ids,
        n_rows,
        coded_context(given.context, layout.context, n_rows),
        layout.context,
        labelled=truth is not None,
    )
    sample = _in_order_of_contents(rows)
    if truth is None or groups is not None:
        return sample
    return _with_near_copies(sample)


def _in_order_of_contents(rows: Sample) -> Sample:
    """Sorted by a hash of each row, which also shows the copies."""
    weight, groups = rows.given_weight, rows.groups
    # The first hash is blind to the order of the sources, so that order cannot move a fold.
    blind, seeing = row_hashes(rows.scores, rows.truth)
    keys = [seeing, weight, blind] if groups is None else [groups, seeing, weight, blind]
    order = np.argsort(blind)
    if repeats := (np.diff(blind[order]) == 0).any():
        order = np.lexsort([*rows.context.T, *keys])
        # Copies of a row would lie together; spread them, or a thinned sample takes all or none.
        first = np.searchsorted(blind[order], blind[order])
        copy = (np.arange(len(rows)) - first).astype(np.uint64)
        order = order[np.argsort(_mixed(blind[order] + copy), kind="stable")]
    order = order[weight[order] > 0]
    sample = rows.take(order)
    if not (repeats and rows.labelled):
        return sample
    return replace(sample, copies=find_copies(sample.scores, sample.strata, seeing[order]))


def _with_near_copies(sample: Sample) -> Sample:
    distinct = sample.without_copies()
    near = find_near_copies(distinct.task.values(distinct.scores), distinct.strata, distinct.truth)
    if near is None:
        return sample
    if sample.copies is None:
        return replace(sample, copies=near)
    originals, place = np.unique(sample.copies, return_inverse=True)
    return replace(sample, copies=originals[near][place])


def row_hashes(scores: Floats, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two hashes of each row: one that ignores the order of the sources, and one that does not.

    The second leaves out a truth of classes, since equal scores may well have different classes.
    """
    seeing = np.zeros(len(truth), np.uint64)
    if truth.ndim == 2:
        blind, seeing = row_hashes(truth[:, None], seeing)
    else:
        blind = _mixed(truth.astype(np.uint64) + np.uint64(1))
    odd = _mixed(np.arange(1, scores.shape[2] + 1, dtype=np.uint64)) | np.uint64(1)
    for rows in cached_runs(scores):
        # Single precision, so that the last bits of 1 - p do not matter.
        rounded = scores[rows].clip(-1e38, 1e38).astype(np.float32, order="C") + 0
        rounded[np.isnan(rounded)] = -1
        by_source = _mixed(rounded.view(np.uint32).astype(np.uint64) @ odd)
        blind[rows] += by_source.sum(axis=1)
        seen = seeing[rows]
        for one in np.ascontiguousarray(by_source.T):
            seen = _mixed(seen) + one
        seeing[rows] = seen
    return _mixed(blind), seeing


def _mixed(bits: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    bits = bits ^ (bits >> np.uint64(30))
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits
