"""The default's fit: stacking, drawn towards a weighted mean, and then corrected."""

from functools import partial
from operator import call
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fusewise.core._model import Model
from fusewise.core._sample import Sample
from fusewise.methods.auto._correcting import corrected
from fusewise.methods.auto._model import Average, Part
from fusewise.methods.auto._trial import Trial
from fusewise.methods.evidence._recipe import Recipe
from fusewise.methods.pools._model import Mean
from fusewise.methods.stacking._fit import StackSearch, search_rows
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._threads import on_threads

_COMPLETE_SHARE = 0.5
_SPARE_ROWS, _SPARE_CELLS = 8000, 1_000_000
_MEAN_ROUNDS = 100
_PRIOR_ROWS = 0.1  # that each source is given, so that none has a weight of 0


def fit_auto(sample: Sample, cv: Any, random_state: Any) -> Model:
    """Stacking and the mean answer the rows of the trial that are `inside`, evidence the rest."""
    trial = Trial.of(search_rows(sample), cv, random_state)
    searched, inside = trial.sample, _is_complete(trial.sample)
    if not _stand_for_all(searched, inside):
        inside[:] = False
    fits: list[Any] = [partial(_evidence, sample)]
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
    base = Average(tuple(parts), sample.prior)
    return corrected(base, by_fold, trial, sample, check_random_state(random_state))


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
    tempered = Recipe(rule="dempster", reliability="learn", temper=True, loss="log_loss")
    return tempered.fit(sample, np.ones(sample.n_sources, bool), delta=0.0)


def _stack_and_mean(trial: Trial, sample: Sample) -> tuple[list[Part], Floats]:
    """The two with their shares, heaviest first, and their mixture's probabilities by fold."""
    rows, is_complete = trial.sample, _is_complete(sample)
    sample = sample if is_complete.all() else sample.take(is_complete)
    search = StackSearch(rows)
    stacked = search.by_fold(trial.trains)
    right = rows.scores[np.arange(len(rows)), :, rows.y]
    weights = mixture_weights(right, np.vstack([rows.weight, rows.weight * trial.trains]))
    averaged: Any = np.tensordot(weights[1:], rows.scores.T, (1, 1)).astype(np.float32)
    mean = Mean(prior=sample.prior, weights=weights[0])
    stack, later, foretold = search.fit(sample)
    if len(later):  # the folds would judge a stack that has seen only a few of the rows
        share = _share_in_later_rows(mean, sample, later, foretold)
    else:
        share = trial.share(stacked, averaged)
    parts = [Part("stacking", round(1 - share, 2), stack), Part("weighted-mean", share, mean)]
    stacked += share * (averaged - stacked)
    return sorted((part for part in parts if part.weight), key=lambda part: -part.weight), stacked


def _share_in_later_rows(mean: Mean, sample: Sample, later: Ints, foretold: Floats) -> float:
    """The mean's share beside a stack that `foretold` those rows."""
    stacked, averaged = np.zeros((2, 1, sample.n_classes, len(sample)))
    stacked[0][:, later], averaged[0] = foretold, (mean.weights @ sample.scores).T
    tests = np.isin(np.arange(len(sample)), later)[None]
    return Trial(sample, ~tests, tests).share(stacked, averaged)


def _is_complete(sample: Sample) -> Bools:
    return np.asarray(~np.isnan(sample.scores[:, :, 0]).any(axis=1))


def _stand_for_all(sample: Sample, rows: Bools) -> bool:
    has_every_class = len(np.unique(sample.y[rows])) == np.count_nonzero(sample.prior)
    return has_every_class and rows.mean() >= _COMPLETE_SHARE
