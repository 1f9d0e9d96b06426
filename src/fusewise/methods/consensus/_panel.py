"""How far to trust each source, learned from the votes alone.

Judges get the confusion tables of Dawid and Skene (1979), with three changes. The tables shrink
towards the panel's. The estimate of the truth stays anchored to the vote shares, or it drifts
towards mistakes that sources share. And the result is tempered by how much they do share.
"""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from fusewise.data.votes._votes import Votes
from fusewise.methods.consensus._model import ConfusionPanel, WeightedPanel, softmax
from fusewise.runtime._arrays import Bools, Floats

_ANCHOR = 0.5  # the vote shares' part in the estimate of the truth
_PSEUDO_VOTES = 5  # that draw each source towards the panel
_PSEUDO_SHARE = 0.1  # and so many more for each of its own
_PER_CORRELATION = 5  # dependence for each unit of correlation between the sources' errors
_HIDDEN = 2  # dependence times the number of judges: what few sources share, they cannot show
_RULE_RELIABILITY = 0.9
_RULE_DEPENDENCE = 0.3

_VOTES_PER_CELL = 40  # of the panel's table; with fewer, sources get one weight each
_MOST_CELLS = 2_000_000
_ITEMS_PER_CELL = 80  # that a pair of sources must share for a test of independence
_NEARLY_NONE = 0.025  # the most correlation at which that test is made


def ballots(votes: Votes, values: Floats | None = None) -> sparse.csr_array:
    """Items × (source, class voted for)."""
    n_items, n_sources, n_classes = votes.shape
    values = np.ones(len(votes.item)) if values is None else values
    starts = np.concatenate([[0], np.cumsum(votes.sizes)])
    cells = votes.source * n_classes + votes.label
    return sparse.csr_array((values, cells, starts), (n_items, n_sources * n_classes))


def find_rules(votes: Votes) -> Bools:
    """The sources that only ever name one class, if most votes come from such sources.

    Among workers, such a source is more likely idle than a rule.
    """
    n_items, n_sources, n_classes = votes.shape
    used = np.zeros((n_sources, n_classes), bool)
    used[votes.source, votes.label] = True
    cast = np.bincount(votes.source, minlength=n_sources)
    like_rule = (used.sum(axis=1) < 2) & (cast < 0.95 * n_items)
    return like_rule & (2 * cast[like_rule & (cast >= 20)].sum() > cast.sum())


def has_room_for_tables(votes: Votes) -> bool:
    return (len(votes.sources) + 1) * len(votes.classes) ** 2 <= _MOST_CELLS


def fit_panel(votes: Votes, is_rule: Bools) -> ConfusionPanel | WeightedPanel:
    n_items, n_sources, n_classes = votes.shape
    cast = np.bincount(votes.source, minlength=n_sources)
    by_rules = cast[is_rule].sum() / cast.sum()
    rule_weights = _dempster(cast / n_items, n_classes)
    too_few = by_rules == 0 and len(votes.item) < _VOTES_PER_CELL * n_classes**2
    if too_few or not has_room_for_tables(votes):
        return _weighted(votes)
    rule_tables = rule_weights[is_rule, None, None] * np.eye(n_classes)
    if by_rules == 1:
        average = np.average(rule_weights, weights=cast) * np.eye(n_classes)
        evidence = np.tile(average, (n_sources + 1, 1, 1))
        evidence[:-1][is_rule] = rule_tables
        return ConfusionPanel(np.full(n_classes, 1 / n_classes), evidence, _RULE_DEPENDENCE)

    judges = _Judges(votes, is_rule, rule_tables)
    panel, truth = judges.fit(judges.shares, _ANCHOR, _PSEUDO_SHARE, 30, 1e-3)
    correlation = max(judges.error_correlation(truth), 0)
    if by_rules == 0 and correlation < _NEARLY_NONE and judges.can_test_independence():
        free, _ = judges.fit(truth, 0, 0, 300, 1e-5)
        if judges.fits_pairs(free):
            return free
    shared = _PER_CORRELATION * correlation + _HIDDEN / np.count_nonzero(cast[~is_rule])
    dependence = (1 - by_rules) * min(shared, 1) + by_rules * _RULE_DEPENDENCE
    return ConfusionPanel(panel.prior, panel.evidence, float(dependence))


def _dempster(coverage: Floats, n_classes: int) -> Floats:
    """A rule's vote is evidence of mass a for its class. The more a rule fires, the less it says.

    Dempster's rule then multiplies that class's plausibility by a constant; this is its logarithm,
    with the remaining mass 1 - a spread evenly.
    """
    mass = _RULE_RELIABILITY * (1 - np.minimum(coverage, 0.95))
    return np.log1p(n_classes * mass / (1 - mass))


