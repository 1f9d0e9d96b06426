"""What each source's score does to the result, for any method of two classes."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit
from sklearn.base import clone

from fusewise.core._calibration import on_own_scale
from fusewise.core._estimator import FusionEstimator
from fusewise.core._fusion import Fusion, usable
from fusewise.core._rules import blaming
from fusewise.data._predictions import Predictions
from fusewise.data._scales import lone_score
from fusewise.evaluation._study import Study
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import FusewiseWarning, InputError

_ROWS, _MOST_CURVES = 200, 12
_PERCENTILES = np.linspace(0.01, 0.99, 50)


@dataclass(frozen=True)
class FittedCurve:
    """The log odds that a source's `scores` add to an average case, and that its absence adds."""

    source: str
    scores: list[float]
    points: list[float]
    absent: float | None


def fitted_curves(
    study: Study, given: Predictions, combiner: FusionEstimator, order: Ints
) -> list[FittedCurve]:
    """Of the first sources in `order`, after a fit on all rows; none if a user's rule fails."""
    if study.positive < 0:
        return []
    quiet = warnings.catch_warnings(action="ignore", category=FusewiseWarning)  # the folds warned
    with quiet, suppress(InputError), blaming("It"):
        unbounded = on_own_scale(study.layout, labelled=True)
        scores = usable(given, combiner.takes(), unbounded, combiner._title)[study.sample.position]
        fusion = clone(combiner)._learned(replace(study.sample, scores=scores))
        return list(_partial_dependence(fusion, study, given, order[:_MOST_CURVES]))
    return []


def _partial_dependence(
    fusion: Fusion, study: Study, given: Predictions, sources: Ints
) -> Iterator[FittedCurve]:
    """The mean log odds of some rows, with one source set to each of its scores in turn."""
    positive, part = study.positive, study.sample.thinned(_ROWS)

    def mean_log_odds(cases: Predictions) -> Floats:
        proba = fusion.values(
            fusion.scores(cases.select(fusion.layout.sources)), fusion.context(cases)
        )[:, positive]
        return logit(proba.clip(1e-6, 1 - 1e-6)).reshape(-1, len(part)) @ part.weight / len(part)

    average = mean_log_odds(given.take(part.position))
    for source in sources:
        column = given.scores[study.sample.position, source]
        values = lone_score(column, positive)
        present = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
        if not len(present):
            continue
        shown = present[(_PERCENTILES * len(present)).astype(int)]
        shown = shown[np.unique(values[shown], return_index=True)[1]]
        is_absent = len(present) < len(values)
        tried = np.concatenate([column[shown], np.full((int(is_absent), 2), np.nan)])
        cases = given.take(np.tile(part.position, len(tried)))
        cases.scores[:, source] = np.repeat(tried, len(part), axis=0)
        points = (mean_log_odds(cases) - average).round(5).tolist()
        absent = points.pop() if is_absent else None
        yield FittedCurve(study.layout.sources[source], values[shown].tolist(), points, absent)
