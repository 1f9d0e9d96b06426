"""`OrdinalFusion`."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from fusewise.runtime._arrays import Floats, Labels
from fusewise.targets._combiner import TargetCombiner
from fusewise.targets._fusion import TargetModel
from fusewise.targets._target import Target
from fusewise.targets.amounts._fit import fit_blend, mean_blend
from fusewise.targets.grades._fit import fit_grades, with_cuts, with_pool
from fusewise.targets.grades._model import as_amounts
from fusewise.targets.grades._target import Grades, worth_of


class OrdinalFusion(ClassifierMixin, TargetCombiner):
    """Fuse predictions of ordered grades: one blended score, parted at tuned cut points.

    Scores are rows × sources, or rows × sources × grades of probabilities.

    Parameters
    ----------
    metric : {"qwk", "mae", "accuracy"}, default="qwk"
        What the cut points are tuned for; "qwk" is quadratic weighted kappa.
    grades : sequence, optional
        From lowest to highest. Words need it, and then count as 0, 1, 2, …
    monotone : bool, default=False
        Guarantee that no higher score, or expected grade, lowers the grade.
    rule : {"auto", "mean", "recalibrated", "best-single"}, function or estimator, default="auto"

    Attributes
    ----------
    sources_, classes_, weights_, intercept_, cuts_
    """

    _target = Grades

    def __init__(
        self, *, metric: str = "qwk", grades: Any = None, monotone: bool = False, rule: Any = "auto"
    ) -> None:
        self.metric = metric
        self.grades = grades
        self.monotone = monotone
        self.rule = rule

    def predict(self, scores: Any) -> Labels:
        """The grades under the tuned cut points."""
        inputs = self._inputs(scores)
        return self._fusion.model.columns(inputs, self._fusion.layout, "labels")[""]

    def predict_proba(self, scores: Any) -> Floats:
        """Rows × grades, in the order of `classes_`."""
        inputs = self._inputs(scores)
        return self._fusion.model.proba(inputs)

    def _model(
        self, inputs: Floats, y: Floats, weight: Floats, target: Target, learns: bool
    ) -> TargetModel:
        worth = worth_of(target.grades)
        rows = np.ascontiguousarray(as_amounts(inputs, worth)), y[:, 0], weight, False
        blend = fit_blend(*rows, self.monotone) if learns else mean_blend(*rows)
        model = fit_grades(blend, inputs, y[:, 0], weight, worth)
        if learns and inputs.shape[2] > 1 and not self.monotone:
            model = with_pool(model, inputs, y[:, 0], weight)
        return with_cuts(model, inputs, y[:, 0], weight, self.metric)

    def _adopt(self, fusion: Any) -> Self:
        super()._adopt(fusion)
        blend, self.classes_ = fusion.model.blend, np.array(fusion.layout.grades)
        self.weights_, self.intercept_ = self._by_source(blend.weights), blend.offset
        self.cuts_ = fusion.model.cuts
        return self
