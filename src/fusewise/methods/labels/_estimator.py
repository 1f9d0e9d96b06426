"""`MultiLabelFusion`."""

from typing import Any, ClassVar, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metadata_routing import UNUSED

from fusewise.core._fusion import Fusion
from fusewise.core._sample import Sample
from fusewise.data._alignment import aligned
from fusewise.health._trust import Trust
from fusewise.methods._by_rule import RuleEstimator
from fusewise.methods.labels._fit import fit_labels, mean_labels, with_thresholds
from fusewise.methods.labels._model import LabelModel
from fusewise.runtime._arrays import Floats
from fusewise.runtime._public import public
from fusewise.tasks._labels import LabelSets


@public()
class MultiLabelFusion(ClassifierMixin, RuleEstimator):
    """Fuse probabilities of several labels, with the sources' weights shared between labels.

    Scores are rows × sources × labels, or a dict of rows × labels. `y` is rows × labels of 0 and 1,
    or a list of labels for each row.

    Parameters
    ----------
    metric : {"log_loss", "brier", "roc_auc", "macro_f1", "micro_f1"}, default="log_loss"
        For the last two the thresholds are tuned; otherwise they are 0.5.
    rule, weights, max_sources, trust
        As for `RegressionFusion`.

    Attributes
    ----------
    sources_, labels_, thresholds_
    classes_ : array
        `labels_`, unless there are two. scikit-learn would take those for one binary target, so
        each then has the row [0, 1].
    """

    _task = LabelSets
    __metadata_request__predict_proba: ClassVar = {"scores": UNUSED}

    def __init__(
        self,
        *,
        metric: Any = "log_loss",
        rule: Any = "auto",
        weights: Any = None,
        max_sources: int | None = None,
        trust: Trust = False,
    ) -> None:
        self.metric = metric
        self.rule = rule
        self.weights = weights
        self.max_sources = max_sources
        self.trust = trust

    def predict_proba(self, scores: Any) -> Floats:
        """Rows × labels, in the order of `labels_`."""
        return self._answer(scores).values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows of the scores `X` in which `predict` gets every label right."""
        y, sample_weight = aligned(X=X, y=y, sample_weight=sample_weight)
        predicted = self.predict(X)
        truth = self._fusion.task.encode(y, len(predicted))
        return accuracy_score(truth, predicted, sample_weight=sample_weight)

    def learn(self, sample: Sample) -> LabelModel:
        rows = sample.scores, sample.truth, sample.weight
        if self._is_learning:
            model = fit_labels(*rows)
        else:
            model = mean_labels(self._shares(sample), sample.prior)
        aim = sample.task.aim(self.metric)
        if sample.labelled and sample.task.metrics[aim].on_labels:
            return with_thresholds(model, *rows, aim)
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label, tags.classifier_tags.multi_class = True, False
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        labels = fusion.layout.classes
        return {
            "labels_": labels,
            "classes_": np.tile([0, 1], (2, 1)) if len(labels) == 2 else labels,
            "thresholds_": cast(LabelModel, fusion.model).thresholds,
        }
