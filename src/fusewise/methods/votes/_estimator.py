"""`VoteFusion`: hard and soft weighted votes."""

from typing import Any, Self, cast

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._sample import Sample
from fusewise.data.votes._votes import Votes
from fusewise.health._trust import Trust
from fusewise.methods.votes._authority import AUTHORITIES, source_accuracies
from fusewise.methods.votes._counting import VoteCounter
from fusewise.methods.votes._model import Vote
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, check_choice, say
from fusewise.runtime._public import public
from fusewise.scoring._weights import check_weights


@public()
class VoteFusion(VoteCounter):
    """A vote among the sources, weighted by their accuracy.

    The result is each class's share of the vote, which is not a calibrated probability. An absent
    source does not vote, and a row without votes gets the class prior. It also takes `Votes`, with
    labels for some of the ids; a source that is new then gets the average authority.

    Parameters
    ----------
    weighting : str, default="plurality"
        A source of accuracy a, among C classes, has the authority: "plurality" 1; "accuracy" a;
        "rescaled" (C·a - 1)/(C - 1); "best-worst" (a - worst)/(best - worst);
        "quadratic-best-worst" its square; "weighted-majority" ln(a/(1 - a)) + ln(C - 1).
        A negative authority counts as 0. Only "plurality" needs no labels.
    soft : bool, default=False
        Split each vote by the source's probabilities, and not give it all to its best class.
    use_prior : bool, default=False
        For "weighted-majority": return softmax(ln prior + votes), the exact posterior for
        independent sources that spread their errors evenly.
    pos_label, trust
        As for `Combiner`.

    Attributes
    ----------
    weights_ : array of sources
        The authorities, scaled to sum to 1.
    """

    def __init__(
        self,
        *,
        weighting: str = "plurality",
        soft: bool = False,
        use_prior: bool = False,
        pos_label: Any = None,
        trust: Trust = False,
    ) -> None:
        self.weighting = weighting
        self.soft = soft
        self.use_prior = use_prior
        self.pos_label = pos_label
        self.trust = trust

    def takes(self) -> Takes:
        check_choice("weighting", self.weighting, AUTHORITIES)
        if self.use_prior and self.weighting != "weighted-majority":
            raise InputError('use_prior needs weighting="weighted-majority". Change one of them.')
        return Takes(absent=True, unlabelled=self.weighting == "plurality")

    def fit(
        self, scores: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn from out-of-fold scores, or from `Votes` and gold labels for some of their ids."""
        if not isinstance(scores, Votes):
            return super().fit(scores, y, sample_weight, groups)
        votes, gold = self._training_votes(scores, y)
        weight = check_weights(sample_weight, len(votes))[gold.rows]
        if not weight.any() and not self.takes().unlabelled:
            raise InputError(
                f"{self._title()} learns from labels, and has none. Give gold labels, or use "
                "ConsensusFusion, which needs none."
            )
        # One more label of each class, so that a few gold labels rule none out.
        prior = np.bincount(gold.y, weight, len(gold.classes)) + (weight.max(initial=0) or 1)
        model = self._weighed(votes.take(gold.rows), gold.y, weight, prior / prior.sum())
        return self._adopt_votes(votes, gold, model.prior, model)

    def learn(self, sample: Sample) -> Vote:
        return self._weighed(Votes._of_scores(sample.scores), sample.y, sample.weight, sample.prior)

    def _weighed(self, votes: Votes, y: Ints, weight: Floats, prior: Floats) -> Vote:
        accuracy = source_accuracies(votes, y, weight)
        authority = AUTHORITIES[self.weighting](accuracy, len(prior), len(y))
        if authority.max() < 1e-12:
            say("No source is better than chance, so all get equal votes.")
            authority = np.ones(len(authority))
        return Vote(authority, bool(self.soft), bool(self.use_prior), prior)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        return {"weights_": cast(Vote, fusion.model).weights}
