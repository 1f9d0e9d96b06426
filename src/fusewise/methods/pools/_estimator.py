"""`PoolFusion`: the classical rules for pooling scores."""

from numbers import Integral
from typing import Any, cast

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._sample import Sample
from fusewise.data._names import source_shares
from fusewise.health._trust import Trust
from fusewise.methods.pools._fit import fit_best_source, fit_ranks, greedy_weights
from fusewise.methods.pools._model import FIXED_POOLS, FixedPool, Mean, Pool
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._public import public
from fusewise.scoring._metrics import check_metric

_LEARNED = ("best-single", "greedy")


@public()
class PoolFusion(Combiner):
    """Pool the sources' scores class by class, and scale each row to sum to 1.

    Absent sources are passed over, and a row without any gets the class prior.

    Parameters
    ----------
    rule : str, default="mean"
        "mean", "max", "min", "median" or "product" of the probabilities. "rank" is the mean rank
        of the scores, on any scale, among those seen in `fit`. These need no labels.
        "best-single" is the best source that is present, and "greedy" the weighted mean that
        ensemble selection with replacement finds (Caruana et al. 2004).
    metric : str, function or Metric, default="log_loss"
        What "best-single" and "greedy" go by.
    n_rounds : int, default=25
        The most sources that "greedy" draws.
    weights : dict or sequence, optional
        For "mean" and "rank": each source's weight, by name or in order. Only ratios matter.
    pos_label, trust
        As for `Combiner`.

    Attributes
    ----------
    weights_ : array of sources
        Each source's share.
    """

    def __init__(
        self,
        *,
        rule: str = "mean",
        metric: Any = "log_loss",
        n_rounds: int = 25,
        weights: Any = None,
        pos_label: Any = None,
        trust: Trust = False,
    ) -> None:
        self.rule = rule
        self.metric = metric
        self.n_rounds = n_rounds
        self.weights = weights
        self.pos_label = pos_label
        self.trust = trust

    def takes(self) -> Takes:
        check_choice("rule", self.rule, ("mean", *FIXED_POOLS, "rank", *_LEARNED))
        check_metric(self.metric)
        if not isinstance(self.n_rounds, Integral) or self.n_rounds < 1:
            raise InputError(f"n_rounds is {self.n_rounds!r}. Give a whole number, at least 1.")
        if self.weights is not None and self.rule not in ("mean", "rank"):
            raise InputError(f'The rule "{self.rule}" takes no weights. Use "mean" or "rank".')
        learns = self.rule in _LEARNED
        return Takes(absent=True, any_scale=self.rule == "rank", unlabelled=not learns)

    def learn(self, sample: Sample) -> Pool:
        if self.rule in _LEARNED:
            metric = sample.task.metric(self.metric)
            if self.rule == "best-single":
                return fit_best_source(sample, metric)
            return Mean(prior=sample.prior, weights=greedy_weights(sample, metric, self.n_rounds))
        shares = source_shares(self.weights, self.sources_)
        if self.rule == "rank":
            return fit_ranks(sample, shares)
        if self.rule == "mean":
            return Mean(prior=sample.prior, weights=shares)
        return FixedPool(prior=sample.prior, weights=shares, rule=self.rule)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        return {"weights_": cast(Pool, fusion.model).weights}

    def _uses_one_source(self) -> bool:
        return self.rule == "best-single"
