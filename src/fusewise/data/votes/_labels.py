"""From the labels as they were written to classes: gaps, spellings, and what cannot be a class."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np

from fusewise.data._keys import Lookup, label_key, label_text, label_texts
from fusewise.data._names import check_distinct
from fusewise.data.votes._forms import Cells
from fusewise.runtime._arrays import Bools, Ints, Labels
from fusewise.runtime._errors import InputError, quoted, say

_GAPS = {"", "na", "nan", "null", "<na>", "#n/a"}
_GAPS_AMONG_NUMBERS = {"n/a", "none", "?", "-"}  # among words, these may well be classes
_MOST_FRACTIONS = 10  # half stars and a tie at 0.5 are classes; more of them are scores
_FEWEST_VOTES_TO_TELL = 10
_STRAY = 25  # a label of one or two votes is a slip if another has this many times more
_OPTIONS = "classes= (--classes in the command)"


def places_among(labels: Labels, classes: Labels) -> Ints:
    """Each label's place in `classes`, by its own spelling or else a like one; -1 for neither."""
    lookup = Lookup(classes.tolist())
    return np.array([lookup.place(label) for label in labels.tolist()], np.intp)


def gaps_among(labels: Labels) -> Bools:
    """Which labels are only a way of writing that there is none."""
    keys = [label_key(label) for label in labels]
    words = {key for key in keys if _number(key) is None} - _GAPS
    gaps = _GAPS | _GAPS_AMONG_NUMBERS if words <= _GAPS_AMONG_NUMBERS else _GAPS
    return np.array([key in gaps for key in keys], bool)


def as_classes(names: list[Any]) -> Labels:
    """Sorted and of one type. Whole numbers are integers, though gaps made them floats."""
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    if all(isinstance(name, int | float) for name in names):
        classes = np.array(names)
        is_whole = classes.dtype.kind == "f" and np.isfinite(classes).all() and not any(classes % 1)
        return np.sort(classes.astype(int) if is_whole else classes)
    texts = [name if isinstance(name, str) else label_text(name) for name in names]
    return np.sort(np.array([" ".join(text.split()) for text in texts]))


def settle_classes(
    cells: Cells, abstain: tuple[str, ...] | None, classes: Any
) -> tuple[Labels, Ints]:
    """The classes, and each cell's place among them: -1 where it holds no vote."""
    codes, labels = cells.label
    silent = _abstentions(labels, abstain or ())
    if classes is None:
        silent |= gaps_among(labels)
        if abstain is None:
            silent |= _snorkel_gaps(cells, silent)
        counts = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
        names = _found_classes(labels[~silent], counts[~silent])
    else:
        names = as_classes(list(classes))
        check_distinct("class", label_texts(names))
    places = np.where(silent, -1, places_among(labels, names))
    silent |= gaps_among(labels) | (_abstentions(labels, ("-1",)) & (abstain is None))
    if (strangers := (places < 0) & ~silent).any():
        raise InputError(
            f"The votes hold {quoted(labels[strangers])}, but the classes are {quoted(names)}. "
            "Correct those votes, or if they mean no vote, give them as abstain= (--abstain in "
            "the command)."
        )
    voted = np.append(places, -1)[codes]
    if classes is None:
        cast = voted >= 0 if (voted < 0).any() else slice(None)
        _check_negatives(names, voted[cast], cells.source.codes[cast])
        _check_classes(names, voted[cast], cells.source.codes[cast], cells)
    return names, voted


def grade_ranks(classes: Labels, listed: tuple[str, ...]) -> Ints | None:
    keys = [label_key(name) for name in classes.tolist()]
    values: list[Any] = [_number(key) for key in keys]
    if None in values:
        places = {key: place for place, key in enumerate(listed)}
        values = [places.get(key) for key in keys]
    return None if None in values else np.argsort(np.argsort(values))


def abstain_marks(abstain: Any) -> tuple[str, ...]:
    marks = [abstain] if np.ndim(abstain) == 0 and not isinstance(abstain, set) else abstain
    return tuple(map(label_key, marks))


def unmet_marks(marks: Iterable[str], labels: Labels) -> tuple[str, ...]:
    """The marks of abstention that no label has. Snorkel's -1 may well be given out of habit."""
    keys = {label_key(label) for label in labels}
    usual = _GAPS if any(key.startswith("-") for key in keys) else {"-1", *_GAPS}
    return tuple(mark for mark in marks if mark not in keys | usual)


def misspelt(label: object, classes: Labels) -> str | None:
    """The class that a label nearly spells. Names that differ in a number are no slips."""
    key = label_key(label)
    alike = {
        label_key(name): str(name)
        for name in classes.tolist()
        if re.findall(r"\d+", label_key(name)) == re.findall(r"\d+", key)
    }
    # "unsafe" is no slip for "safe".
    keys = [name for name in alike if abs(len(name) - len(key)) < 2 and _number(name) is None]
    return next((alike[name] for name in get_close_matches(key, keys, 1, 0.75)), None)


def _abstentions(labels: Labels, marks: tuple[str, ...]) -> Bools:
    if not marks:
        return np.zeros(len(labels), bool)
    return np.array([label_key(label) in marks for label in labels], bool)


