"""`VoteFusion`: hard and soft weighted votes."""

import warnings
from typing import Any, cast

import numpy as np

from fusewise.methods._combiner import Combiner
from fusewise.methods._fusion import Fusion
from fusewise.methods._model import Takes
from fusewise.methods._sample import Sample
from fusewise.methods.votes._authority import AUTHORITIES, source_accuracies
from fusewise.methods.votes._model import Vote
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

    def takes(self) -> Takes:
        check_choice("weighting", self.weighting, AUTHORITIES)
        if self.use_prior and self.weighting != "weighted-majority":
            raise InputError('use_prior needs weighting="weighted-majority". Change one of them.')
        return Takes(absent=True, unlabelled=self.weighting == "plurality")

    def learn(self, sample: Sample) -> Vote:
        accuracy = source_accuracies(sample.scores, sample.y, sample.weight)
        authority = AUTHORITIES[self.weighting](accuracy, sample.n_classes, len(sample))
        if authority.max() < 1e-12:
            warnings.warn(
                "No source is better than chance, so all get equal votes. Check that the scores "
                "are for the right classes.",
                FusewiseWarning,
                stacklevel=5,
            )
            authority = np.ones(sample.n_sources)
        return Vote(authority, bool(self.soft), bool(self.use_prior), sample.prior)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        return {"weights_": cast(Vote, fusion.model).weights}
