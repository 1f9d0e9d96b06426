"""Sources that add nothing: copies of another, and those that always say the same."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Bools, Floats, Ints

_FEWEST_SHARED = 30
_MOST_TO_PAIR = 200
_NEARLY_ALL = 0.95  # of the items
_DISAGREEMENTS = (0.01, 0.05, 0.1, 0.2)  # the closest copies are settled first
_OF_OUTSIDERS_DISAGREEMENT = 0.5
_SHARED_ERRORS = 0.1  # a correlation


class Pairs(NamedTuple):
    """For each two of the busiest `sources`: the items compared, and the share of unlike votes.

    That share is NaN for two that have few items in common, and on the diagonal.
    """

    sources: Ints
    items: Floats
    disagreement: Floats


def compare_sources(votes: Votes, is_rule: Bools) -> Pairs:
    """Judges are compared on the items that both voted on, and rules wherever either fired."""
    n_items, n_sources, n_classes = votes.shape
    cast = np.bincount(votes.source, minlength=n_sources)
    busiest = np.sort(np.argsort(-cast, kind="stable")[:_MOST_TO_PAIR])
    place = np.full(n_sources, -1)
    place[busiest] = np.arange(len(busiest))
    votes = votes._with(place[votes.source] >= 0)

    def together(rows: Ints) -> Floats:
        marks = (np.ones(len(rows)), (rows, place[votes.source]))
        chosen = sparse.csr_array(marks, (rows.max(initial=0) + 1, len(busiest)))
        return (chosen.T @ chosen).toarray()

    choices = votes.item * n_classes + votes.label
    if n_items * n_classes > len(choices):
        choices = np.unique(choices, return_inverse=True)[1]
    both, same = together(votes.item), together(choices)
    either = cast[busiest, None] + cast[busiest] - both
    items = np.where(is_rule[busiest, None] | is_rule[busiest], either, both)
    differ = 1 - same / np.maximum(items, 1)
    differ[(items < _FEWEST_SHARED) | (2 * both < either)] = np.nan
    np.fill_diagonal(differ, np.nan)
    return Pairs(busiest, items, differ)


def find_originals(votes: Votes, is_rule: Bools) -> Ints | None:
    """For each source, the one that it is a run of, or -1 if it is constant. None if no source is.

    Judges may also agree because they are right. Then the others depart from them independently,
    so they count as copies only where the others depart from them together.
    """
    constant = _constant(votes)
    originals = np.where(constant, -1, np.arange(len(constant)))
    sources, _, differ = compare_sources(votes, is_rule)
    differ[constant[sources]] = differ[:, constant[sources]] = np.nan
    for most in _DISAGREEMENTS:
        families = connected_components(differ <= most, directed=False)[1]
        for family in np.flatnonzero(np.bincount(families) > 1):
            inside = families == family
            members = sources[inside]
            if len(np.unique(originals[members])) == 1:
                continue
            if is_rule[members].all():
                are_copies = most <= _DISAGREEMENTS[1]
            else:
                are_copies = _stand_apart(differ, inside) and _err_together(
                    votes._merged(originals), members
                )
            if are_copies:
                originals[members] = members[0]
    return None if np.array_equal(originals, np.arange(len(originals))) else originals


def _constant(votes: Votes) -> Bools:
    """The sources that give nearly every item a vote, and always the same; unless all do."""
    n_items, n_sources, _ = votes.shape
    cast = np.bincount(votes.source, minlength=n_sources)
    any_label = np.zeros(n_sources, np.intp)
    any_label[votes.source] = votes.label
    varies = np.bincount(votes.source, votes.label != any_label[votes.source], n_sources) > 0
    constant = ~varies & (cast >= max(_NEARLY_ALL * n_items, _FEWEST_SHARED))
    return constant & cast[~constant].any()


def _stand_apart(differ: Floats, inside: Bools) -> bool:
    within, without = differ[np.ix_(inside, inside)], differ[np.ix_(inside, ~inside)]
    if np.isnan(without).all():
        return False
    return bool(np.nanmean(within) <= _OF_OUTSIDERS_DISAGREEMENT * np.nanmean(without))


def _err_together(votes: Votes, members: Ints) -> bool:
    """Whether the other sources tend to depart from these on the same items."""
    inside = np.isin(votes.source, members)
    family = votes._with(inside)._merged(np.zeros(len(votes.sources), np.intp))
    said = np.full(len(votes), -1)
    said[family.item] = family.label
    others = votes._with(~inside & (said[votes.item] >= 0))
    departs = others.label != said[others.item]
    rates = np.bincount(others.source, departs) / np.maximum(np.bincount(others.source), 1)
    surprise = departs - rates[others.source]
    total, squares = (
        np.bincount(others.item, each, len(votes)) for each in (surprise, surprise**2)
    )
    return bool(
        total @ total - squares.sum() > _SHARED_ERRORS * squares @ (others.sizes - 1) + 1e-9
    )