def _snorkel_gaps(cells: Cells, silent: Bools) -> Bools:
    """-1 is no vote to Snorkel, and a class beside 1 alone or beside other negative numbers."""
    codes, labels = cells.label
    keys = {label_key(label) for label in labels[~silent]}
    if "-1" not in keys or keys == {"-1", "1"} or any(k.startswith("-") for k in keys - {"-1"}):
        return np.zeros(len(labels), bool)
    gaps = _abstentions(labels, ("-1",))
    if keys == {"-1", "0", "1"}:
        is_vote = np.append(~(gaps | silent), False)[codes]
        if not _mostly_one_each(codes[is_vote], cells.source.codes[is_vote]):
            raise InputError(
                "The votes are -1, 0 and 1. If -1 means no vote, as Snorkel writes it, give "
                "abstain=-1 (--abstain=-1 in the command). If it is a class, give "
                "classes=[-1, 0, 1] (--classes=-1 --classes 0 1)."
            )
    say(f"-1 is read as no vote, as Snorkel writes it. If it is a class, list it in {_OPTIONS}.")
    return gaps


def _mostly_one_each(label: Ints, source: Ints) -> bool:
    """Whether most sources only ever give one label, as rules do."""
    width = label.max(initial=0) + 1
    kinds = np.bincount(np.unique(source * width + label) // width)
    return bool(np.count_nonzero(kinds == 1) > np.count_nonzero(kinds > 1))


def _check_negatives(classes: Labels, label: Ints, source: Ints) -> None:
    """Some tools write -k for "not class k". A scale has a 0, and its sources range over it."""
    values = np.array([_number(label_key(name)) or 0 for name in classes.tolist()])
    sizes, size = np.unique(np.abs(values), return_inverse=True)
    denied = [value for value in values if value < 0 and -value in values]
    if not denied or np.count_nonzero(sizes) < 2:
        return
    is_signed = values[label] != 0
    if values.all() or _mostly_one_each(size[label[is_signed]], source[is_signed]):
        raise InputError(
            f'The votes hold both {-denied[0]:g} and {denied[0]:g}, which may mean "not class '
            f'{-denied[0]:g}". Such votes cannot be used: give them as abstain= (--abstain in the '
            f"command). If they are classes or grades, list them all in {_OPTIONS}."
        )


def _found_classes(labels: Labels, counts: Ints) -> Labels:
    """One class for the labels that are spelt alike, under the commonest spelling."""
    spellings: dict[str, list[Any]] = {}
    for label in labels[np.argsort(-counts, kind="stable")].tolist():
        spellings.setdefault(label_key(label), []).append(label)
    fractions = [key for key in spellings if (_number(key) or 0) % 1]
    if len(fractions) > _MOST_FRACTIONS:
        raise InputError(
            f"The votes hold scores such as {quoted(fractions, 3)}, not class labels. Give labels, "
            'or fuse the scores with PoolFusion(rule="median") (fusewise blend --method median).'
        )
    if mixed := [alike for alike in spellings.values() if len(set(label_texts(alike))) > 1]:
        say(
            f"{quoted(mixed[0])} are read as one class, as are all labels that differ only in "
            f"case, spaces or a full stop. To keep them apart, list them in {_OPTIONS}."
        )
    return as_classes([alike[0] for alike in spellings.values()])


def _check_classes(classes: Labels, label: Ints, source: Ints, cells: Cells) -> None:
    """Classes recur, and sources share them. Free text, ids and a second vocabulary do not."""
    if len(label) < _FEWEST_VOTES_TO_TELL:
        return
    counts = np.bincount(label, minlength=len(classes))
    if 2 * np.count_nonzero(counts == 1) > len(label):
        raise InputError(
            f"Most labels occur only once, such as {quoted(classes[counts == 1], 2)}, so they look "
            "like free text or ids. Reduce each answer to a class name; if these are classes, "
            f"list them in {_OPTIONS}."
        )
    voter = np.zeros(len(classes), np.intp)
    voter[label] = source
    is_unshared = np.bincount(label, source != voter[label], len(classes)) == 0
    total = np.bincount(source)
    unshared = np.bincount(voter, counts * is_unshared, len(total))
    kinds = np.bincount(voter, is_unshared, len(total))
    is_no_rule = (kinds > 1) | (total >= len(cells.item.values))  # a rule may own its class
    apart = (2 * unshared > total) & (total >= _FEWEST_VOTES_TO_TELL) & is_no_rule
    if apart.any() and np.count_nonzero(total) > 1:
        worst = int(np.argmax(apart * kinds))
        raise InputError(
            f"{quoted(cells.source.values[[worst]])} mostly gives labels that no other source "
            f"gives, such as {quoted(classes[is_unshared & (voter == worst)], 3)}. If they are "
            "free text or synonyms, spell the classes as the others do. If it is not a source, "
            "remove it or name the id, source and label columns. If all is well, give "
            f"{_OPTIONS}."
        )
    if (stray := (counts <= 2) & (counts * _STRAY <= counts.max())).any():
        say(
            f"{quoted(classes[stray], 4)} got hardly any votes, yet each counts as a class. If "
            "they are slips, correct them or give them as abstain= (--abstain in the command)."
        )


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
