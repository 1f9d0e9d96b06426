"""Coarse sources, which score a set of classes, such as "vehicle", in place of its members.

Their scores are held spread evenly over the members. `blocks`, of sources × classes, gives the
first class of the set in which each source scores each class.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fusewise.data._keys import label_text, label_texts
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted

Sets = dict[str, tuple[str, ...]]  # the members of each coarse class, by its name


def checked_sets(coarse: Any) -> Sets:
    example = 'such as {"vehicle": ["car", "truck"]}'
    if not isinstance(coarse, Mapping):
        raise InputError(f"coarse is a {type(coarse).__name__}. Give a dict {example}.")
    sets = {}
    for name, members in coarse.items():
        is_list = np.iterable(members) and not isinstance(members, str)
        classes = tuple(dict.fromkeys(label_texts(members) if is_list else []))
        sets[label_text(name)] = classes
        if len(classes) < 2 or set(classes) & set(label_texts(coarse)):
            raise InputError(
                f"The coarse class {quoted([name])} must list two or more classes that are not "
                f"coarse themselves, {example}."
            )
    return sets


def spread_sets(
    scores: Floats, known: Bools, classes: Labels | None, sources: tuple[str, ...], sets: Sets
) -> tuple[Floats, Bools, list[Any], dict[str, Sets]]:
    """Scores, knowledge and classes without the coarse columns, and each source's sets."""
    given = [] if classes is None else classes.tolist()
    keys = label_texts(given)
    if missing := [name for name in sets if name not in keys]:
        raise InputError(
            f"No source has a column for the coarse class {quoted(missing)}; the columns are "
            f"{quoted(keys) or 'unnamed'}. Give data frames whose columns name the classes."
        )
    kept = [place for place, key in enumerate(keys) if key not in sets]
    fine = [keys[place] for place in kept]
    added = list(dict.fromkeys(key for held in sets.values() for key in held if key not in fine))
    fine += added
    spread = np.pad(scores[:, :, kept], [(0, 0), (0, 0), (0, len(added))])
    spread[np.isnan(scores[:, :, 0])] = np.nan
    knows = np.pad(known[:, kept], [(0, 0), (0, len(added))])
    speaks = (np.fmax.reduce(np.abs(scores), initial=0) > 0) & known
    used: dict[str, Sets] = {}
    for k, source in enumerate(sources):
        taken = {key for key, spoken in zip(keys, speaks[k], strict=True) if spoken}
        for name, members in sets.items():
            column, places = keys.index(name), [fine.index(key) for key in members]
            if not (speaks[k, column] or (known[k, column] and not knows[k, places].any())):
                _refuse_strangers(name, members, added, bool(taken and known[k, kept].all()))
                continue
            if twice := sorted(taken & set(members)):
                raise InputError(
                    f"{quoted([source])} scores {quoted([name])}, and {quoted(twice)} once more. "
                    "Let a source score each class in one column only."
                )
            spread[:, k, places] = scores[:, k, [column]] / len(places)
            knows[k, places], used.setdefault(source, {})[name] = True, members
            taken |= set(members)
    return spread, knows, [given[place] for place in kept] + added, used


def _refuse_strangers(name: str, members: tuple[str, ...], added: list[str], is_fine: bool) -> None:
    """Where a source scores some members by themselves, one that has no column is likely a slip."""
    strangers = [key for key in members if key in added]
    if is_fine and 0 < len(strangers) < len(members):
        raise InputError(
            f"The coarse class {quoted([name])} lists {quoted(strangers)}, which no source scores. "
            "Correct the spelling, or give a source an empty column of that name."
        )


def all_sets(coarse: Mapping[str, Sets]) -> Sets:
    return {name: members for sets in coarse.values() for name, members in sets.items()}


def blocks_of(coarse: Mapping[str, Sets], sources: tuple[str, ...], classes: Labels) -> Ints | None:
    """From each source's sets; None if no source is coarse."""
    if not any(coarse.get(source) for source in sources):
        return None
    keys = label_texts(classes)
    blocks = np.tile(np.arange(len(keys)), (len(sources), 1))
    for block, source in zip(blocks, sources, strict=True):
        for members in coarse.get(source, {}).values():
            places = [keys.index(key) for key in members]
            block[places] = min(places)
    return blocks


def check_blocks(
    scores: Floats, given: Ints | None, trained: Ints | None, sources: tuple[str, ...]
) -> None:
    """Refuse a source that tells other classes apart than it did in training."""
    if given is None and trained is None:
        return
    alone = np.arange(scores.shape[2])
    for k, source in enumerate(sources):
        now, then = (alone if blocks is None else blocks[k] for blocks in (given, trained))
        is_finer = (np.abs(scores[:, k] - scores[:, k, then]) > 1e-9).any()
        if is_finer or (then[now] != then).any():
            raise InputError(
                f"{quoted([source])} scores {'finer' if is_finer else 'coarser'} classes than in "
                "training. Give it the same classes, or fit again."
            )
