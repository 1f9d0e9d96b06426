"""How far to trust each source, learned from the votes alone.

Judges get the confusion tables of Dawid and Skene (1979), with three changes. The tables shrink
towards the panel's. The estimate of the truth stays anchored to the vote shares, or it drifts
towards mistakes that sources share. The more they share, the firmer is that anchor, and the more
the result is tempered.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fusewise.data.votes._votes import Votes
from fusewise.methods.consensus._model import ConfusionPanel, WeightedPanel
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._numerics import softmax

_ANCHOR = 0.5  # the vote shares' part in the estimate of the truth, where sources err together
_LEAST_ANCHOR = 0.1
_ANCHOR_PER_CORRELATION = 10
_PSEUDO_VOTES = 5  # that draw each source towards the panel
_PSEUDO_SHARE = 0.1  # and so many more for each of its votes
_PER_CORRELATION = 5  # dependence for each unit of correlation between the sources' errors
_HIDDEN = 2  # dependence times the number of judges: what few sources share, they cannot show
_RULE_RELIABILITY = 0.9
_RULE_DEPENDENCE = 0.3
_RULE_PRIOR = 0.1  # a power of the class shares, which only break ties: rules miss whole classes

_VOTES_PER_CELL = 40  # of the panel's table; with fewer, sources get one weight each
_MOST_CELLS = 2_000_000
_NEIGHBOURLY = 0.85  # how far apart unlike grades lie at most, over what chance would give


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
    too_few = by_rules == 0 and len(votes.item) < _VOTES_PER_CELL * n_classes**2
    medians = _median_grades(votes) if too_few and has_room_for_tables(votes) else None
    if (too_few and medians is None) or not has_room_for_tables(votes):
        return _weighted(votes)
    usual = float(np.median(votes.sizes[votes.sizes > 0]))
    rule_weights = _dempster(cast[is_rule] / n_items, n_classes)
    rule_tables = rule_weights[:, None, None] * np.eye(n_classes)
    if by_rules == 1:
        average = np.average(rule_weights, weights=cast[is_rule]) * np.eye(n_classes)
        evidence = np.tile(average, (n_sources + 1, 1, 1))
        evidence[:-1][is_rule] = rule_tables
        panel = ConfusionPanel(np.full(n_classes, 1 / n_classes), evidence, _RULE_DEPENDENCE, usual)
        prior = panel.predict(votes).mean(axis=0) ** _RULE_PRIOR
        return replace(panel, prior=prior / prior.sum())

    judges = _Judges(votes, is_rule, rule_tables)
    shares = judges.shares if medians is None else medians
    panel, truth = judges.fit(shares, shares, _ANCHOR)
    correlation = max(judges.error_correlation(truth), 0)
    anchor = max(_ANCHOR_PER_CORRELATION * correlation, _LEAST_ANCHOR)
    if anchor < _ANCHOR and by_rules == 0 and not too_few:
        panel, _ = judges.fit(truth, shares, anchor)
    shared = _PER_CORRELATION * correlation + _HIDDEN / np.count_nonzero(cast[~is_rule])
    dependence = (1 - by_rules) * min(shared, 1) + by_rules * _RULE_DEPENDENCE
    return ConfusionPanel(panel.prior, panel.evidence, float(dependence), usual)


def _median_grades(votes: Votes) -> Floats | None:
    """Each item's median vote as shares, if unlike votes on an item tend to be neighbours.

    Many votes teach the tables that; few need to be told.
    """
    ranks = votes._ranks()
    if ranks is None or len(ranks) < 3:
        return None
    counts = votes.counts()[:, np.argsort(ranks)]
    distance = np.abs(np.subtract.outer(np.arange(len(ranks)), np.arange(len(ranks))))
    totals = counts.sum(axis=0)
    seen, by_chance = ((distance > 0) * t for t in (counts.T @ counts, np.outer(totals, totals)))
    if not seen.any():
        return None
    if np.average(distance, weights=seen) > _NEIGHBOURLY * np.average(distance, weights=by_chance):
        return None
    # Of an even number of votes, the two in the middle get a half each.
    lead = 2 * counts.cumsum(axis=1) - votes.sizes[:, None]
    shares = np.diff((np.sign(lead) + 1) / 2, axis=1, prepend=0)
    return shares[:, ranks] * (votes.sizes > 0)[:, None]


def _dempster(coverage: Floats, n_classes: int) -> Floats:
    """A rule's vote is evidence of mass a for its class. The more a rule fires, the less it says.

    Dempster's rule then multiplies that class's plausibility by a constant; this is its logarithm,
    with the remaining mass 1 - a spread evenly.
    """
    # Which of two broad rules fires more depends on how common their classes are.
    if (is_broad := coverage > 0.5).any():
        coverage = np.where(is_broad, coverage[is_broad].mean(), coverage)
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

    def fit(self, truth: Floats, shares: Floats, anchor: float) -> tuple[ConfusionPanel, Floats]:
        """The untempered panel, and its probabilities."""
        anchored = anchor * shares
        for _ in range(30):
            prior = self.has_votes @ truth + 1
            prior /= prior.sum()
            evidence = np.log(_shrunk(self.counts(truth)))
            evidence[:-1][self.is_rule] = self.rule_tables
            logits = self.ballots @ evidence[:-1].reshape(-1, self.n_classes)
            logits += np.log(prior)
            proba = softmax(logits)
            truth, before = (1 - anchor) * proba + anchored, truth
            if np.abs(truth - before).mean() * self.n_classes < 1e-3:
                break
        return ConfusionPanel(prior, evidence, 0.0), proba

    def error_correlation(self, truth: Floats) -> float:
        """Between two sources' errors on an item, given its class; 0 for independent sources."""
        counts = self.counts(truth)
        right = np.einsum("mkk->mk", counts) / np.maximum(counts.sum(axis=1), 1e-9)
        surprise = (np.eye(self.n_classes) - right[:, None, :]).reshape(-1, self.n_classes)
        total, squares = self.telling @ surprise, self.telling @ surprise**2
        alone = np.einsum("nk,nk->n", truth, squares)
        most = alone @ np.maximum(self.telling.sum(axis=1) - 1, 0)
        return float((np.vdot(truth, total**2) - alone.sum()) / most) if most > 0 else 1.0


def _shrunk(counts: Floats) -> Floats:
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
    pseudo = _PSEUDO_VOTES + _PSEUDO_SHARE * totals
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
