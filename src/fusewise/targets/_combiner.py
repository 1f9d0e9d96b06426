"""`TargetCombiner`: what the estimators of labels, grades and amounts share."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fusewise.core._checking import Checker, with_summary
from fusewise.core._model import Takes
from fusewise.core._rules import NotMonotoneError
from fusewise.core._sample import Sample, make_sample, row_hashes
from fusewise.data._names import warn_of_indexes
from fusewise.data._predictions import Predictions
from fusewise.health._health import Health
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import FusewiseWarning, InputError, check_choice
from fusewise.runtime._printable import printable
from fusewise.scoring._metric import Metric
from fusewise.scoring._weights import check_weights, codes_of
from fusewise.targets._fusion import RuleFusion, TargetFusion, TargetModel
from fusewise.targets._own_rule import fitted_rule
from fusewise.targets._target import Target

RULES = ("auto", "mean", "recalibrated", "best-single")
_SUMMARY_ROWS = 20_000
_WEIGHTS_SHOWN = 8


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
        held = np.broadcast_to(truth[:, None], given.scores[:, :1].shape)
        both = np.concatenate([given.scores, held], axis=1)
        strata, known = target.strata(truth), target.known
        rows = make_sample(
            both, strata, weight, groups, known, 1, given.ids, seeks_near_copies=False
        )
        return cls(**vars(replace(rows, scores=rows.scores[:, :-1])), given_truth=truth)


class TargetCombiner(BaseEstimator):
    """What the three share. Its private methods answer as a `Combiner`'s do."""

    _target: ClassVar[type[Target]]
    _fusion: Any
    metric: str
    rule: Any
    pos_label = cutoff_ = None

    def takes(self) -> Takes:
        """Check the options, and say what input they allow."""
        if not self._runs_code:
            check_choice(f"method for the task {self._target.task},", self.rule, RULES)
        check_choice(f"metric for the task {self._target.task},", self.metric, self._target.metrics)
        rises = bool(getattr(self, "monotone", False))
        if rises and self._runs_code:
            raise NotMonotoneError("A rule of your own makes no monotone guarantee. Leave one out.")
        return Takes(absent=True, partial=True, any_scale=True, monotone=rises)

    def fit(self, scores: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from out-of-fold scores, in which NaN marks an absent source.

        `groups` change nothing, since nothing is chosen on folds.
        """
        return self._fit_for(scores, y, sample_weight)

    def check(self, scores: Any, y: Any = None) -> Health:
        """Say whether each source is well, shifted or faulty in these rows, and why.

        About 200 rows are enough. With their truth it adds the error against that in training.
        """
        check_is_fitted(self)
        checker = Checker(self._fusion, thorough=True)
        n_rows = len(checker.add(self._fusion.arranged(scores)))
        warn_of_indexes(scores=scores, y=y)
        return checker.health(None if y is None else self._fusion.layout.encode(y, n_rows))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.dict = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fusion")

    @property
    def _runs_code(self) -> bool:
        return callable(self.rule) or hasattr(self.rule, "fit")

    def _model(
        self, inputs: Floats, y: Floats, weight: Floats, target: Target, learns: bool
    ) -> TargetModel:
        """Unless it `learns`, the sources are averaged, and only the decisions are tuned."""
        raise NotImplementedError

    def _fit_for(self, scores: Any, y: Any, sample_weight: Any, *_: Any) -> Self:
        self.takes()
        warn_of_indexes(scores=scores, y=y, sample_weight=sample_weight)
        target, given, truth, doubts = self._target.settle(scores, y, getattr(self, "grades", None))
        for doubt in doubts:
            warnings.warn(doubt, FusewiseWarning, stacklevel=3)
        weight = check_weights(sample_weight, len(truth))
        rows: Any = slice(None) if weight.all() else weight > 0
        fusion = self._fitted(given.scores[rows], truth[rows], weight[rows], target)
        drawn = np.flatnonzero(weight)[:: -(-np.count_nonzero(weight) // _SUMMARY_ROWS)]
        drawn = drawn[np.argsort(row_hashes(given.scores[drawn], 0 * drawn)[0])]
        known, context = target.for_health(truth[drawn]), np.empty((len(drawn), 0))
        return self._adopt(with_summary(fusion, given.scores[drawn], context, known))

    def _learned(self, sample: TargetSample, layout: Target, _: Metric) -> TargetFusion:
        return self._fitted(sample.scores, sample.truth, sample.weight, layout)

    def _fitted(self, scores: Floats, y: Floats, weight: Floats, target: Target) -> TargetFusion:
        inputs, weight = target.inputs(scores), weight / weight.mean()
        shared = target, np.full(len(target.classes), 1 / len(target.classes)), self.takes()
        learns = self.rule in ("auto", "recalibrated")
        model = partial(self._model, y=y, weight=weight, target=target, learns=learns)
        if self._runs_code:
            rule = fitted_rule(self.rule, target.values(scores), y, weight)
            return RuleFusion(*shared, model(rule(target.values(scores))[:, None]), rule=rule)
        if not self._uses_one_source():
            return TargetFusion(*shared, model(inputs))
        metric, each = target.metric(self.metric), np.arange(inputs.shape[1])[:, None]
        return min(
            (TargetFusion(*shared, model(inputs[:, used]), used=used) for used in each),
            key=lambda own: metric.loss(y, own.answers(scores)[metric.on_labels], weight),
        )

    def _inputs(self, scores: Any) -> Floats:
        check_is_fitted(self)
        return self._fusion.inputs(self._fusion.scores(self._fusion.arranged(scores)))

    def _adopt(self, fusion: Any) -> Self:
        self._fusion, self.sources_ = fusion, fusion.layout.sources
        self.n_features_in_ = len(self.sources_)
        return self

    def _by_source(self, weights: Floats) -> Floats:
        """With 0 for the sources that are not used; NaN under a rule of the user's."""
        if self._runs_code:
            return np.full(len(self.sources_), np.nan)
        every = np.zeros(len(self.sources_))
        every[... if self._fusion.used is None else self._fusion.used] = weights
        return every

    def _as_fusion(self) -> TargetFusion:
        check_is_fitted(self)
        if self._overrides():
            raise InputError(
                f"{type(self).__name__} has a fit or a predict of its own, which files would miss. "
                "Store it with pickle."
            )
        return self._fusion

    def _facts(self, n_rows: int) -> tuple[dict[str, Any], list[str]]:
        facts: dict[str, Any] = {"task": self._target.task}
        if self._runs_code or not hasattr(self, "weights_"):
            return facts, []
        facts["weights"] = dict(zip(self.sources_, self.weights_.tolist(), strict=True))
        heaviest = sorted(facts["weights"].items(), key=lambda own: -abs(own[1]))
        shown = [
            f"{printable(name, 40)} {weight:.2g}" for name, weight in heaviest[:_WEIGHTS_SHOWN]
        ]
        return facts, [f"Weights: {', '.join(shown)}{', …' * (len(heaviest) > len(shown))}."]

    def _title(self) -> str:
        return type(self).__name__

    def _uses_one_source(self) -> bool:
        return self.rule in RULES[2:]

    def _takes_context(self) -> bool:
        return False

    @classmethod
    def _overrides(cls) -> bool:
        own = (getattr(cls, name, cls.fit) for name in ("fit", "predict", "predict_proba"))
        return not all(method.__module__.startswith("fusewise.") for method in own)
