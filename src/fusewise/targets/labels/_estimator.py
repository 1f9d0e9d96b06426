"""`MultiLabelFusion`."""

from typing import Any, Self

from sklearn.base import ClassifierMixin

from fusewise.runtime._arrays import Floats, Ints
from fusewise.targets._combiner import TargetCombiner
from fusewise.targets._fusion import TargetModel
from fusewise.targets._target import Target
from fusewise.targets.labels._fit import fit_labels, mean_labels, with_thresholds
from fusewise.targets.labels._target import LabelSets


class MultiLabelFusion(ClassifierMixin, TargetCombiner):
    """Fuse probabilities of several labels, with the sources' weights shared between labels.

    Scores are rows × sources × labels, or a dict of rows × labels. `y` is rows × labels of 0 and 1,
    or a list of labels for each row.

    Parameters
    ----------
    metric : {"log_loss", "brier", "roc_auc", "macro_f1", "micro_f1"}, default="log_loss"
        For the last two the thresholds are tuned; otherwise they are 0.5.
    rule : {"auto", "mean", "recalibrated", "best-single"}, function or estimator, default="auto"

    Attributes
    ----------
    sources_, classes_, thresholds_
    """

    _target = LabelSets

    def __init__(self, *, metric: str = "log_loss", rule: Any = "auto") -> None:
        self.metric = metric
        self.rule = rule

    def predict(self, scores: Any) -> Ints:
        """Rows × labels of 0 and 1, under the thresholds."""
        return 1 * (self.predict_proba(scores) > self.thresholds_)

    def predict_proba(self, scores: Any) -> Floats:
        """Rows × labels, in the order of `classes_`."""
        inputs = self._inputs(scores)
        return self._fusion.model.predict(inputs)

    def _model(
        self, inputs: Floats, y: Floats, weight: Floats, target: Target, learns: bool
    ) -> TargetModel:
        model = (fit_labels if learns else mean_labels)(inputs, y, weight)
        is_cut = target.metric(self.metric).on_labels
        return with_thresholds(model, inputs, y, weight, self.metric) if is_cut else model

    def _adopt(self, fusion: Any) -> Self:
        self.classes_, self.thresholds_ = fusion.layout.classes, fusion.model.thresholds
        return super()._adopt(fusion)