class _Judges:
    """The votes as a sparse matrix, with the steps of the fit. Tables are [source, vote, class]."""

    def __init__(self, votes: Votes, is_rule: Bools, rule_tables: Floats) -> None:
        _, self.n_sources, self.n_classes = votes.shape
        self.is_rule, self.rule_tables = is_rule, rule_tables
        self.sizes, self.ballots = votes.sizes, ballots(votes)
        self.shares = votes.counts() / np.maximum(self.sizes, 1)[:, None]
        # A lone vote would only confirm itself.
        self.telling = self.ballots
        if is_rule.any() or (self.sizes == 1).any():
            telling = (self.sizes > 1)[votes.item] & ~is_rule[votes.source]
            self.telling = ballots(votes, telling.astype(float))
        self.has_votes = (self.sizes > 0).astype(float)

    def counts(self, truth: Floats) -> Floats:
        return (self.telling.T @ truth).reshape(self.n_sources, self.n_classes, self.n_classes)

    def fit(
        self, truth: Floats, anchor: float, pseudo_share: float, rounds: int, tolerance: float
    ) -> tuple[ConfusionPanel, Floats]:
        """The untempered panel, and its probabilities."""
        anchored = anchor * self.shares
        for _ in range(rounds):
            prior = self.has_votes @ truth + 1
            prior /= prior.sum()
            evidence = np.log(_shrunk(self.counts(truth), pseudo_share))
            evidence[:-1][self.is_rule] = self.rule_tables
            logits = self.ballots @ evidence[:-1].reshape(-1, self.n_classes)
            logits += np.log(prior)
            proba = softmax(logits)
            truth, before = (1 - anchor) * proba + anchored, truth
            if np.abs(truth - before).mean() * self.n_classes < tolerance:
                break
        return ConfusionPanel(prior, evidence, 0.0), proba

    def error_correlation(self, truth: Floats) -> float:
        """Between two sources' errors on an item, given its class; 0 for independent sources."""
        counts = self.counts(truth)
        right = np.einsum("mkk->mk", counts) / np.maximum(counts.sum(axis=1), 1e-9)
        surprise = (np.eye(self.n_classes) - right[:, None, :]).reshape(-1, self.n_classes)
        total, squares = self.telling @ surprise, self.telling @ surprise**2
        own = np.einsum("nk,nk->n", truth, squares)
        most = own @ np.maximum(self.telling.sum(axis=1) - 1, 0)
        return float((np.vdot(truth, total**2) - own.sum()) / most) if most > 0 else 1.0

    def can_test_independence(self) -> bool:
        """Any three sources can be fitted as independent."""
        shared = self.sizes @ (self.sizes - 1) / max(self.n_sources * (self.n_sources - 1), 1)
        return bool(self.n_sources > 3 and shared >= _ITEMS_PER_CELL * self.n_classes**2)

    def fits_pairs(self, panel: ConfusionPanel) -> bool:
        """Whether independence explains how pairs of sources vote, by a chi-square test."""
        n_sources, n_classes = self.n_sources, self.n_classes
        seen = (self.ballots.T @ self.ballots).toarray().reshape((n_sources, n_classes) * 2)
        tables = np.exp(panel.evidence[:-1])
        expected = np.einsum("avk,bwk->avbw", tables * panel.prior, tables, optimize=True)
        shared = seen.sum(axis=(1, 3), keepdims=True)
        expected *= shared
        misfit = ((seen - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 3))
        pairs = np.triu(shared[:, 0, :, 0] > 0, 1)
        freedom = (pairs.sum() - n_sources) * (n_classes - 1) ** 2 - (n_classes - 1)
        return bool(freedom > 0 and chdtrc(freedom, misfit[pairs].sum()) > 0.01)


def _shrunk(counts: Floats, pseudo_share: float) -> Floats:
    """P(vote | class) for each source, and last for a source with no votes yet."""
    n_classes = counts.shape[2]
    diagonal = np.eye(n_classes)
    pooled = counts.sum(axis=0) + 1 + n_classes * diagonal
    counts = np.concatenate([counts, np.zeros((1, n_classes, n_classes))])
    totals = counts.sum(axis=1, keepdims=True)
    average = np.trace(pooled) / pooled.sum()
    accuracy = _accuracy(np.einsum("mkk->m", counts), totals.sum(axis=(1, 2)), average)
    # The panel's pattern of mistakes, at the source's own rate.
    boost = _odds(accuracy) / _odds(average)
    expected = pooled * (1 + diagonal * (boost[:, None, None] - 1))
    expected /= expected.sum(axis=1, keepdims=True)
    pseudo = _PSEUDO_VOTES + pseudo_share * totals
    return (counts + pseudo * expected) / (totals + pseudo)


def _weighted(votes: Votes) -> WeightedPanel:
    """Each source weighs its log odds of being right, as judged by the weighted vote itself."""
    _, n_sources, n_classes = votes.shape
    _, choice = np.unique(votes.item * n_classes + votes.label, return_inverse=True)
    telling = (votes.sizes > 1)[votes.item]
    cast = np.bincount(votes.source, telling, n_sources + 1)
    weights = np.ones(n_sources + 1)
    for _ in range(3):
        each = weights[votes.source]
        support = np.bincount(choice, each)[choice]
        most = np.zeros(len(votes))
        np.maximum.at(most, votes.item, support)
        wins = support >= most[votes.item] - 1e-9
        credit = wins * support / np.bincount(votes.item, wins * each)[votes.item]
        right = np.bincount(votes.source, credit * telling, n_sources + 1)
        accuracy = _accuracy(right, cast, (right.sum() + 2) / (cast.sum() + 3))
        weights = np.maximum(np.log(_odds(accuracy) * (n_classes - 1)), 0.01)
        weights /= weights[votes.source].mean()
    prior = np.bincount(votes.label, 1 / votes.sizes[votes.item], n_classes) + 1
    return WeightedPanel(prior / prior.sum(), weights)


def _accuracy(right: np.ndarray, cast: np.ndarray, average: float) -> Floats:
    return (right + _PSEUDO_VOTES * average) / (cast + _PSEUDO_VOTES)


def _odds(share: Floats | float) -> Floats:
    return np.asarray(share / (1 - share))
