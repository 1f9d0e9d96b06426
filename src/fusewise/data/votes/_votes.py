"""`Votes`: the class labels that several sources gave to some of the items each."""

import copy
import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fusewise.data._names import check_distinct, class_key
from fusewise.data.votes._forms import Cells, Coded, cells_of, coded
from fusewise.data.votes._labels import (
    abstain_marks,
    loose_key,
    places_among,
    settle_classes,
)
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted

_MOST_SCORES = 100_000_000


class Votes:
    """Class labels from judges, workers or rules, each of which may skip any item.

    Parameters
    ----------
    table : data frame, dict or array
        Long, with one vote a row in the columns id, source and label (or task, worker and label).
        Or wide, with a column of labels for each source, and None or NaN for no vote; ids are
        then in a column "id" or the index, or count the rows. A dict may also map each source to
        a dict from id to label.
    abstain : label or list of labels, optional
        What else means no vote. Without it, -1 does in a wide table, as in Snorkel's matrix.
    classes : sequence, optional
        All the classes; any other label is refused. By default they are the labels found, where
        those that differ only in case, spaces or a full stop are one.
    columns : three names, optional
        The id, source and label columns of a long table that calls them something else.
    ids, sources : sequence, optional
        Names for the rows and columns of an array.

    Attributes
    ----------
    ids : array
        The items, in the order of their first appearance. Results follow it.
    sources : tuple of str
    classes : array
    item, source, label : integer arrays
        For each vote, its places in those three; sorted by item and then by source.
    """

    ids: Labels
    sources: tuple[str, ...]
    classes: Labels
    item: Ints
    source: Ints
    label: Ints
    _abstain: tuple[str, ...] = ()
    _columns: tuple[str, ...] = ()

    def __init__(
        self,
        table: Any,
        *,
        abstain: Any = None,
        classes: Any = None,
        columns: Sequence[str] | None = None,
        ids: Any = None,
        sources: Sequence[str] | None = None,
    ) -> None:
        cells = table._cells() if isinstance(table, Votes) else cells_of(table, columns)
        self.ids = _renamed("id", cells.item.values, ids)
        names, source = _renamed("source", cells.source.values, sources), cells.source.codes
        if names.dtype.kind not in "iu":
            places, names = coded([str(name).strip() for name in names.tolist()])
            source = places[source]
            _warn_of_like_names(names.tolist())
        self.sources = tuple(map(str, names.tolist()))
        marks = None if abstain is None else abstain_marks(abstain)
        self._abstain, self._columns = marks or (), tuple(columns or ())
        self.classes, label = settle_classes(cells, marks, classes)
        cast = label >= 0 if (label < 0).any() else slice(None)
        self._store(cells.item.codes[cast], source[cast], label[cast])
        self._drop_repeats()

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Items, sources and classes."""
        return len(self.ids), len(self.sources), len(self.classes)

    @property
    def sizes(self) -> Ints:
        """The number of votes on each item."""
        return np.bincount(self.item, minlength=len(self))

    def __repr__(self) -> str:
        return (
            f"Votes({len(self.item):,} on {len(self):,} items; sources {quoted(self.sources, 4)}; "
            f"classes {quoted(self.classes)})"
        )

    def __getitem__(self, rows: Any) -> Self:
        # scikit-learn's splitters index rows as X[rows, ...].
        return self.take(rows[0] if isinstance(rows, tuple) and rows[1:] == (...,) else rows)

    def take(self, rows: Any) -> Self:
        """The votes on some items, given as positions, a slice or a mask."""
        rows = np.atleast_1d(np.arange(len(self))[rows])
        first, last = np.searchsorted(self.item, rows), np.searchsorted(self.item, rows + 1)
        part = copy.copy(self)
        part.ids, part.item = self.ids[rows], np.repeat(np.arange(len(rows)), last - first)
        kept = np.arange(len(part.item)) + (last - np.cumsum(last - first))[part.item]
        part.source, part.label = self.source[kept], self.label[kept]
        return part

    def counts(self, weights: Floats | None = None) -> Floats:
        """The votes for each class, as items × classes, with a weight for each vote if given."""
        n_items, _, n_classes = self.shape
        each = np.ones(len(self.item)) if weights is None else weights
        counts = np.bincount(self.item * n_classes + self.label, each, n_items * n_classes)
        return counts.reshape(n_items, n_classes).astype(float, copy=False)

    @classmethod
    def _of_scores(cls, scores: Floats) -> Self:
        """Each source votes for its best class. Items, sources and classes are only numbered."""
        votes = cls.__new__(cls)
        votes.ids, votes.classes = np.arange(len(scores)), np.arange(scores.shape[2])
        votes.sources = tuple(map(str, range(scores.shape[1])))
        votes.item, votes.source = np.nonzero(~np.isnan(scores[:, :, 0]))
        votes.label = scores.argmax(axis=2)[votes.item, votes.source]
        return votes

    def _with(self, kept: Bools) -> Self:
        """Some of the votes, on all of the items."""
        part = copy.copy(self)
        part.item, part.source, part.label = self.item[kept], self.source[kept], self.label[kept]
        return part

    def _by_source(self, classes: Labels) -> np.ma.MaskedArray:
        """The labels as items × sources, masked where there is no vote."""
        codes = np.full(self.shape[:2], -1)
        codes[self.item, self.source] = self.label
        return np.ma.MaskedArray(classes[codes], mask=codes < 0)

    def _one_hot(self) -> Floats:
        """As scores of items × sources × classes, with NaN where a source did not vote."""
        if math.prod(self.shape) > _MOST_SCORES:
            raise InputError(
                "As scores, these votes would take {:,} items × {:,} sources × {:,} classes. Use "
                "ConsensusFusion or VoteFusion, or fewer items.".format(*self.shape)
            )
        scores = np.full(self.shape, np.nan)
        scores[self.item, self.source] = 0
        scores[self.item, self.source, self.label] = 1
        return scores

    def _arranged(self, sources: Sequence[str], classes: Labels) -> Self:
        """The same votes with these classes, and with these sources before any others."""
        places = places_among(self.classes, classes)
        if (places < 0).any() and (strangers := np.unique(self.label[places[self.label] < 0])).size:
            raise InputError(
                f"The votes hold {quoted(self.classes[strangers])}, but the classes of the fit are "
                f"{quoted(classes)}. Spell them alike, give them as abstain=, or fit again."
            )
        order = {name: n for n, name in enumerate(dict.fromkeys([*sources, *self.sources]))}
        arranged = copy.copy(self)
        arranged.sources, arranged.classes = tuple(order), classes
        if arranged.sources == self.sources:
            arranged.label = places[self.label]
        else:
            source = np.array([order[name] for name in self.sources], np.intp)[self.source]
            arranged._store(self.item, source, places[self.label])
        return arranged

    def _cells(self) -> Cells:
        columns = ((self.item, self.ids), (self.source, self.sources), (self.label, self.classes))
        item, source, label = (Coded(codes, np.asarray(values)) for codes, values in columns)
        return Cells(item, source, label, is_wide=False)

    def _store(self, item: Ints, source: Ints, label: Ints) -> None:
        """Sorting one packed integer a vote is quick, and "stable" exploits any order."""
        wide, narrow = len(self.sources).bit_length(), len(self.classes).bit_length()
        packed = np.sort(
            (item << wide | source) << narrow | label, kind="stable"
        )  # runs are common
        self.label = packed & (2**narrow - 1)
        packed >>= narrow
        self.item, self.source = packed >> wide, packed & (2**wide - 1)

    def _drop_repeats(self) -> None:
        again = np.flatnonzero(self.source[1:] == self.source[:-1]) + 1
        again = again[self.item[again] == self.item[again - 1]]
        if not len(again):
            return
        differ = again[self.label[again] != self.label[again - 1]]
        first = (differ if len(differ) else again)[0]
        who = quoted([self.sources[self.source[first]]])
        where = f"{who} votes more than once on id {quoted([self.ids[self.item[first]]])}"
        if len(differ):
            raise InputError(
                f"{where}, for {quoted(self.classes[self.label[first - 1 : first + 1]])} "
                f"({len(differ):,} such in all). Keep one vote, or give each run of a source a "
                "name of its own."
            )
        warnings.warn(
            f"{where}. Such repeats ({len(again):,} in all) count once.",
            FusewiseWarning,
            stacklevel=3,
        )
        self.item, self.source, self.label = (
            np.delete(column, again) for column in (self.item, self.source, self.label)
        )


def _warn_of_like_names(sources: Sequence[str]) -> None:
    first: dict[str, str] = {}
    for name in sources:
        if (other := first.setdefault(loose_key(name), name)) != name:
            warnings.warn(
                f"{quoted([other, name])} count as two sources. If they are one, spell them alike.",
                FusewiseWarning,
                stacklevel=3,
            )
            return


def _renamed(what: str, own: Labels, given: Any) -> Labels:
    if given is None:
        return own
    names = np.asarray(given)
    if names.shape != own.shape:
        raise InputError(
            f"{names.size:,} {what}s were given, but the votes have {len(own):,}. Name each once."
        )
    check_distinct(what, map(class_key, names.tolist()))
    return names
