"""What a consensus keeps, and how it scores votes.

Arrays along "seats" have an entry for each source, and a last one that serves any new source.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fusewise.core._abilities import Counting
from fusewise.core._explanation import Reason
from fusewise.core._model import Model
from fusewise.core._table import register
from fusewise.data._predictions import Predictions
from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels, Shaped
from fusewise.runtime._numerics import softmax

Distribution = Annotated[Floats, Shaped("classes", 0, 1 + 1e-9)]
Tables = Annotated[Floats, Shaped("seats classes classes", -1e6, 1e6)]


@register("consensus.confusions")
@dataclass(frozen=True, eq=False)
class ConfusionPanel(Model):
    """`evidence[source, vote, class]` adds up; n votes count as n / (1 + (n - 1)·dependence).

    Fewer votes than is `usual` are tempered as that many are. Or else one more vote, in agreement
    but weaker than the others, would lower the confidence.
    """

    prior: Annotated[Floats, Shaped("classes", 1e-300, 1)]
    evidence: Tables
    dependence: Annotated[float, Shaped("", 0, 1 + 1e-9)]
    usual: Annotated[float, Shaped("", 1)] | None = None

    def predict(self, votes: Any) -> Floats:
        logits = np.log(self.prior) + summed(votes, self.evidence)
        sizes = votes.sizes
        others = np.where(sizes > 0, np.maximum(sizes, self.usual or 1) - 1, 0)
        return softmax(logits / (1 + others * self.dependence)[:, None])


@register("consensus.weights")
@dataclass(frozen=True, eq=False)
class WeightedPanel(Model):
    """Where the votes cannot fill tables: the shares of a weighted vote, with one for the prior."""

    prior: Annotated[Floats, Shaped("classes", 1e-300, 1)]
    weights: Annotated[Floats, Shaped("seats", 0, 1e6)]

    def predict(self, votes: Any) -> Floats:
        support = votes.counts(self.weights[seats(votes, self.weights)])
        support += self.prior
        support /= support.sum(axis=1, keepdims=True)
        return support


@dataclass(frozen=True, eq=False)
class Correction:
    """What gold teaches: new logits from the panel's probabilities p and an item's n votes.

    They are sharpness·ln p + bias + Σ (trust·[class = vote] + tables[vote, class]) / √n.
    An item without votes gets the probabilities `silent`.
    """

    unvoted: Distribution
    sharpness: Annotated[float, Shaped("", 0, 1e6)]
    bias: Annotated[Floats, Shaped("classes", -1e6, 1e6)]
    trust: Annotated[Floats, Shaped("seats", -1e6, 1e6)]
    tables: Tables | None
    silent: Distribution

    def proba(self, votes: Votes, panel: Floats) -> Floats:
        logits = log_proba(panel, self.unvoted)
        logits *= self.sharpness
        logits += self.bias
        roots = np.sqrt(np.maximum(votes.sizes, 1))
        logits += votes.counts(self.trust[seats(votes, self.trust)] / roots[votes.item])
        if self.tables is not None:
            logits += summed(votes, self.tables) / roots[:, None]
        proba = softmax(logits)
        proba[votes.sizes == 0] = self.silent
        return proba


@dataclass(frozen=True, eq=False)
class Shares:
    """By class, its share of the items of the fit, and the size of a sample as precise.

    `tally` recognises those items' votes.
    """

    tally: int
    n_gold: Annotated[int, Shaped("", 2)]
    estimate: Distribution
    size: Annotated[Floats, Shaped("classes", 1e-300)]
    looks_picked: bool


@dataclass(frozen=True, eq=False)
class Survey:
    """What some stored models hold in place of `Shares`: a line from probabilities to the gold.

    `seen` is the share in the gold and `foreseen` the mean probability there. `unexplained` is the
    part of the labels' variance that is left after a line of that `slope`. `sureness` is the mean
    of the greatest probability.
    """

    size: Annotated[int, Shaped("", 1)]
    seen: Distribution
    foreseen: Distribution
    slope: Distribution
    unexplained: Distribution
    sureness: Annotated[float, Shaped("", 0, 1 + 1e-9)]


@dataclass(frozen=True)
class VoteReading:
    """What was given to `Votes` in training, for reading new tables alike."""

    abstain: tuple[str, ...]
    columns: tuple[str, ...]
    question: str | None = None

    def columns_in(self, names: Iterable[str]) -> tuple[str, ...] | None:
        return self.columns if self.columns and set(self.columns) <= set(names) else None


@register("consensus")
@dataclass(frozen=True, eq=False)
class ConsensusModel(Counting):
    """The `panel` has seen no gold. A fit on scores, not votes, has no `reading`.

    To the panel, each source's votes are runs of its `originals` entry, or nothing if that is -1.
    """

    panel: ConfusionPanel | WeightedPanel
    correction: Correction | None
    survey: Survey | None
    is_rule: Annotated[Bools, Shaped("sources")]
    reliability: Annotated[Floats, Shaped("sources", 0, 1 + 1e-9)]
    reading: VoteReading | None = None
    originals: Annotated[Ints, Shaped("sources", -1, "sources")] | None = None
    shares: Shares | None = None

    def without_gold(self, votes: Votes) -> Floats:
        return self.panel.predict(
            votes if self.originals is None else votes._merged(self.originals)
        )

    def votes_in(self, given: Any, classes: Labels) -> Votes | None:
        """A table is read as the one in training was."""
        if isinstance(given, Votes) or are_scores(given):
            return super().votes_in(given, classes)
        reading = self.reading or VoteReading((), ())
        columns = reading.columns_in(
            getattr(given, "columns", given if isinstance(given, dict) else ())
        )
        return Votes(given, classes=classes, abstain=reading.abstain or None, columns=columns)

    def predict(self, scores: Floats | Votes) -> Floats:
        votes = scores if isinstance(scores, Votes) else Votes._of_scores(scores)
        proba = self.without_gold(votes)
        return proba if self.correction is None else self.correction.proba(votes, proba)

    def _reasons(self, scores: Floats | Votes, classes: Labels) -> dict[str, Reason]:
        votes = scores if isinstance(scores, Votes) else Votes._of_scores(scores)
        proba = self.predict(votes)
        chosen, effect = proba.argmax(axis=1), np.zeros(votes.shape[:2])
        turn = np.arange(len(votes.item)) - np.searchsorted(votes.item, votes.item)
        for left_out in range(votes.sizes.max()):
            change = proba - self.predict(votes._with(turn != left_out))
            item, source = votes.item[turn == left_out], votes.source[turn == left_out]
            effect[item, source] = change[item, chosen[item]]
        meaning = "what its vote adds to the probability of the prediction"
        return {
            "vote": Reason(votes._by_source(classes), "each source's vote", ("source",)),
            "effect": Reason(effect, meaning, ("source",)),
        }


def are_scores(given: Any) -> bool:
    parts = given.values() if isinstance(given, dict) else ()
    is_by_class = any(getattr(part, "ndim", 0) == 2 for part in parts)
    return isinstance(given, Predictions) or getattr(given, "ndim", 0) == 3 or is_by_class


def log_proba(panel: Floats, unvoted: Floats) -> Floats:
    """A class that nobody voted for starts from its share of the gold."""
    logits = panel * (1 - unvoted.sum())
    logits += np.maximum(unvoted, 1e-300)
    return np.log(logits, out=logits)


def seats(votes: Votes, by_source: Floats) -> Ints:
    """Each vote's place in an array by source."""
    return np.minimum(votes.source, len(by_source) - 1)


def summed(votes: Votes, tables: Floats) -> Floats:
    """Σ tables[source, vote] over each item's votes, always in the order of the sources."""
    n_classes = tables.shape[2]
    cells = seats(votes, tables) * n_classes + votes.label
    total = np.empty((len(votes), n_classes))
    for code, column in enumerate(tables.reshape(-1, n_classes).T):
        total[:, code] = np.bincount(votes.item, np.ascontiguousarray(column)[cells], len(votes))
    return total
