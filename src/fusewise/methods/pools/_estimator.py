"""`PoolFusion`: the classical rules for pooling scores."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple, cast

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._sample import Sample
from fusewise.data._names import source_shares
from fusewise.health._trust import Trust
from fusewise.methods.pools._fit import fit_best_source, fit_ranks, greedy_weights
from fusewise.methods.pools._model import FIXED_POOLS, FixedPool, Mean, Pool
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._public import public
from fusewise.scoring._metrics import check_metric, get_metric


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
    pos_label : label, optional
        The class that a lone column scores; by default the second.
    trust : bool or names of sources, default=False
        Take these sources, or all, as they are: the audit neither repairs nor refuses them.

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
        check_choice("rule", self.rule, _RULES)
        check_metric(self.metric)
        if not isinstance(self.n_rounds, Integral) or self.n_rounds < 1:
            raise InputError(f"n_rounds is {self.n_rounds!r}. Give a whole number, at least 1.")
        if self.weights is not None and not _RULES[self.rule].weighable:
            raise InputError(f'The rule "{self.rule}" takes no weights. Use "mean" or "rank".')
        return _RULES[self.rule].takes

    def learn(self, sample: Sample) -> Pool:
        return _RULES[self.rule].fit(self, sample)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        return {"weights_": cast(Pool, fusion.model).weights}

    def _uses_one_source(self) -> bool:
        return _RULES[self.rule].one_source

    def _shares(self) -> Floats:
        return source_shares(self.weights, self.sources_)

    def _mean(self, sample: Sample) -> Pool:
        return Mean(prior=sample.prior, weights=self._shares())

    def _fixed(self, sample: Sample) -> Pool:
        return FixedPool(prior=sample.prior, weights=self._shares(), rule=self.rule)

    def _rank(self, sample: Sample) -> Pool:
        return fit_ranks(sample, self._shares())

    def _best(self, sample: Sample) -> Pool:
        return fit_best_source(sample, get_metric(self.metric, sample.n_classes))

    def _greedy(self, sample: Sample) -> Pool:
        weights = greedy_weights(sample, get_metric(self.metric, sample.n_classes), self.n_rounds)
        return Mean(prior=sample.prior, weights=weights)


class _Rule(NamedTuple):
    fit: Callable[[PoolFusion, Sample], Pool]
    takes: Takes = Takes(absent=True, unlabelled=True)
    weighable: bool = False
    one_source: bool = False


_RULES = {
    "mean": _Rule(PoolFusion._mean, weighable=True),
    **dict.fromkeys(FIXED_POOLS, _Rule(PoolFusion._fixed)),
    "rank": _Rule(
        PoolFusion._rank, Takes(absent=True, any_scale=True, unlabelled=True), weighable=True
    ),
    "best-single": _Rule(PoolFusion._best, Takes(absent=True), one_source=True),
    "greedy": _Rule(PoolFusion._greedy, Takes(absent=True)),
}
