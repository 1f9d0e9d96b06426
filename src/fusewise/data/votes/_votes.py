"""`Votes`: the class labels that several sources gave to some of the items each."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fusewise.data._keys import id_texts, label_key
from fusewise.data._names import check_distinct
from fusewise.data.votes._forms import Cells, Coded, cells_of, coded
from fusewise.data.votes._labels import (
    abstain_marks,
    grade_ranks,
    misspelt,
    places_among,
    settle_classes,
    unmet_marks,
)
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._public import public

_MOST_SCORES = 100_000_000
_MOST_PROBABILITIES = 50_000_000  # unless there are votes in proportion:
_PROBABILITIES_PER_VOTE = 20


@public()
class Votes:
    """Class labels from judges, workers or rules, each of which may skip any item.

    Parameters
    ----------
    table : data frame, dict, array or sparse matrix
        Long, with one vote a row in the columns id, source and label (or task, worker and label).
        Or wide, with a column of labels for each source, and None or NaN for no vote; ids are
        then in a column "id" or the index, or count the rows. A dict may also map each source to
        a dict from id to label. A source's several votes on an item count as its commonest one.
    abstain : label or list of labels, optional
        What else means no vote. Without it, -1 does where it cannot be a class.
    classes : sequence, optional
        All the classes; any other label is refused. By default they are the labels found, where
        those that differ only in case, spaces or a full stop are one. List grades in their order.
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
    _unmet: tuple[str, ...] = ()  # of those marks, the ones that the table does not hold
    _columns: tuple[str, ...] = ()
    _listed: tuple[str, ...] = ()  # the classes, if they were given, in that order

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
        marks = None if abstain is None else abstain_marks(abstain)
        self._abstain, self._columns = marks or (), tuple(columns or ())
        self._listed = () if classes is None else tuple(map(label_key, classes))
        if hasattr(table, "tocoo") and self._zero_is_a_class(table):
            table = table.toarray()
        cells = table._cells() if isinstance(table, Votes) else cells_of(table, columns)
        self.ids = _renamed("id", cells.item.values, ids)
        names, source = _renamed("source", cells.source.values, sources), cells.source.codes
        if names.dtype.kind not in "iu":
            source, names = _spelt_once(names, source, cells.item.codes)
        self.sources = tuple(map(str, names.tolist()))
        self.classes, label = settle_classes(cells, marks, classes)
        if classes is None and not hasattr(table, "tocoo"):
            self._unmet = unmet_marks(self._abstain, cells.label.values)
        if any(misspelt(mark, self.classes) for mark in self._unmet):
            self._check_abstain()
        cast = label >= 0 if (label < 0).any() else slice(None)
        self._store(cells.item.codes[cast], source[cast], label[cast])
        if len(again := self._repeats()):
            say(
                f"{quoted([self.sources[self.source[again[0]]]])} votes more than once on id "
                f"{quoted([self.ids[self.item[again[0]]]])}. Such repeats ({len(again):,} in all) "
                "count once, as the source's commonest vote; a tie is no vote."
            )
            self._keep_commonest()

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
        self._check_size()
        n_items, _, n_classes = self.shape
        each = np.ones(len(self.item)) if weights is None else weights
        counts = np.bincount(self.item * n_classes + self.label, each, n_items * n_classes)
        return counts.reshape(n_items, n_classes).astype(float, copy=False)

    @classmethod
    def _of_scores(cls, scores: Floats) -> Self:
        """Each source votes for its best class. Items, sources and classes are only numbered."""
        item, source = np.nonzero(~np.isnan(scores[:, :, 0]))
        return cls._of_codes(item, source, scores.argmax(axis=2)[item, source], scores.shape)

    @classmethod
    def _of_codes(cls, item: Ints, source: Ints, label: Ints, shape: tuple[int, ...]) -> Self:
        """From distinct votes, sorted by item and then by source."""
        votes = cls.__new__(cls)
        votes.ids, votes.classes = np.arange(shape[0]), np.arange(shape[2])
        votes.sources = tuple(map(str, range(shape[1])))
        votes.item, votes.source, votes.label = item, source, label
        return votes

    def _with(self, kept: Bools) -> Self:
        """Some of the votes, on all of the items."""
        part = copy.copy(self)
        part.item, part.source, part.label = self.item[kept], self.source[kept], self.label[kept]
        return part

    def _merged(self, originals: Ints) -> Self:
        """Each source's votes as repeated runs of its original, or left out where that is -1."""
        originals = np.append(originals, np.arange(len(originals), len(self.sources)))
        source = originals[self.source]
        kept, merged = source >= 0, copy.copy(self)
        merged._store(self.item[kept], source[kept], self.label[kept])
        merged._keep_commonest()
        return merged

    def _ranks(self) -> Ints | None:
        """Each class's place on a scale, were they grades: as listed, or else by value."""
        return grade_ranks(self.classes, self._listed)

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
        return Cells(item, source, label)

    def _store(self, item: Ints, source: Ints, label: Ints) -> None:
        """Sorting one packed integer a vote is quick, and "stable" exploits any order."""
        wide, narrow = len(self.sources).bit_length(), len(self.classes).bit_length()
        packed = np.sort((item << wide | source) << narrow | label, kind="stable")
        self.label = packed & (2**narrow - 1)
        packed >>= narrow
        self.item, self.source = packed >> wide, packed & (2**wide - 1)

    def _repeats(self) -> Ints:
        """The votes that follow another of the same source on the same item."""
        again = np.flatnonzero(self.source[1:] == self.source[:-1]) + 1
        return again[self.item[again] == self.item[again - 1]]

    def _keep_commonest(self) -> None:
        is_first = np.ones(len(self.item), bool)
        is_first[self._repeats()] = False
        kept = commonest(np.cumsum(is_first) - 1, self.label)
        self.item, self.source, self.label = self.item[kept], self.source[kept], self.label[kept]

    def _zero_is_a_class(self, sparse: Any) -> bool:
        """Whether a sparse matrix marks no vote in another way than by leaving the cell out."""
        stored = set(np.unique(sparse.tocoo().data).tolist())
        if 0 in stored or "0" in self._abstain:
            return False
        return "0" in self._listed or bool(self._abstain) or (-1 in stored and stored != {-1, 1})

    def _check_abstain(self) -> None:
        if self._unmet:
            raise InputError(
                f"No vote is {quoted(self._unmet)}, which is given as abstain. The votes are "
                f"{quoted(self.classes, 12)}. Spell it as they do, or leave the option out."
            )

    def _check_size(self) -> None:
        n_items, _, n_classes = self.shape
        if n_items * n_classes > max(_MOST_PROBABILITIES, _PROBABILITIES_PER_VOTE * len(self.item)):
            raise InputError(
                f"{n_items:,} items × {n_classes:,} classes pass the limit of "
                f"{_MOST_PROBABILITIES:,} probabilities. Check that these are classes, and not ids "
                f"or free text; if so, give {_MOST_PROBABILITIES // n_classes:,} items at a time."
            )


