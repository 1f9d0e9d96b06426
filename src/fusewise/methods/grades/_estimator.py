"""`OrdinalFusion`."""

from typing import Any, ClassVar, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metadata_routing import UNUSED

from fusewise.core._fusion import Fusion
from fusewise.core._sample import Sample
from fusewise.data._alignment import aligned
from fusewise.data._keys import label_texts
from fusewise.health._trust import Trust
from fusewise.methods._by_rule import RuleEstimator, as_line
from fusewise.methods.amounts._fit import fit_blend, mean_blend
from fusewise.methods.grades._fit import fit_grades, with_cuts, with_pool
from fusewise.methods.grades._model import GradeMean, GradeModel
from fusewise.runtime._arrays import Floats
from fusewise.runtime._public import public
from fusewise.tasks._grades import Grades


@public()
class OrdinalFusion(ClassifierMixin, RuleEstimator):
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
    rule, weights, max_sources, trust
        As for `RegressionFusion`.

    Attributes
    ----------
    sources_, weights_, intercept_, cuts_
    grades_ : array
        From lowest to highest.
    classes_ : array
        The grades in sorted order, which is how scikit-learn takes probabilities.
    """

    _task = Grades
    __metadata_request__predict_proba: ClassVar = {"scores": UNUSED}

    def __init__(
        self,
        *,
        metric: Any = "qwk",
        grades: Any = None,
        monotone: bool = False,
        rule: Any = "auto",
        weights: Any = None,
        max_sources: int | None = None,
        trust: Trust = False,
    ) -> None:
        self.metric = metric
        self.grades = grades
        self.monotone = monotone
        self.rule = rule
        self.weights = weights
        self.max_sources = max_sources
        self.trust = trust

    def predict_proba(self, scores: Any) -> Floats:
        """Rows × grades, in the order of `classes_`."""
        answer = self._answer(scores)
        return answer.proba[:, answer.fusion.task.order]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on the scores `X`, however the grades are spelled."""
        y, sample_weight = aligned(X=X, y=y, sample_weight=sample_weight)
        predicted = label_texts(self.predict(X))
        return accuracy_score(label_texts(np.ravel(y)), predicted, sample_weight=sample_weight)

    def learn(self, sample: Sample) -> GradeMean | GradeModel:
        task, scores = cast(Grades, sample.task), sample.scores
        blend = mean_blend(self._shares(sample), sample.prior[0])
        if not sample.labelled:
            return GradeMean(task.worth, blend)
        y, weight = sample.truth[:, 0], sample.weight
        if self._is_learning:
            blend = fit_blend(task.values(scores)[:, :, 0], y, weight, False, self.monotone)[0]
        model = fit_grades(blend, scores, y, weight, task.worth)
        if self._is_learning and scores.shape[2] > 1 and not self.monotone:
            model = with_pool(model, scores, y, weight)
        return with_cuts(model, scores, y, weight, task.aim(self.metric))

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        model, grades = cast(GradeModel, fusion.model), np.array(fusion.task.names)
        return {
            "grades_": grades,
            "classes_": grades[fusion.task.order],
            **as_line(fusion, model.blend),
            "cuts_": model.cuts,
        }
