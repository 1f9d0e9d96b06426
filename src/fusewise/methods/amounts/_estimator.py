"""`RegressionFusion`."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from sklearn.base import RegressorMixin

from fusewise.core._fusion import Fusion
from fusewise.core._sample import Sample
from fusewise.data._alignment import ScoredByIndex, aligned
from fusewise.health._trust import Trust
from fusewise.methods._by_rule import RuleEstimator, as_line
from fusewise.methods.amounts._fit import fit_blend, mean_blend
from fusewise.methods.amounts._intervals import calibrated, with_intervals
from fusewise.methods.amounts._model import AmountModel
from fusewise.runtime._arrays import Floats
from fusewise.runtime._public import public
from fusewise.tasks._amounts import Amounts


@public()
class RegressionFusion(ScoredByIndex, RegressorMixin, RuleEstimator):
    """Fuse predicted amounts by a regularised linear blend, with conformal intervals.

    Scores are rows × sources, or a dict of columns.

    Parameters
    ----------
    metric : str, function or Metric, default="rmse"
        What the fit aims at. Or "mae", "r2", "rmsle", "mape", "pinball@0.9" for a quantile, or
        "ndcg@10" within the `groups` of `fit`.
    monotone : bool, default=False
        Guarantee that no higher prediction lowers the result.
    rule : {"auto", "mean", "recalibrated", "best-single"}, function or estimator, default="auto"
        "recalibrated" and "best-single" use the best source only, with a fitted line or as it is.
        A rule of your own takes rows × sources, and has intervals only after `conformalize`.
    weights : dict or sequence, optional
        For "mean", which needs no `y`: each source's weight, by name or in order.
    max_sources : int, optional
        Fuse only this many, those that blend best. `sources_` names them, and no others are needed.
    trust : bool or names of sources, default=False
        Take these sources, or all, as they are: the audit neither repairs nor refuses them.

    Attributes
    ----------
    sources_, weights_, intercept_

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(50, 10, 500)
    >>> scores = {"near": y + rng.normal(0, 1, 500), "far": y + rng.normal(0, 3, 500)}
    >>> RegressionFusion().fit(scores, y).weights_.round(1)
    array([0.9, 0.1])
    """

    _task = Amounts

    def __init__(
        self,
        *,
        metric: Any = "rmse",
        monotone: bool = False,
        rule: Any = "auto",
        weights: Any = None,
        max_sources: int | None = None,
        trust: Trust = False,
    ) -> None:
        self.metric = metric
        self.monotone = monotone
        self.rule = rule
        self.weights = weights
        self.max_sources = max_sources
        self.trust = trust

    def predict_interval(self, scores: Any, coverage: float = 0.9) -> Floats:
        """Rows × (low, high), which hold the amount in the share `coverage` of rows, on average.

        They rest on the training errors, or on those of `conformalize`. They widen with the amount
        if those errors do, and keep to the truth's bounds: a sign, a share's range, a scale's ends.
        """
        return self._answer(scores).interval(coverage)

    def conformalize(self, scores: Any, y: Any) -> Self:
        """Calibrate `predict_interval` on rows that `fit` did not see, which makes it exact."""
        answer, fusion = self._answer(scores), self._fusion
        (y,) = aligned(scores=scores, y=y)
        inputs = fusion.inputs(answer.scores)
        truth = fusion.task.encode(y, len(inputs))
        self._check_held_out(scores, truth, "the intervals would cover less than they promise")
        model = cast(AmountModel, fusion.model)
        if fusion.trained_on is None:  # these are the first true amounts that it sees
            model = with_intervals(model, inputs, truth[:, 0], 0)
        else:
            model = calibrated(model, inputs, truth[:, 0])
        return self._adopt(replace(fusion, model=model))

    def learn(self, sample: Sample) -> AmountModel:
        scores, is_median = sample.scores[:, :, 0], sample.task.aim(self.metric) == "mae"
        if not sample.labelled:
            return mean_blend(self._shares(sample), sample.prior[0])
        y, weight, freedom = sample.truth[:, 0], sample.weight, 0.0
        if self._is_learning:
            model, freedom = fit_blend(scores, y, weight, is_median, self.monotone)
        elif is_median:
            usual = np.quantile(y, 0.5, weights=weight, method="inverted_cdf")
            model = mean_blend(self._shares(sample), usual)
        else:
            model = mean_blend(self._shares(sample), sample.prior[0])
        model = with_intervals(model, sample.scores, y, freedom)
        # Nothing says how far such a rule's errors in training understate those to come.
        return replace(model, errors=np.empty(0)) if self._runs_code else model

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        return as_line(fusion, cast(AmountModel, fusion.model))
