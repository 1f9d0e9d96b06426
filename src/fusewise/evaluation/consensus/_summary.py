"""Everything that can be said of a fitted consensus."""

import numpy as np

from fusewise.data.votes._gold import Gold
from fusewise.data.votes._votes import Votes
from fusewise.evaluation.consensus._results import ClassCount, ConsensusSummary, Doubt
from fusewise.evaluation.consensus._sources import near_copies, voters
from fusewise.evaluation.consensus._verdict import gold_scores, judge_consensus
from fusewise.methods.consensus._model import ConsensusModel
from fusewise.methods.consensus._shares import NOT_RANDOM
from fusewise.runtime._arrays import Floats

_ITEMS_TO_LABEL = 20


def summarise_consensus(
    model: ConsensusModel, votes: Votes, proba: Floats, gold: Gold, random_state: int = 0
) -> ConsensusSummary:
    """`votes` and `gold` are those of the fit, and `proba` is the model's answer for them.

    The sentence is left for the report to word.
    """
    names, decided = [str(name) for name in votes.classes], proba.argmax(axis=1)
    scores, warnings = [], []
    shares: list[tuple[float | None, ...]] = [(None, None, None)] * len(names)
    if model.survey:
        panel = model.panel.predict(votes)
        scores = gold_scores(votes, panel, gold, random_state)
        shares = list(model.survey.shares(panel, 0.95))
        if model.survey.is_unlike(panel):
            warnings.append(NOT_RANDOM)
    n_voters = int(np.count_nonzero(np.bincount(votes.source)))
    counts = np.bincount(decided, minlength=len(names)).tolist()
    return ConsensusSummary(
        verdict=judge_consensus(scores, len(gold.rows), n_voters),
        sentence="",
        items=len(votes),
        votes=len(votes.item),
        gold=len(gold.rows),
        scores=scores,
        classes=[ClassCount(n, c, *s) for n, c, s in zip(names, counts, shares, strict=True)],
        sources=voters(votes, decided, gold, model.reliability, model.is_rule),
        near_copies=near_copies(votes, model.is_rule),
        label_next=_doubts(votes, proba, gold, names),
        warnings=warnings,
    )


def _doubts(votes: Votes, proba: Floats, gold: Gold, names: list[str]) -> list[Doubt]:
    confidence = proba.max(axis=1)
    open_rows = np.delete(np.arange(len(votes)), gold.rows)
    rows = open_rows[np.argsort(confidence[open_rows], kind="stable")[:_ITEMS_TO_LABEL]]
    return [
        Doubt(
            str(votes.ids[row]),
            names[proba[row].argmax()],
            float(confidence[row]),
            {names[k]: int(own[k]) for k in np.argsort(-own, kind="stable") if own[k]},
        )
        for row, own in zip(rows, votes.take(rows).counts(), strict=True)
    ]
