"""Gold: the true labels of some of the items that were voted on."""

from typing import Any, NamedTuple

import numpy as np

from fusewise.data._keys import id_texts, label_key, label_text, label_texts
from fusewise.data._names import as_labels
from fusewise.data._roles import GOLD_NAMES, id_columns, named
from fusewise.data.votes._forms import Coded, coded
from fusewise.data.votes._labels import as_classes, gaps_among, misspelt, places_among
from fusewise.data.votes._votes import Votes, commonest
from fusewise.runtime._arrays import Ints, Labels
from fusewise.runtime._errors import InputError, quoted, say


class Gold(NamedTuple):
    """Items in rising order, and their places in `classes`, which hold the votes' classes too."""

    rows: Ints
    y: Ints
    classes: Labels


def match_gold(votes: Votes, gold: Any, is_training: bool = True) -> Gold:
    """Gold is a dict, Series or table by id, or a label for every item, with None for unknown.

    Of several labels for an item, as from several people, the commonest counts.
    """
    if gold is None:
        return Gold(np.zeros(0, np.intp), np.zeros(0, np.intp), votes.classes)
    ids, (codes, labels) = _columns(gold)
    if hasattr(gold, "iloc") and ids is not None:
        ids = _unless_counting(ids, votes)
    places = places_among(labels, votes.classes)
    unknown = gaps_among(labels) | (np.array(label_texts(labels), str) == "-1")
    has_label = np.append((places >= 0) | ~unknown, False)[codes]
    if ids is None and len(codes) != len(votes):
        raise InputError(
            f"There are {len(codes):,} gold labels for {len(votes):,} items. Give a dict from id "
            "to label, or one label for each item with None where it is unknown."
        )
    rows = np.flatnonzero(has_label) if ids is None else _rows(votes, ids[has_label], is_training)
    rows, codes = rows[rows >= 0], codes[has_label][rows >= 0]
    classes = _with_unvoted(votes.classes, labels[np.unique(codes)], is_training)
    pairs = np.sort(rows * len(classes) + places_among(labels, classes)[codes])
    rows, y = np.divmod(pairs, len(classes))
    kept = commonest(rows, y)
    if n_disputed := len(np.unique(pairs)) - len(np.unique(rows)):
        n_tied = len(np.unique(rows)) - len(kept)
        say(
            f"Some items have gold labels that differ ({n_disputed:,} dissenting). Each gets its "
            f"commonest, and {n_tied:,} with a tie get none."
        )
    rows, y = rows[kept], y[kept]
    return Gold(rows, y, classes)


def _unless_counting(ids: Labels, votes: Votes) -> Labels | None:
    """pandas' default index, on a label for every item, need not be ids at all."""
    if ids.dtype.kind != "i" or not np.array_equal(ids, np.arange(len(votes))):
        return ids
    shared = len(set(id_texts(ids)) & set(id_texts(votes.ids)))
    if 0 < shared < len(ids):
        raise InputError(
            f"The gold's index counts from 0, but the ids of the votes are {quoted(votes.ids, 3)}. "
            "Index it by id, or pass gold.to_numpy() if it is in the order of the items."
        )
    return ids if shared else None


def _columns(gold: Any) -> tuple[Labels | None, Coded]:
    if hasattr(gold, "columns"):
        columns = {str(name): gold[name] for name in gold.columns}
        ids = id_columns(columns)[:1]
        rest = [name for name in columns if name not in ids]
        labels = rest if len(rest) == 1 else named(GOLD_NAMES, rest)
        if len(labels) != 1:
            raise InputError(
                f'The gold has the columns {quoted(columns)}. Give it just "id" and "label".'
            )
        if not ids:
            return _columns(columns[labels[0]])
        return as_labels(columns[ids[0]]), coded(columns[labels[0]])
    if hasattr(gold, "iloc"):
        return as_labels(gold.index), coded(gold)
    if hasattr(gold, "keys"):
        return np.fromiter(gold, object, len(gold)), coded(list(gold.values()))
    if isinstance(gold, str) or not hasattr(gold, "__len__"):
        raise InputError(f"gold is {gold!r}. Give a dict or a Series from id to label.")
    return None, coded(
        gold.ravel() if np.shape(gold)[1:] == (1,) and hasattr(gold, "ravel") else gold
    )


def _rows(votes: Votes, ids: Labels, is_training: bool) -> Ints:
    """Each id's item, or -1."""
    place = {name: row for row, name in enumerate(id_texts(votes.ids.tolist()))}
    rows = np.array([place.get(name, -1) for name in id_texts(ids.tolist())], np.intp)
    strangers = list(dict.fromkeys(ids[rows < 0].tolist()))
    if strangers and (rows < 0).all():
        raise InputError(
            f"No id of the gold ({quoted(strangers, 3)}) is an id of the votes "
            f"({quoted(votes.ids, 3)}). Write them alike, and check that the votes' id and source "
            "columns are not swapped."
        )
    if strangers and is_training:  # later, gold for more than the items at hand is usual
        _check_counted_alike(id_texts(strangers), list(place))
        say(
            f"The gold labels of {len(strangers):,} id(s) that are not among the votes are left "
            f"out ({quoted(strangers, 3)}). Check that both write the ids alike."
        )
    return rows


def _check_counted_alike(strangers: list[str], ids: list[str]) -> None:
    """Rows counted from 0 on one side and from 1 on the other match, but each to its neighbour."""
    for first, stranger in ((0, len(ids)), (1, 0)):
        if strangers == [str(stranger)] and ids == list(map(str, range(first, first + len(ids)))):
            raise InputError(
                f"The gold has the id {stranger}, but the items count from {first} to {ids[-1]}, "
                "so each label may belong to the next or the last item. Give both the same ids."
            )


def _with_unvoted(classes: Labels, labels: Labels, may_add: bool) -> Labels:
    is_new = places_among(labels, classes) < 0
    new = list({label_key(label): label for label in labels[is_new].tolist()}.values())
    if not new:
        return classes
    is_other_spelling = len(new) > len(classes) or any(misspelt(name, classes) for name in new)
    if not may_add or is_new.all() or is_other_spelling:
        raise InputError(
            f"The gold holds {quoted(new, 4)}, but the votes are for {quoted(classes)}. Spell each "
            "class the same way in both, or list them all in classes= (--classes in the command). "
            "For judges' scores on another scale than the gold, use `fusewise estimate`."
        )
    if classes.dtype.kind in "iu" and all(label_text(name).isdecimal() for name in new):
        new = [int(label_text(name)) for name in new]
    return as_classes([*classes.tolist(), *new])


def new_gold(votes: Votes, given: Any) -> Gold:
    """For votes that are arranged by a fit, whose classes are settled."""
    gold = match_gold(votes, given, is_training=False)
    if not len(gold.rows):
        raise InputError("There are no gold labels. Give a dict from id to label.")
    return gold
