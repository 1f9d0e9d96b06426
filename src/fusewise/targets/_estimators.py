"""`RegressionFusion`, `OrdinalFusion` and `MultiLabelFusion`."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from fusewise.health._health import Health
from fusewise.methods._checking import Checker, with_summary
from fusewise.methods._model import Takes
from fusewise.methods._rules import NotMonotoneError, make_combiner, rule_name
from fusewise.methods._sample import Sample, make_sample, row_hashes
from fusewise.predictions._names import warn_of_indexes
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, check_choice, quoted
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import METRICS, check_metric
from fusewise.scoring._weights import check_weights, codes_of
from fusewise.targets._amounts import fit_blend, mean_blend, with_errors
from fusewise.targets._grades import fit_grades
from fusewise.targets._labels import fit_labels, mean_labels, with_thresholds
from fusewise.targets._model import TargetFusion, TargetModel
from fusewise.targets._target import TARGETS, Grades, LabelSets, Target, worth_of

RULES = ("auto", "mean", "recalibrated", "best-single")
_SUMMARY_CELLS = 20_000


@dataclass(frozen=True)
class TargetSample(Sample):
    """`y` holds the strata of the folds."""

    given_truth: Floats = field(kw_only=True)

    @property
    def truth(self) -> Floats:
        return self.given_truth[self.position]

    @classmethod
    def of(
        cls, target: Target, given: Predictions, truth: Floats, weight: Any, groups: Any
    ) -> Self:
        weight = check_weights(weight, len(truth))
        groups = None if groups is None else codes_of("groups", groups, len(truth))
        # As one more source, the truth has its part in the order of rows and in what is a copy.
        both = np.concatenate([given.scores, target.held(truth)[:, None]], axis=1)
        rows = make_sample(both, target.strata(truth), weight, groups, target.known, 1, given.ids)
        return cls(**vars(replace(rows, scores=rows.scores[:, :-1])), given_truth=truth)


class TargetCombiner(BaseEstimator):
    """What the three share. Its private methods answer as a `Combiner`'s do."""

    _target: ClassVar[type[Target]]
    _fusion: Any
    metric: str
    rule: str
    pos_label = cutoff_ = None

    def takes(self) -> Takes:
        """Check the options, and say what input they allow."""
        check_choice(f"method for the task {self._target.task},", self.rule, RULES)
        self._target.metric(self.metric)
        rises = bool(getattr(self, "monotone", False))
        return Takes(absent=True, partial=True, any_scale=True, monotone=rises)

    def fit(self, scores: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from out-of-fold scores, in which NaN marks an absent source."""
        return self._fit_for(scores, y, sample_weight)

    def check(self, scores: Any) -> Health:
        """Say whether each source is well, shifted or faulty in these rows, and why."""
        checker = Checker(self._as_fusion(), thorough=True)
        checker.add(self._fusion.arranged(scores))
        return checker.health()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fusion")

    def _model(self, values: Floats, y: Floats, weight: Floats, target: Target) -> TargetModel:
        """Of `rule` "auto" or "mean"."""
        raise NotImplementedError

    def _fit_for(self, scores: Any, y: Any, sample_weight: Any, *_: Any) -> Self:
        self.takes()
        warn_of_indexes(scores=scores, y=y, sample_weight=sample_weight)
        target, given, truth, doubts = self._target.settle(scores, y, getattr(self, "grades", None))
        for doubt in doubts:
            warnings.warn(doubt, FusewiseWarning, stacklevel=3)
        weight = check_weights(sample_weight, len(truth))
        rows: Any = slice(None) if weight.all() else weight > 0
        scores = given.scores[rows]
        fusion = self._fitted(scores, truth[rows], weight[rows], target)
        drawn = scores[:: -(-len(scores) // _SUMMARY_CELLS)]
        drawn = drawn[np.argsort(row_hashes(drawn, np.zeros(len(drawn), np.intp))[0])]
        return self._adopt(with_summary(fusion, drawn, np.empty((len(drawn), 0)), None))

    def _learned(self, sample: TargetSample, layout: Target, _: Metric) -> TargetFusion:
        return self._fitted(sample.scores, sample.truth, sample.weight, layout)

    def _fitted(self, scores: Floats, y: Floats, weight: Floats, target: Target) -> TargetFusion:
        values, weight = target.values(scores), weight / weight.mean()
        prior = np.full(len(target.classes), 1 / len(target.classes))
        if not self._uses_one_source():
            return TargetFusion(target, prior, self.takes(), self._model(values, y, weight, target))
        alone = clone(self).set_params(rule="auto" if self.rule == "recalibrated" else "mean")
        metric = target.metric(self.metric)
        fusions = (
            TargetFusion(
                target, prior, self.takes(), alone._model(values[:, k], y, weight, target), used=k
            )
            for k in np.arange(values.shape[1])[:, None]
        )
        return min(
            fusions, key=lambda own: metric.loss(y, own.answers(scores)[metric.on_labels], weight)
        )

    def _values(self, scores: Any) -> Floats:
        fusion = self._as_fusion()
        return fusion.values(fusion.scores(fusion.arranged(scores)))

    def _adopt(self, fusion: Any) -> Self:
        self._fusion, self.sources_ = fusion, fusion.layout.sources
        self.n_features_in_ = len(self.sources_)
        return self

    def _by_source(self, weights: Floats) -> Floats:
        """With 0 for the sources that are not used."""
        every = np.zeros((len(self.sources_), *weights.shape[1:]))
        every[... if self._fusion.used is None else self._fusion.used] = weights
        return every

    def _as_fusion(self) -> TargetFusion:
        check_is_fitted(self)
        return self._fusion

    def _facts(self, n_rows: int) -> tuple[dict[str, Any], list[str]]:
        return {"task": self._target.task}, []

    def _title(self) -> str:
        return type(self).__name__

    def _uses_one_source(self) -> bool:
        return self.rule in RULES[2:]

    def _takes_context(self) -> bool:
        return False

    def _overrides(self) -> bool:
        return False


class RegressionFusion(RegressorMixin, TargetCombiner):
    """Fuse predicted amounts by a regularised linear blend, with conformal intervals.

    Scores are rows × sources, or a dict of columns.

    Parameters
    ----------
    metric : {"rmse", "mae", "r2"}, default="rmse"
    monotone : bool, default=False
        Guarantee that no higher prediction lowers the result.
    rule : {"auto", "mean", "recalibrated", "best-single"}, default="auto"
        The last two use the best source only, with a fitted line or as it is.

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

    _target = Target

    def __init__(self, *, metric: str = "rmse", monotone: bool = False, rule: str = "auto") -> None:
        self.metric = metric
        self.monotone = monotone
        self.rule = rule

    def predict(self, scores: Any) -> Floats:
        """The fused amounts."""
        values = self._values(scores)
        return self._fusion.model.predict(values)[:, 0]

    def predict_interval(self, scores: Any, coverage: float = 0.9) -> Floats:
        """Rows × (low, high), which hold the amount in the share `coverage` of rows, on average.

        They rest on the training errors, or on those of `conformalize`.
        """
        values = self._values(scores)
        return self._fusion.model.interval(values, coverage)

    def conformalize(self, scores: Any, y: Any) -> Self:
        """Calibrate `predict_interval` on rows that `fit` did not see, which makes it exact."""
        values, fusion = self._values(scores)[:, :, 0], self._fusion
        warn_of_indexes(scores=scores, y=y)
        model = with_errors(fusion.model, values, fusion.layout.truth(y, len(values))[:, 0])
        return self._adopt(replace(fusion, model=model))

    def _model(self, values: Floats, y: Floats, weight: Floats, target: Target) -> TargetModel:
        rows = np.ascontiguousarray(values[:, :, 0]), y[:, 0], weight, self.metric == "mae"
        return mean_blend(*rows) if self.rule == "mean" else fit_blend(*rows, self.monotone)

    def _adopt(self, fusion: Any) -> Self:
        super()._adopt(fusion)
        self.weights_, self.intercept_ = self._by_source(fusion.model.weights), fusion.model.offset
        return self


class OrdinalFusion(ClassifierMixin, TargetCombiner):
    """Fuse predictions of ordered grades: one blended score, parted at tuned cut points.

    Each source gives a score, or a probability for each grade, which counts as the expected grade.

    Parameters
    ----------
    metric : {"qwk", "mae", "accuracy"}, default="qwk"
        What the cut points are tuned for; "qwk" is quadratic weighted kappa.
    grades : sequence, optional
        From lowest to highest. Words need it, and then count as 0, 1, 2, …
    monotone : bool, default=False
        Guarantee that no higher score lowers the grade.
    rule : {"auto", "mean", "recalibrated", "best-single"}, default="auto"

    Attributes
    ----------
    sources_, classes_, weights_, intercept_, cuts_
    """

    _target = Grades

    def __init__(
        self, *, metric: str = "qwk", grades: Any = None, monotone: bool = False, rule: str = "auto"
    ) -> None:
        self.metric = metric
        self.grades = grades
        self.monotone = monotone
        self.rule = rule

    def predict(self, scores: Any) -> Labels:
        """The grades under the tuned cut points."""
        values = self._values(scores)
        return self._fusion.model.columns(values, self._fusion.layout, "labels")[""]

    def predict_proba(self, scores: Any) -> Floats:
        """Rows × grades, in the order of `classes_`."""
        values, model = self._values(scores), self._fusion.model
        return model.shares(model.predict(values), len(self.classes_))

    def _model(self, values: Floats, y: Floats, weight: Floats, target: Target) -> TargetModel:
        rows = np.ascontiguousarray(values[:, :, 0]), y[:, 0], weight, False
        blend = mean_blend(*rows) if self.rule == "mean" else fit_blend(*rows, self.monotone)
        blend, worth = replace(blend, errors=np.empty(0)), worth_of(target.grades)
        return fit_grades(blend, blend.predict(values)[:, 0], y[:, 0], weight, worth, self.metric)

    def _adopt(self, fusion: Any) -> Self:
        super()._adopt(fusion)
        blend, self.classes_ = fusion.model.blend, np.array(fusion.layout.grades)
        self.weights_, self.intercept_ = self._by_source(blend.weights), blend.offset
        self.cuts_ = fusion.model.cuts
        return self


class MultiLabelFusion(ClassifierMixin, TargetCombiner):
    """Fuse probabilities of several labels, with the sources' weights shared between labels.

    Scores are rows × sources × labels, or a dict of rows × labels. `y` is rows × labels of 0 and 1,
    or a list of labels for each row.

    Parameters
    ----------
    metric : {"log_loss", "brier", "roc_auc", "macro_f1", "micro_f1"}, default="log_loss"
        For the last two the thresholds are tuned; otherwise they are 0.5.
    rule : {"auto", "mean", "recalibrated", "best-single"}, default="auto"

    Attributes
    ----------
    sources_, classes_, thresholds_
    """

    _target = LabelSets

    def __init__(self, *, metric: str = "log_loss", rule: str = "auto") -> None:
        self.metric = metric
        self.rule = rule

    def predict(self, scores: Any) -> Ints:
        """Rows × labels of 0 and 1, under the thresholds."""
        return 1 * (self.predict_proba(scores) > self.thresholds_)

    def predict_proba(self, scores: Any) -> Floats:
        """Rows × labels, in the order of `classes_`."""
        values = self._values(scores)
        return self._fusion.model.predict(values)

    def _model(self, values: Floats, y: Floats, weight: Floats, target: Target) -> TargetModel:
        model = (mean_labels if self.rule == "mean" else fit_labels)(values, y, weight)
        is_cut = target.metric(self.metric).on_labels
        return with_thresholds(model, values, y, weight, self.metric) if is_cut else model

    def _adopt(self, fusion: Any) -> Self:
        self.classes_, self.thresholds_ = fusion.layout.classes, fusion.model.thresholds
        return super()._adopt(fusion)


FAMILIES: dict[str, Any] = {
    each._target.task: each for each in (MultiLabelFusion, OrdinalFusion, RegressionFusion)
}


def implied_task(metric: Any, *rules: Any) -> str | None:
    """The task that an estimator or the name of a metric leaves no doubt about."""
    families = [rule if isinstance(rule, type) else type(rule) for rule in rules]
    found = [each._target.task for each in families if issubclass(each, TargetCombiner)]
    if not found and isinstance(metric, str) and metric not in METRICS:
        found = [task for task, each in TARGETS.items() if metric in each.metrics]
        if len(found) > 1:
            raise InputError(f'"{metric}" serves the tasks {quoted(found)}. Name one with --task.')
    return found[0] if found else None


def metric_for(task: str | None, metric: Any) -> Any:
    """Checked, or for None the task's default."""
    if task:
        return TARGETS[task].metric(metric).name
    check_metric(metric := "log_loss" if metric is None else metric)
    return metric


def make_for(rule: Any, task: str | None = None, monotone: bool = False, **settings: Any) -> Any:
    """`make_combiner` for any task. Beyond classes, a rule is a name or of the task's family."""
    if implied_task(None, rule) not in (None, task):
        raise InputError(f"{rule_name(rule)} serves another task. Give methods of one task.")
    if task is None:
        return make_combiner(rule, monotone=monotone, **settings)
    if isinstance(rule, TargetCombiner):
        made = clone(rule)
    else:
        made = FAMILIES[task](rule="auto" if rule is FAMILIES[task] else rule_name(rule))
        settings["monotone"] = monotone
        made.set_params(**{key: settings[key] for key in settings.keys() & made.get_params()})
    if not made.takes().monotone and monotone:
        raise NotMonotoneError(f"{made!r} makes no monotone guarantee. Leave that option out.")
    return made
