"""`VoteFusion`: hard and soft weighted votes."""

import warnings
from typing import Any

import numpy as np

from fusewise.combiners._base import Combiner, Takes
from fusewise.combiners._explanation import Reason
from fusewise.combiners._sample import Sample
from fusewise.combiners._state import State
from fusewise.combiners._voting import AUTHORITIES, ballots, shares, source_accuracies, tally
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import FusewiseWarning, InputError, check_choice


class VoteFusion(Combiner):
    """A vote among the sources, weighted by their accuracy.

    The result is each class's share of the vote, which is not a calibrated probability. An absent
    source does not vote, and a row without votes gets the class prior.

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
    pos_label : label, optional
        The class that a lone column scores; by default the second.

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
    ) -> None:
        self.weighting = weighting
        self.soft = soft
        self.use_prior = use_prior
        self.pos_label = pos_label

    @property
    def weights_(self) -> Floats:
        return self._authority / self._authority.sum()

    def _takes(self) -> Takes:
        check_choice("weighting", self.weighting, AUTHORITIES)
        if self.use_prior and self.weighting != "weighted-majority":
            raise InputError('use_prior needs weighting="weighted-majority". Change one of them.')
        return Takes(absent=True, unlabelled=self.weighting == "plurality")

    def _fit(self, sample: Sample) -> None:
        accuracy = source_accuracies(sample.scores, sample.y, sample.weight)
        self._authority = AUTHORITIES[self.weighting](accuracy, sample.n_classes, len(sample))
        if self._authority.max() < 1e-12:
            warnings.warn(
                "No source is better than chance, so all get equal votes. Check that the scores "
                "are for the right classes.",
                FusewiseWarning,
                stacklevel=3,
            )
            self._authority = np.ones(sample.n_sources)

    def _proba(self, scores: Floats) -> Floats:
        support = tally(ballots(scores, self.soft), self._authority)
        if self.use_prior:
            support = np.where(self.class_prior_ > 0, support, -np.inf)
            support = self.class_prior_ * np.exp(support - support.max(axis=1, keepdims=True))
        return shares(support, self.class_prior_)

    def _explain(self, scores: Floats) -> dict[str, Reason]:
        absent = np.isnan(scores[:, :, 0])
        votes = np.ma.MaskedArray(self.classes_[scores.argmax(axis=2)], mask=absent)
        return {
            "vote": Reason(votes, "each source's best class", ("source",)),
            "weight": Reason(self.weights_ * ~absent, "the weight of its vote", ("source",)),
        }

    def _export(self) -> dict[str, Any]:
        return {"authority": self._authority}

    def _restore(self, state: State) -> None:
        self._authority = state.floats("authority", self._shape[:1], 0, 1e3)
        state.require("authority", self._authority.any(), "is all zero")
