"""`RegressionFusion`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from fusewise.data._names import warn_of_indexes
from fusewise.runtime._arrays import Floats
from fusewise.targets._combiner import TargetCombiner
from fusewise.targets._fusion import TargetModel
from fusewise.targets._target import Target
from fusewise.targets.amounts._fit import fit_blend, mean_blend, with_errors
from fusewise.targets.amounts._target import Amounts


class RegressionFusion(RegressorMixin, TargetCombiner):
    """Fuse predicted amounts by a regularised linear blend, with conformal intervals.

    Scores are rows × sources, or a dict of columns.

    Parameters
    ----------
    metric : {"rmse", "mae", "r2"}, default="rmse"
    monotone : bool, default=False
        Guarantee that no higher prediction lowers the result.
    rule : {"auto", "mean", "recalibrated", "best-single"}, function or estimator, default="auto"
        "recalibrated" and "best-single" use the best source only, with a fitted line or as it is.
        A rule of your own takes rows × sources, and has intervals only after `conformalize`.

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

    _target = Amounts

    def __init__(self, *, metric: str = "rmse", monotone: bool = False, rule: Any = "auto") -> None:
        self.metric = metric
        self.monotone = monotone
        self.rule = rule

    def predict(self, scores: Any) -> Floats:
        """The fused amounts."""
        inputs = self._inputs(scores)
        return self._fusion.model.predict(inputs)[:, 0]

    def predict_interval(self, scores: Any, coverage: float = 0.9) -> Floats:
        """Rows × (low, high), which hold the amount in the share `coverage` of rows, on average.

        They rest on the training errors, or on those of `conformalize`.
        """
        inputs = self._inputs(scores)
        return self._fusion.model.interval(inputs, coverage)

    def conformalize(self, scores: Any, y: Any) -> Self:
        """Calibrate `predict_interval` on rows that `fit` did not see, which makes it exact."""
        values, fusion = self._inputs(scores)[:, :, 0], self._fusion
        warn_of_indexes(scores=scores, y=y)
        model = with_errors(fusion.model, values, fusion.layout.truth(y, len(values))[:, 0])
        return self._adopt(replace(fusion, model=model))

    def _model(
        self, inputs: Floats, y: Floats, weight: Floats, target: Target, learns: bool
    ) -> TargetModel:
        rows = np.ascontiguousarray(inputs[:, :, 0]), y[:, 0], weight, self.metric == "mae"
        model = fit_blend(*rows, self.monotone) if learns else mean_blend(*rows)
        # Nothing says how far such a rule's errors in training understate those to come.
        return replace(model, errors=np.empty(0)) if self._runs_code else model

    def _adopt(self, fusion: Any) -> Self:
        super()._adopt(fusion)
        self.weights_, self.intercept_ = self._by_source(fusion.model.weights), fusion.model.offset
        return self
