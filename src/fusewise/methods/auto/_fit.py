"""The default's fit: stacking, drawn towards a weighted mean, and then corrected."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, cast

import numpy as np
from sklearn.utils import check_random_state

from fusewise.core._model import Model
from fusewise.core._sample import Sample
from fusewise.methods.auto._correcting import corrected
from fusewise.methods.auto._model import Average, Corrected, Part
from fusewise.methods.auto._trial import Trial
from fusewise.methods.evidence._estimator import EvidenceFusion
from fusewise.methods.pools._model import Mean
from fusewise.methods.stacking._fit import StackSearch, search_rows
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._threads import on_threads

_COMPLETE_SHARE = 0.5
_SPARE_ROWS, _SPARE_CELLS = 20_000, 4_000_000
_MEAN_ROUNDS = 100
_PRIOR_ROWS = 0.1  # that each source is given, so that none has a weight of 0


def fit_auto(sample: Sample, cv: Any, random_state: Any) -> Model:
    trial = Trial.of(search_rows(sample), cv, random_state)
    inside = _is_complete(trial.sample)
    if not _stand_for_all(trial.sample, inside):
        inside[:] = False
    fit = partial(_fit, sample, trial, inside, check_random_state(random_state))
    if not (inside.all() and _is_complete(sample).all()):
        return fit(_evidence)
    # Evidence is then only a spare, so nothing waits for it, and a stand-in holds its place.
    if not sample.may_meet_absence:
        return fit(_stand_in)
    fits: list[Any] = [partial(fit, _stand_in), partial(_evidence, sample)]
    return _with_spare(*on_threads(sample.scores.size, call, fits))


def _fit(
    sample: Sample,
    trial: Trial,
    inside: Bools,
    random: np.random.RandomState,
    fit_evidence: Callable[[Sample], Model],
) -> Model:
    """Stacking and the mean answer the rows of the trial that are `inside`, evidence the rest."""
    searched = trial.sample
    fits: list[Any] = [partial(fit_evidence, sample)]
    if inside.any():
        fits.append(partial(_stack_and_mean, trial.take(inside), sample))
    evidence, *others = on_threads(sample.scores.size, call, fits)
    parts = [Part("evidence", float(not others), evidence)]
    by_fold: Any = np.empty((len(trial.trains), sample.n_classes, len(searched)), np.float32)
    if others:
        parts[:0], by_fold[:, :, inside] = others[0]
    if not inside.all():
        # With so few parameters, it does about as well on rows that it has not seen.
        by_fold[:, :, ~inside] = evidence.predict(searched.scores[~inside]).T
    return corrected(Average(tuple(parts), sample.prior), by_fold, trial, sample, random)


def mixture_weights(right: Floats, weights: Floats) -> Floats:
    """The likeliest weights of a mean of sources, by EM, for each row of row `weights`.

    `right` is rows × sources: the probability that each gave to the true class.
    """
    right = np.maximum(right, 1e-6)
    shares = np.full((len(weights), right.shape[1]), 1 / right.shape[1])
    for _ in range(_MEAN_ROUNDS):
        shares = shares * ((weights / (shares @ right.T)) @ right) + _PRIOR_ROWS
        shares /= shares.sum(axis=1, keepdims=True)
    return shares


def _evidence(sample: Sample) -> Model:
    if _is_complete(sample).all():  # it is then only a spare
        sample = sample.thinned(min(_SPARE_ROWS, _SPARE_CELLS // sample.scores[0].size))
    return EvidenceFusion().learn(sample)


def _stand_in(sample: Sample) -> Model:
    """Evidence that has heard no source, and so takes no time to fit."""
    row = sample.take(slice(1))
    return EvidenceFusion().learn(replace(row, scores=np.full_like(row.scores, np.nan)))


def _with_spare(model: Any, spare: Model) -> Model:
    if isinstance(model, Corrected):
        return replace(model, base=cast(Average, _with_spare(model.base, spare)))
    return Average((*model.parts[:-1], Part("evidence", 0.0, spare)), model.prior)


def _stack_and_mean(trial: Trial, sample: Sample) -> tuple[list[Part], Floats]:
    """The two with their shares, heaviest first, and their mixture's probabilities by fold."""
    rows, is_complete = trial.sample, _is_complete(sample)
    sample = sample if is_complete.all() else sample.take(is_complete)
    search = StackSearch(rows)
    stacked = search.by_fold(trial.trains)
    right = rows.scores[np.arange(len(rows)), :, rows.y]
    weights = mixture_weights(right, np.vstack([rows.weight, rows.weight * trial.trains]))
    averaged: Any = np.tensordot(weights[1:], rows.scores.T, (1, 1)).astype(np.float32)
    share = trial.share(stacked, averaged)
    parts = [
        Part("stacking", round(1 - share, 2), search.stack(sample)),
        Part("weighted-mean", share, Mean(prior=sample.prior, weights=weights[0])),
    ]
    stacked += share * (averaged - stacked)
    return sorted((part for part in parts if part.weight), key=lambda part: -part.weight), stacked


def _is_complete(sample: Sample) -> Bools:
    return np.asarray(~np.isnan(sample.scores[:, :, 0]).any(axis=1))


def _stand_for_all(sample: Sample, rows: Bools) -> bool:
    has_every_class = len(np.unique(sample.y[rows])) == np.count_nonzero(sample.prior)
    return has_every_class and rows.mean() >= _COMPLETE_SHARE
