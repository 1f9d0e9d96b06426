"""New `Votes` for a fitted `Fusion`. It needs only NumPy."""

import copy
from typing import Any

import numpy as np

from fusewise.core._explanation import Explanation, Reason
from fusewise.core._fusion import Fusion
from fusewise.data.votes._forms import numbered
from fusewise.data.votes._labels import loose_key
from fusewise.data.votes._votes import Votes
from fusewise.runtime._errors import InputError, quoted, say

_MOST_EXPLAINED = 30_000_000


def arranged_votes(fusion: Fusion, votes: Votes) -> Votes:
    """In the order of the fit's classes and sources, with new sources last."""
    sources = fusion.layout.sources
    votes._check_size()
    fitted = {loose_key(name): name for name in set(sources) - set(votes.sources)}
    renamed = {
        name: fitted.pop(loose_key(name))
        for name in votes.sources
        if name not in sources and loose_key(name) in fitted
    }
    if renamed:
        say(f"{quoted(renamed, 3)} is read as the source {quoted(renamed.values(), 3)}.")
        votes = copy.copy(votes)
        votes.sources = tuple(renamed.get(name, name) for name in votes.sources)
    if len(votes.item) and set(sources).isdisjoint(votes.sources):
        strangers = f"None of the sources {quoted(votes.sources, 3)} was in the fit"
        is_unnamed = [*votes.sources] == numbered(len(votes.sources))
        if is_unnamed or len(votes.sources) == len(sources):
            raise InputError(
                f"{strangers}, which had {quoted(sources, 3)}. If they are the same, name them "
                "alike, as with Votes(table, sources=...). If they are others, fit again."
            )
        say(f"{strangers}, so each counts as an average one.")
    return votes._arranged(sources, fusion.layout.classes)


def explain_votes(fusion: Fusion, votes: Any) -> Explanation:
    """Of arranged votes. The sources that cast none of them are left out."""
    n_items, n_sources, _ = votes.shape
    if not 0 < n_items * n_sources <= _MOST_EXPLAINED:
        raise InputError(
            f"There are {n_items:,} items × {n_sources:,} sources to explain. Give at least one "
            f"item and at most {_MOST_EXPLAINED // n_sources:,}, as with votes.take(rows)."
        )
    proba, classes = fusion.model.predict(votes), fusion.layout.classes
    reasons = {
        "prediction": Reason(classes[proba.argmax(axis=1)], "the most probable class"),
        "probability": Reason(proba, "the fused probability of each class", ("class",)),
    }
    voters = np.unique(votes.source)
    for name, reason in fusion.model._reasons(votes, classes).items():
        reasons[name] = reason._replace(values=reason.values[:, voters])
    return Explanation(reasons, votes.ids, [votes.sources[m] for m in voters], classes)
