"""`Combiner`: the estimator of plain classes, with their cut-offs, costs and sets."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from fusewise.core._calibration import tuned
from fusewise.core._checking import novelty_of
from fusewise.core._estimator import FusionEstimator
from fusewise.core._fusion import Fusion
from fusewise.core._prior import fitted_prior
from fusewise.core._sample import Sample
from fusewise.data._alignment import aligned
from fusewise.data.votes._gold import new_gold
from fusewise.health._trust import Trust
from fusewise.runtime._arrays import Bools, Floats, Labels
from fusewise.runtime._blocks import Block, Paragraph
from fusewise.runtime._errors import InputError, say
from fusewise.runtime._public import public
from fusewise.scoring._cutoffs import AIMS, Cutoff, RatedRows, Thresholds, one_aim
from fusewise.scoring._labels import cheapest, cost_matrix
from fusewise.scoring._metric import Metric
from fusewise.scoring._sets import conformal_sets, utility_sets
from fusewise.scoring._thresholds import tune_cut
from fusewise.scoring._weights import check_column, check_weights, codes_of
from fusewise.tasks._classes import Classes
from fusewise.tasks._table import refused
from fusewise.tasks._task import Task


@public()
class Combiner(ClassifierMixin, FusionEstimator):
    """The base of all combiners. For a rule of your own, write `learn` and perhaps `takes`.

    It checks the input, matches sources and classes by name and settles their scales, so that a
    rule sees plain arrays. Options are stored by `__init__`, as in any scikit-learn estimator.

    Parameters
    ----------
    pos_label : label, optional
        The class that a lone column scores; by default the second.
    trust : bool or names of sources, default=False
        Take these sources, or all, as they are: the audit neither repairs nor refuses them.

    Attributes
    ----------
    classes_, sources_, class_prior_, cutoff_

    Examples
    --------
    >>> class MostAccurate(Combiner):
    ...     def learn(self, sample):
    ...         best = (sample.weight @ (sample.scores.argmax(2) == sample.y[:, None])).argmax()
    ...         return lambda scores: scores[:, best]
    >>> MostAccurate().fit([[0.6, 0.2], [0.7, 0.9]], [0, 1]).predict_proba([[0.5, 0.75]])
    array([[0.25, 0.75]])
    """

    _task = Classes
    classes_: Labels
    predict_interval = refused("intervals", "predict_interval")
    __metadata_request__predict_proba: ClassVar = {"scores": UNUSED}

    def __init__(self, *, pos_label: Any = None, trust: Trust = False) -> None:
        self.pos_label = pos_label
        self.trust = trust

    def predict_proba(self, scores: Any) -> Floats:
        """The fused probabilities, as rows × classes in the order of `classes_`."""
        return self._answer(scores).values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on the scores `X`; of votes, on the items that have gold."""
        X, y, sample_weight = self._with_gold(X, y, sample_weight=sample_weight)
        y, sample_weight = aligned(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def decide(
        self, scores: Any, costs: Any = None, reject_cost: float | None = None
    ) -> np.ma.MaskedArray:
        """Labels under the cut-off or tuned threshold, else of least cost; masked if rejected.

        `costs` is a matrix of true class × decided class, or a dict from `(true, decided)` to a
        cost. By default a mistake costs 1. A row is rejected where `reject_cost` is cheaper.
        """
        proba = self.predict_proba(scores)
        if costs is None and reject_cost is None:
            codes, rejected = self._fusion.decided(proba), np.zeros(len(proba), bool)
        else:
            codes, rejected = cheapest(proba, cost_matrix(costs, self.classes_), reject_cost)
            if costs is None and self._fusion.cutoff:
                codes = self._fusion.decided(proba)
        return np.ma.MaskedArray(self.classes_[codes], mask=rejected)

    def set_cutoff(
        self,
        scores: Any,
        y: Any = None,
        *,
        rate: float | None = None,
        recall: float | None = None,
        false_positive_rate: float | None = None,
        precision: float | None = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Set the threshold of `predict` for one aim, on rows that `fit` did not see.

        Of these rows it flags at most `rate`, which needs no labels, or keeps to at most
        `false_positive_rate`, or to at least `recall` or `precision`. `cutoff_` then says what
        to expect of new rows. Rows of one of the `groups` count as one in its intervals.
        """
        scores, y, sample_weight, groups = self._with_gold(
            scores, y, sample_weight=sample_weight, groups=groups
        )
        targets = zip(AIMS, (rate, recall, false_positive_rate, precision), strict=True)
        proba = self.predict_proba(scores)
        aim = one_aim({name: value for name, value in targets if value is not None}, proba.shape[1])
        if len(proba) == 0:
            raise InputError("There are no rows to set a cut-off on. Give held-out rows.")
        y, sample_weight, groups = aligned(
            scores=scores, y=y, sample_weight=sample_weight, groups=groups
        )
        layout, weight = self._fusion.layout, check_weights(sample_weight, len(proba))
        codes = None if y is None else layout.encode(y, len(proba))
        harm = "the cut-off would miss its aim on new rows"
        # A rate needs no labels, and suffers only from a fit that can learn single rows by heart.
        may_suffer = codes is not None or self._runs_code or not self._keeps_its_scale()
        is_seen = may_suffer and self._check_held_out(scores, codes, harm)
        rows = RatedRows(
            proba[:, layout.positive],
            None if codes is None else codes == layout.positive,
            weight,
            [] if groups is None else [codes_of("groups", groups, len(proba))],
            seen_in_fit=is_seen,
        )
        cutoff = Thresholds(rows.take(np.flatnonzero(weight))).choose(*aim)
        return self._adopt(self._fusion.with_cutoff(cutoff))

    @property
    def cutoff_(self) -> Cutoff | None:
        """What `set_cutoff` chose: `threshold`, and the four rates with their 95% intervals."""
        check_is_fitted(self)
        return self._fusion.cutoff

    def set_prior(self, scores: Any, y: Any = None, *, sample_weight: Any = None) -> Self:
        """Move the probabilities to a new base rate, without a refit.

        Give shares by class, as in `set_prior({"bad": 0.07})`, or recent scores with their labels.
        What rested on the old rate is dropped: `predict` then waits for a new cut-off if there was
        one, and `predict_set(coverage=...)` for `conformalize`.
        """
        old = self._as_fusion()
        if y is None:
            new = old.with_shares(scores, "set_prior")
        else:
            new = self._with_fitted_prior(*self._with_gold(scores, y, sample_weight=sample_weight))
        if new.new_prior and new.new_prior.voided:
            say(f"The {new.new_prior.voided} held for the old base rate only. Call set_cutoff.")
        if old.aim is not None:
            say(f"The aim at {old.aim.metric} held for the old base rate only, and is not used.")
        if old.conformity is not None:
            say("The sets' calibration held for the old base rate only. Call conformalize again.")
        return self._adopt(new)

    def _with_fitted_prior(self, scores: Any, y: Any, sample_weight: Any) -> Fusion:
        fusion = self._fusion
        answer = fusion.answer(scores, self._title)
        proba = fusion.fitted(answer.scores, answer.context)
        y, sample_weight = aligned(scores=scores, y=y, sample_weight=sample_weight)
        codes, weight = fusion.task.encode(y, len(proba)), check_weights(sample_weight, len(proba))
        fusion = fusion.with_prior(fitted_prior(proba, codes, weight))
        metric = self._cut_metric(proba.shape[1])
        is_tuned = fusion.new_prior and fusion.new_prior.voided == "tuned threshold"
        if not (is_tuned and metric and metric.on_labels):
            return fusion
        proba = fusion.values(answer.scores, answer.context)
        return fusion.with_cut(tune_cut(proba, codes, weight, metric, fusion.layout.positive))

    def conformalize(self, scores: Any, y: Any) -> Self:
        """Calibrate `predict_set(coverage=...)` on labelled rows that `fit` did not see."""
        scores, y = self._with_gold(scores, y)
        proba = self.predict_proba(scores)
        if len(proba) == 0:
            raise InputError("There are no rows to conformalize on. Give held-out rows.")
        (y,) = aligned(scores=scores, y=y)
        codes = self._fusion.layout.encode(y, len(proba))
        self._check_held_out(scores, codes, "the sets would cover less than they promise")
        conformity = np.sort(proba[np.arange(len(codes)), codes])
        self._fusion = replace(self._fusion, conformity=conformity)
        return self

    def predict_set(self, scores: Any, coverage: float | None = None) -> Bools:
        """Plausible classes as booleans, rows × classes; no set is empty.

        By default each set has the greatest expected u65 utility. After `conformalize`, sets
        hold the true class in at least the share `coverage` of new rows, on average.
        """
        proba = self.predict_proba(scores)
        if coverage is None:
            return utility_sets(proba)
        if self._fusion.conformity is None:
            raise InputError(
                "A coverage needs calibration. First call conformalize(scores, y) on rows that "
                "fit did not see."
            )
        return conformal_sets(proba, self._fusion.conformity, coverage)

    def novelty(self, scores: Any) -> Floats:
        """From 0 to 1: the share of training rows on which the sources agreed more firmly.

        It is high for rows of a class that no source was trained on, and where a source has failed.
        """
        check_is_fitted(self)
        fusion = self._fusion
        return novelty_of(fusion, fusion.scores(fusion.arranged(scores), self._title))

    def _cut_metric(self, n_classes: int) -> Metric | None:
        """What a method tunes its threshold for, if it gives calibrated probabilities."""
        return None

    def _account(self, n_rows: int) -> list[Block]:
        if (threshold := self._fusion.cut.threshold) is None:
            return super()._account(n_rows)
        line = "" if self.cutoff_ else f"The tuned threshold is {threshold:.3g}."
        return [Paragraph(line, facts={"threshold": threshold}), *super()._account(n_rows)]

    def _tuned(self, fusion: Fusion, sample: Sample, metric: Metric | None) -> Fusion:
        aimed_at = self._cut_metric(sample.n_classes)
        if aimed_at is not None and aimed_at.on_labels:
            return tuned(fusion, sample, aimed_at, calibrated=True)
        if metric is not None and metric.on_labels and sample.labelled:
            return tuned(fusion, sample, metric, calibrated=aimed_at is not None)
        return fusion

    def _names(self, task: Task, prior: Floats) -> dict[str, Any]:
        names = {"classes_": task.layout.classes, "class_prior_": prior}
        return super()._names(task, prior) | names

    def _with_gold(self, given: Any, y: Any, **by_item: Any) -> tuple[Any, ...]:
        """Votes cut to the items that have gold, with their labels and further values in order."""
        check_is_fitted(self)
        votes = self._fusion.votes_in(given)
        if votes is None or y is None:
            return given, y, *by_item.values()
        rows, codes, classes = new_gold(votes, y)
        more = [
            None if values is None else check_column(name, values, len(votes))[rows]
            for name, values in by_item.items()
        ]
        return votes.take(rows), classes[codes], *more