def commonest(group: Ints, label: Ints) -> Ints:
    """A place of each group's commonest label, or none on a tie. Sorted by group, then label."""
    starts = np.flatnonzero(np.diff(group, prepend=-1) | np.diff(label, prepend=-1))
    counts, group = np.diff(starts, append=len(label)), group[starts]
    most = np.zeros(group.max(initial=0) + 1, np.intp)
    np.maximum.at(most, group, counts)
    leads = counts == most[group]
    return starts[leads & (np.bincount(group, leads)[group] == 1)]


def _spelt_once(names: Labels, source: Ints, item: Ints) -> tuple[Ints, Labels]:
    """Names that differ only in case or spaces are one source, unless they share an item."""
    places, names = coded([str(name).strip() for name in names.tolist()])
    source = places[source]
    alike, keys = coded([label_key(name) for name in names.tolist()])
    if len(keys) == len(names):
        return source, names
    for key in np.flatnonzero(np.bincount(alike) > 1):
        spellings = np.flatnonzero(alike == key)
        items = [np.unique(item[source == spelling]) for spelling in spellings]
        if len(np.unique(np.concatenate(items))) == sum(map(len, items)):
            say(f"{quoted(names[spellings])} are read as one source.")
            names[spellings] = names[spellings[0]]
    places, names = coded(names)
    return places[source], names


def _renamed(what: str, found: Labels, given: Any) -> Labels:
    if given is None:
        return found
    names = np.asarray(given)
    if names.shape != found.shape:
        raise InputError(
            f"{names.size:,} {what}s were given, but the votes have {len(found):,}. Name each once."
        )
    check_distinct(what, id_texts(names.tolist()))
    return names
