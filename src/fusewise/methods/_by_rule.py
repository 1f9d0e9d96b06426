"""`RuleEstimator`: the four rules that labels, grades and amounts share, and the user's own."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fusewise.core._aiming import agreements, best_once_aimed, is_searched
from fusewise.core._estimator import FusionEstimator
from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._rule_fusion import weight_option
from fusewise.core._rules import NotMonotoneError, blaming, rule_name
from fusewise.core._sample import Sample
from fusewise.core._table import find_method
from fusewise.core._users_rule import ruled
from fusewise.core.audit._audit import Terms
from fusewise.data._names import source_shares
from fusewise.methods.amounts._model import AmountModel
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._blocks import Block, Paragraph
from fusewise.runtime._errors import InputError
from fusewise.runtime._printable import heaviest_first
from fusewise.tasks._table import refused

_MOST_BLENDED = 2000  # sources, since the time grows with their cube
_MOST_FITTED = 20  # sources, to find the best one


class RuleEstimator(FusionEstimator):
    """A subclass's `learn` fits a blend if `_is_learning`, and otherwise takes the mean."""

    metric: Any
    rule: Any
    weights: Any

    set_prior, set_cutoff = refused("prior", "set_prior"), refused("cutoff", "set_cutoff")
    predict_set = refused("sets", "predict_set")
    predict_interval = refused("intervals", "predict_interval")

    def takes(self) -> Takes:
        """Check the options, and say what input they allow."""
        if not self._runs_code:
            find_method(self.rule, self._task)
        self._task.checked_metric(self.metric)
        is_monotone, is_mean = bool(getattr(self, "monotone", False)), self.rule == "mean"
        if is_monotone and self._runs_code:
            raise NotMonotoneError("A rule of your own makes no monotone guarantee. Leave one out.")
        if self.weights is not None and self.max_sources is not None:
            raise InputError("Your weights already say which sources count. Leave max_sources out.")
        if self.weights is not None and not is_mean:
            raise InputError('Only the rule "mean" takes weights. Use it, or leave them out.')
        return Takes(
            absent=True, partial=True, any_scale=True, unlabelled=is_mean, monotone=is_monotone
        )

    @property
    def _runs_code(self) -> bool:
        return callable(self.rule) or hasattr(self.rule, "fit")

    @property
    def _is_learning(self) -> bool:
        return self.rule in ("auto", "recalibrated")

    def _most_sources(self) -> float:
        return _MOST_BLENDED if self.rule == "auto" else np.inf

    def _is_aimed(self) -> bool:
        return self._is_learning

    def _uses_one_source(self) -> bool:
        return self.rule in ("recalibrated", "best-single")

    def _terms(self) -> Terms:
        return replace(super()._terms(), learns_units=self._is_learning or self._runs_code)

    def _shares(self, sample: Sample) -> Floats:
        """Each source's share in a mean."""
        return source_shares(self.weights, sample.task.layout.sources)

    def _fused(self, sample: Sample) -> Fusion:
        if self._runs_code:
            return self._under_users_rule(sample)
        heard = np.flatnonzero(~np.isnan(sample.scores[:, :, 0]).all(axis=0))
        if self.rule == "mean" or not len(heard):
            return super()._fused(sample)
        if not self._uses_one_source():
            is_whole = len(heard) == sample.n_sources
            return super()._fused(sample) if is_whole else self._of_some(sample, heard)
        return self._of_best(sample, heard)

    def _of_best(self, sample: Sample, sources: Ints) -> Fusion:
        """The fit to the one source that serves the metric best."""
        metric = judged_by = sample.task.metric(self.metric)
        is_aimed = self._is_aimed() and is_searched(metric, sample)
        if is_aimed and not metric.on_labels:  # the fits are not aimed yet
            judged_by = sample.task.smooth
        if self._is_learning and len(sources) > _MOST_FITTED:
            sources = sources[np.argsort(-agreements(sample)[sources])[:_MOST_FITTED]]

        def loss(source: int) -> float:
            fusion = self._of_some(sample, np.array([source]))
            values = fusion.values(sample.scores)
            answer = fusion.decided(values) if judged_by.on_labels else values
            return judged_by.loss(sample.truth, answer, sample.weight, groups=sample.groups)

        best = min(sources, key=loss)
        if is_aimed:
            best = best_once_aimed(sample, metric, best)
        return self._of_some(sample, np.array([best]))

    def _of_some(self, sample: Sample, sources: Ints) -> Fusion:
        fusion = super()._fused(sample.of_sources(sources))
        return replace(fusion, task=sample.task, used=sources)

    def _under_users_rule(self, sample: Sample) -> Fusion:
        """The rule makes one source of all, which then gets its thresholds like a mean."""
        rule, values = self.rule, sample.task.values(sample.scores)
        if hasattr(rule, "fit"):
            rows = np.argsort(sample.position)  # as given, which its own splits may rely on
            options = {name: w[rows] for name, w in weight_option(rule, sample).items()}
            columns = zip(np.moveaxis(values[rows], 2, 0), sample.truth[rows].T, strict=True)
            with blaming(f"Fitting {rule_name(rule)} to {sample.task.title}"):
                rule = [clone(rule).fit(scores, y, **options) for scores, y in columns]
        made = replace(sample.of_sources([0]), scores=ruled(rule, values)[:, None])
        return replace(super()._fused(made), task=sample.task, rule=rule)

    def _account(self, n_rows: int) -> list[Block]:
        blocks = [Paragraph("", facts={"task": self._task.name}), *super()._account(n_rows)]
        if self._runs_code or not hasattr(self, "weights_"):
            return blocks
        weights = dict(zip(self.sources_, self.weights_.tolist(), strict=True))
        text = f"Weights: {heaviest_first(weights, '.2g')}."
        return [*blocks, Paragraph(text, facts={"weights": weights})]


def as_line(fusion: Fusion, blend: AmountModel) -> dict[str, Any]:
    """`weights_` and `intercept_`. Unused sources have 0, and all have NaN under a user's rule."""
    weights, intercept = np.zeros(len(fusion.layout.sources)), blend.offset
    if fusion.rule is not None:
        weights[:] = np.nan
    else:
        weights[... if fusion.used is None else fusion.used] = blend.weights
    if fusion.aim is not None:
        weights, intercept = fusion.aim.folded_in(weights, intercept)
    return {"weights_": weights, "intercept_": intercept}
