"""Whether a consensus beats the majority vote and the best source, on gold it has not seen."""

import numpy as np

from fusewise.data.votes._gold import Gold
from fusewise.data.votes._votes import Votes
from fusewise.evaluation._intervals import Scored, paired_gain
from fusewise.evaluation._results import verdict_on
from fusewise.evaluation.consensus._results import ConsensusVerdict, GoldScore
from fusewise.methods.consensus._correction import Corrector
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._progress import progress
from fusewise.scoring._folds import stratified_folds

_FOLDS = 5
FEWEST_TO_JUDGE = 20


def gold_scores(votes: Votes, panel: Floats, gold: Gold, random_state: int) -> list[GoldScore]:
    """`panel` never saw the gold, so only the correction and the best source are refitted."""
    if len(np.unique(gold.y)) < 2:
        return []
    corrector, known = Corrector(votes, panel), votes.take(gold.rows)
    folds = stratified_folds(gold.y, _FOLDS, ids=known.ids, random_state=random_state)
    fused, best = np.empty((2, len(known)))
    with progress("Checking against the gold", len(folds)) as advance:
        for train, test in folds:
            correction, held_out = corrector.fit(gold.rows[train], gold.y[train]), known.take(test)
            fused[test] = credit(correction.proba(held_out, panel[gold.rows[test]]), gold.y[test])
            chosen = _best_votes(known.take(train), gold.y[train], held_out)
            best[test] = credit(chosen, gold.y[test])
            advance()
    # On an item without votes, both baselines give the commonest class of the training gold.
    majority = np.where(known.sizes > 0, credit(known.counts(), gold.y), best)
    overlap = 1 + len(folds) / (len(folds) - 1)
    credits = {"consensus": fused, "majority vote": majority, "best source": best}
    return [
        GoldScore(name, float(each.mean()), paired_gain(_scored(fused), _scored(each), overlap))
        for name, each in credits.items()
    ]


def credit(support: Floats, y: Ints) -> Floats:
    """1 where the true class has the most support, shared among the classes of a tie."""
    leads = support >= support.max(axis=1, keepdims=True) - 1e-12
    return leads[np.arange(len(y)), y] / leads.sum(axis=1)


def best_source(votes: Votes, gold: Gold) -> str:
    return votes.sources[_accuracies(votes.take(gold.rows), gold.y).argmax()]


def _accuracies(votes: Votes, y: Ints) -> Floats:
    right = np.bincount(votes.source, votes.label == y[votes.item], len(votes.sources))
    return (right + 1) / (np.bincount(votes.source, minlength=len(votes.sources)) + 2)


def _best_votes(train: Votes, y: Ints, test: Votes) -> Floats:
    """On each item, the vote of the source that did best on `train` among those that voted."""
    accuracy = _accuracies(train, y)
    best = np.zeros(len(test))
    np.maximum.at(best, test.item, accuracy[test.source])
    last = np.full(len(test), -1)
    ties = np.flatnonzero(accuracy[test.source] == best[test.item])
    np.maximum.at(last, test.item[ties], ties)  # letting equals vote would be fusing them
    support = test.counts((np.arange(len(test.item)) == last[test.item]).astype(float))
    support[test.sizes == 0] = np.bincount(y, minlength=len(train.classes))
    return support


def _scored(credits: Floats) -> Scored:
    return Scored(float(credits.mean()), [(credits - credits.mean()) / len(credits)])


def judge_consensus(scores: list[GoldScore], n_gold: int, n_voters: int) -> ConsensusVerdict:
    if not scores:
        return "not_verified"
    _, majority, best = scores
    if n_gold < FEWEST_TO_JUDGE or n_voters < 2:
        return "no_clear_gain"
    verdict = verdict_on(majority.gain, best.gain)
    if majority.gain.sign < 0 and (best.gain.sign >= 0 or majority.accuracy >= best.accuracy):
        return "majority_is_better"
    return verdict
