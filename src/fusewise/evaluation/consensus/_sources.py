"""What each source of a consensus does, and which ones copy each other."""

import numpy as np

from fusewise.data.votes._gold import Gold
from fusewise.data.votes._votes import Votes
from fusewise.evaluation.consensus._results import Confusion, NearCopy, Voter
from fusewise.methods.consensus._copies import compare_sources
from fusewise.runtime._arrays import Bools, Floats, Ints

_GOLD_VOTES_PER_CLASS = 10  # with fewer, a source's confusions are against the consensus
_MOST_CONFUSIONS = 64
_MOST_DISAGREEMENT = 0.05
_OF_USUAL_DISAGREEMENT = 0.25


def voters(
    votes: Votes, decided: Ints, gold: Gold, reliability: Floats, is_rule: Bools
) -> list[Voter]:
    """Busiest first, and of equally busy sources the more reliable."""
    n_items, n_sources, n_classes = votes.shape
    truth = np.full(n_items, -1)
    truth[gold.rows] = gold.y
    truth = truth[votes.item]
    cast = np.bincount(votes.source, minlength=n_sources)
    checked = np.bincount(votes.source[truth >= 0], minlength=n_sources)
    right = np.bincount(votes.source[truth == votes.label], minlength=n_sources)
    on_gold = (checked >= np.minimum(cast, _GOLD_VOTES_PER_CLASS * n_classes)) & (checked > 0)
    truth = np.where(on_gold[votes.source] | (truth >= 0), truth, decided[votes.item])
    confusions = _confusions(votes, truth)
    return [
        Voter(
            votes.sources[m],
            bool(is_rule[m]),
            int(cast[m]),
            float(cast[m] / n_items),
            float(reliability[m]),
            int(checked[m]),
            float(right[m] / checked[m]) if checked[m] else None,
            bool(on_gold[m]),
            confusions[m],
        )
        for m in np.lexsort((-reliability, -cast))
    ]


def _confusions(votes: Votes, truth: Ints) -> list[list[Confusion]]:
    _, n_sources, n_classes = votes.shape
    shape, known = (n_sources, n_classes, n_classes), truth >= 0
    cells = np.ravel_multi_index((votes.source[known], truth[known], votes.label[known]), shape)
    cells, counts = np.unique(cells, return_counts=True)
    source, true, vote = np.unravel_index(cells, shape)
    if n_classes**2 > _MOST_CONFUSIONS:  # no room for the whole table: keep the mistakes
        counts = counts * (true != vote)
    names = [str(name) for name in votes.classes]
    found: list[list[Confusion]] = [[] for _ in range(n_sources)]
    for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        if len(kept := found[source[at]]) < _MOST_CONFUSIONS:
            kept.append(Confusion(names[true[at]], names[vote[at]], int(counts[at])))
    return found


def near_copies(votes: Votes, is_rule: Bools, originals: Ints | None) -> list[NearCopy]:
    """Those that the fit counts as one, and any others that agree far more than is usual."""
    sources, items, differ = compare_sources(votes, is_rule)
    if np.isnan(differ).all():
        return []
    limit = min(_MOST_DISAGREEMENT, _OF_USUAL_DISAGREEMENT * np.nanmean(differ))
    family = sources if originals is None else originals[sources]
    counts_once = (family[:, None] == family) & (family >= 0)
    is_copy = np.tril((differ <= limit) | (counts_once & ~np.isnan(differ)))
    found = []
    for m in np.flatnonzero(is_copy.any(axis=1)):
        other = np.where(is_copy[m], differ[m], np.inf).argmin()
        name, original = (votes.sources[sources[each]] for each in (m, other))
        agreement, n_items = float(1 - differ[m, other]), int(items[m, other])
        found.append(NearCopy(name, original, agreement, n_items, bool(counts_once[m, other])))
    return found
