"""Refusals of training votes and their gold that rest on statistics, which `trust` overrules."""

from typing import Any

import numpy as np

from fusewise.data.votes._gold import Gold, match_gold
from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Ints, Labels
from fusewise.runtime._errors import InputError, quoted

_FEWEST_PAIRS = 50
_FEWEST_ITEMS = 10
_MOST_BEYOND_GOLD = 0.3  # the share of its items that may be voted a class which the gold lacks
_CLEARLY = 3.5  # standard errors
_TRUST = "If all is as it should be, give trust=True (--trust in the command)."


def audit_votes(votes: Votes, gold: Gold) -> None:
    """`votes` have the classes of `gold`."""
    _check_not_swapped(votes)
    labelled = votes.take(gold.rows)
    has_votes = labelled.sizes > 0
    y, voted = gold.y[has_votes], labelled.counts().argmax(axis=1)[has_votes]
    if len(np.unique(y)) > 1:
        _check_same_scale(votes, y, voted)
        _check_not_reversed(y, voted, len(votes.classes))


def labelled_part(votes: Votes, given: Any, trust: bool) -> tuple[Votes, Labels]:
    """The items that have gold, and their labels."""
    gold = match_gold(votes, given)
    votes = votes._arranged(votes.sources, gold.classes)
    if not trust:
        audit_votes(votes, gold)
    return votes.take(gold.rows), gold.classes[gold.y]


def _check_not_swapped(votes: Votes) -> None:
    """Votes on one item agree more than the votes of one source, unless that is a rule."""
    n_items, n_sources, _ = votes.shape
    if n_sources <= n_items:
        return
    by_item, by_source = (_agreement(key, votes) for key in (votes.item, votes.source))
    if by_item < by_source < 1 or (by_source < by_item == 1 and n_sources > 10 * n_items):
        raise InputError(
            f"The ids and the sources look swapped: there are {n_sources:,} sources "
            f"({quoted(votes.sources, 2)}) for {n_items:,} items ({quoted(votes.ids, 2)}). "
            "Transpose a wide table, so that it has a row for each item; in a long one, an id "
            f"names what is voted on, and a source who votes. {_TRUST}"
        )


def _agreement(key: Ints, votes: Votes) -> float:
    """The share of pairs of votes with the same `key` that agree; NaN if they are few."""
    alike = np.unique(key * len(votes.classes) + votes.label, return_counts=True)[1]
    sizes = np.bincount(key)
    pairs = sizes @ (sizes - 1)
    return float(alike @ (alike - 1) / pairs) if pairs >= 2 * _FEWEST_PAIRS else np.nan


def _check_same_scale(votes: Votes, y: Ints, voted: Ints) -> None:
    """The votes often go to classes that the gold never has, though it repeats those it has."""
    beyond = voted[~np.isin(voted, y)]
    is_repeating = len(y) >= 4 * len(np.unique(y))
    is_often = len(beyond) >= max(_FEWEST_ITEMS, _MOST_BEYOND_GOLD * len(y))
    # A class on each side that the other lacks: one scale is shifted, or a class has two names.
    is_traded = len(beyond) >= 3 and not np.isin(y, votes.label).all()
    if is_repeating and (is_often or is_traded):
        raise InputError(
            f"The gold holds {quoted(votes.classes[np.unique(y)])}, but {len(beyond):,} of its "
            f"{len(y):,} items are voted {quoted(votes.classes[np.unique(beyond)])}. Put both on "
            "one scale, or give labels that mean no vote as abstain= (--abstain). `fusewise "
            f"estimate` takes judges on any scale. {_TRUST}"
        )


def _check_not_reversed(y: Ints, voted: Ints, n_classes: int) -> None:
    in_gold, in_votes = (np.bincount(each, minlength=n_classes) / len(y) for each in (y, voted))
    chance, agreement = in_gold @ in_votes, np.mean(y == voted)
    error = np.sqrt(chance * (1 - chance) / len(y))
    if agreement < min(chance / 2, chance - _CLEARLY * error):
        raise InputError(
            f"The majority vote matches the gold on {agreement:.0%} of its items, where chance "
            f"would give {chance:.0%}. Check that both number the classes alike. {_TRUST}"
        )
