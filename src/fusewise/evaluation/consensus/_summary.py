"""Everything that can be said of a fitted consensus."""

import numpy as np

from fusewise.data.votes._gold import Gold
from fusewise.data.votes._votes import Votes
from fusewise.evaluation.consensus._results import ClassCount, ConsensusSummary, Doubt
from fusewise.evaluation.consensus._sources import near_copies, voters
from fusewise.evaluation.consensus._verdict import best_source, gold_scores, judge_consensus
from fusewise.methods.consensus._model import ConsensusModel
from fusewise.methods.consensus._shares import with_intervals
from fusewise.runtime._arrays import Floats

_ITEMS_TO_LABEL = 20


def summarise_consensus(
    model: ConsensusModel, votes: Votes, proba: Floats, gold: Gold, random_state: int, trust: bool
) -> ConsensusSummary:
    """`votes` and `gold` are those of the fit, and `proba` is the model's answer for them.

    The sentence is left for the report to word.
    """
    names, decided = [str(name) for name in votes.classes], proba.argmax(axis=1)
    is_picked = model.shares is not None and model.shares.looks_picked and not trust
    scores = []
    shares: list[tuple[float | None, ...]] = [(None, None, None)] * len(names)
    if len(gold.rows) and not is_picked:
        scores = gold_scores(votes, model.without_gold(votes), gold, random_state)
    if model.shares is not None and not is_picked:
        shares = list(with_intervals(model.shares, 0.95))
    decided[gold.rows] = gold.y
    n_voters = int(np.count_nonzero(np.bincount(votes.source)))
    counts = np.bincount(decided, minlength=len(names)).tolist()
    return ConsensusSummary(
        verdict=judge_consensus(scores, len(gold.rows), n_voters),
        sentence="",
        items=len(votes),
        votes=len(votes.item),
        gold=len(gold.rows),
        looks_picked=is_picked,
        scores=scores,
        best_source=best_source(votes, gold) if scores else None,
        classes=[ClassCount(n, c, *s) for n, c, s in zip(names, counts, shares, strict=True)],
        sources=voters(votes, decided, gold, model.reliability, model.is_rule),
        near_copies=near_copies(votes, model.is_rule, model.originals),
        label_next=_doubts(votes, proba, gold, names),
        warnings=[],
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
            {names[k]: int(counts[k]) for k in np.argsort(-counts, kind="stable") if counts[k]},
        )
        for row, counts in zip(rows, votes.take(rows).counts(), strict=True)
    ]
