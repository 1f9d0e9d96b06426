"""Logistic regression on the sources' log odds, with penalties that set themselves.

Each source enters at several resolutions, so that the fit can bend its calibration curve. The
prior scale of a weight is that of its source times that of its kind of feature. Both are set by
MacKay's evidence updates, which silence useless sources and need no cross-validation.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import inv

from fusewise.core._aiming import agreements, best_once_aimed, is_searched
from fusewise.core._newton import Penalty, Problem, in_parts
from fusewise.core._sample import Sample
from fusewise.core._softmax import Regression, regression
from fusewise.methods.pools._fit import ranked_sources
from fusewise.methods.stacking._model import Stack, Term, columns, features
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import LOG_LOSS

_MOST_WEIGHTS = 400
_SEARCH_ROWS = 10_000
# The posterior of a batch is near enough to Gaussian only if it holds this much summed log loss.
_BATCH_ROWS, _BATCH_LOSS = 20_000, 3000
_MOST_CELLS = 20_000_000  # of features in memory at once
_OFFSET_SCALE = 3.0
_UPDATES = 4
_ROUGH, _FINE = 2.0, 0.01  # in summed log loss; the first is for fits that later ones refine
_USUAL_SOURCES = 6
_HEAD_START = 3.0  # in summed log loss
_RANKING_ROWS, _MOST_RANKED = 20_000, 24
# The priors on the scales count as this many well-determined weights.
_SOURCE_FAITH, _KIND_FAITH = 2.0, 1.0


# Each term with the usual scale of its weights, in order of worth. The first two are the main ones.
_TERMS = {
    Term("shared", 1e-3): 0.17,
    Term("shared"): 0.4,
    Term("shared", 1e-6, against=1e-3): 0.07,
    Term("own", 1e-2): 0.06,
    Term("own", 1e-4): 0.03,
    Term("across", 1e-6): 0.1,
    Term("across"): 0.5,
}
_MAIN_TERMS = tuple(_TERMS)[:2]


class Stacked(NamedTuple):
    """A fit, and what it said of the `later` rows, classes × rows, before it learned from them."""

    stack: Stack
    later: Ints
    foretold: Floats


class StackSearch:
    """The prior scales and the weights that suit some rows, and fits that start from them."""

    def __init__(self, sample: Sample) -> None:
        self._terms = terms = _affordable(sample.n_sources, sample.n_classes)
        self._problem = problem = _problem(sample, terms)
        source, kind, places = columns(terms, sample.n_sources, sample.n_classes)
        # From here on, by weight and not by feature.
        column = np.empty(places.max() + 1, np.intp)
        column[places] = np.arange(places.shape[1])
        source, kind = source[column], kind[column]
        usual = np.array([*(_TERMS[term] for term in terms), _OFFSET_SCALE])[kind]
        is_main = np.isin(kind, [place for place, term in enumerate(terms) if term in _MAIN_TERMS])
        usual[is_main] *= max(1, _USUAL_SOURCES / sample.n_sources) ** 0.5  # few must carry more
        by_source, by_kind = np.ones(sample.n_sources + 1), np.ones(len(terms) + 1)
        weights, scale = (kind == 0) / sample.n_sources, usual  # the sources' geometric mean
        for update in range(_UPDATES):
            steps = 1 if update else 60
            weights, hessian = problem.solve(weights, Penalty(scale**-2), steps, _ROUGH)
            variance = np.diag(inv(hessian + np.diag(scale**-2), check_finite=False))
            determined = np.clip(1 - variance / scale**2, 0, 1)
            relative = weights / usual
            by_source = _scales(relative / by_kind[kind], determined, source, _SOURCE_FAITH)
            by_kind = _scales(relative / by_source[source], determined, kind, _KIND_FAITH)
            scale = usual * by_source[source] * by_kind[kind]
        self._penalty = Penalty(scale**-2)
        self._weights = problem.solve(weights, self._penalty)[0]

    def fit(self, sample: Sample) -> Stacked:
        """The fit to the rows of the search, or to a `sample` that those were drawn from."""
        weights, places = self._weights, self._problem.places
        later: Ints = np.empty(0, np.intp)
        foretold: Floats = np.empty((sample.n_classes, 0))
        if len(sample) > len(self._problem.y):
            weights, later, foretold = self._in_batches(sample)
        sources = np.arange(sample.n_sources)
        usual = np.tensordot(sample.weight, sample.scores, 1) / sample.weight.sum()
        stack = Stack(sources, sample.known, self._terms, weights[places], sample.prior, usual)
        return Stacked(stack, later, foretold)

    def _in_batches(self, sample: Sample) -> tuple[Floats, Ints, Floats]:
        """Each batch has the posterior so far as its prior, so that one pass takes every row."""
        weights, penalty = self._weights, self._penalty
        loss_of_a_row = self._problem.loss(weights, penalty)[0] / len(self._problem.y)
        n_batches = max(int(len(sample) * min(1 / _BATCH_ROWS, loss_of_a_row / _BATCH_LOSS)), 1)
        tolerance = _ROUGH if n_batches > 1 else _FINE
        later, foretold = [np.empty(0, np.intp)], [np.empty((sample.n_classes, 0))]
        for batch in range(n_batches):
            rows = np.arange(batch, len(sample), n_batches)
            problem = in_parts(partial(_problem, sample, self._terms), rows, _most_rows(sample))
            if batch >= n_batches / 2:
                later.append(rows[: _most_rows(sample)])
                foretold.append(self._at_hand(problem, sample, later[-1]).proba(weights))
            weights, hessian = problem.solve(weights, penalty, tolerance=tolerance)
            penalty = Penalty(hessian + penalty.matrix, weights)
            del problem  # or memory would hold two batches
        return weights, np.concatenate(later), np.hstack(foretold)

    def _at_hand(self, problem: Problem, sample: Sample, rows: Ints) -> Regression:
        """A batch that is in parts holds no features, so those of its first `rows` are made."""
        return problem if isinstance(problem, Regression) else _problem(sample, self._terms, rows)

    def by_fold(self, trains: Bools) -> Floats:
        """Folds × classes × rows: what a fit to each fold's training rows says of every row.

        One Newton step from the fit to all rows comes as near to that fit as a choice needs.
        """
        problem, proba = self._problem, self._problem.proba(self._weights)
        found: Any = np.empty((len(trains), *proba.shape), np.float32)
        gradient, hessian = problem.gradient(proba), problem.hessian(proba)
        for fold, left_out in enumerate(~trains):
            part, answers = problem.take(left_out), proba[:, left_out]
            step, _ = self._penalty.step(
                self._weights, gradient - part.gradient(answers), hessian - part.hessian(answers)
            )
            found[fold] = problem.proba(self._weights + step)
        return found


def fit_stack(sample: Sample) -> Stack:
    return StackSearch(search_rows(sample)).fit(sample).stack


def search_rows(sample: Sample) -> Sample:
    return sample.thinned(min(_most_rows(sample), _SEARCH_ROWS))


def _most_rows(sample: Sample) -> int:
    shape = sample.n_sources, sample.n_classes
    return max(_MOST_CELLS // columns(_affordable(*shape), *shape)[2].size, 1000)


def fit_best_alone(sample: Sample, metric: Metric) -> Stack:
    """The recalibration of the source that is best once recalibrated."""
    first = LOG_LOSS if is_searched(metric, sample) else metric
    source = best_once_aimed(sample, metric, _best_source(sample.thinned(_RANKING_ROWS), first))
    stack = fit_stack(_alone(sample, source)[0])
    return replace(stack, selected=np.array([source]), prior=sample.prior)


def _alone(sample: Sample, source: int) -> tuple[Sample, Ints]:
    """One source on the rows that it is present in, and those rows."""
    scores = sample.scores[:, [source]]
    rows = np.flatnonzero(~np.isnan(scores[:, 0, 0]))
    if len(rows) == 0:  # with nothing to go by, a constant score gives the prior
        scores, rows = np.zeros_like(scores), np.arange(len(sample))
    return replace(sample, scores=scores, known=sample.known[[source]]).take(rows), rows


def _best_source(sample: Sample, metric: Metric) -> int:
    if sample.n_sources == 1:
        return 0
    metrics = [LOG_LOSS] if metric.on_labels or metric is LOG_LOSS else [LOG_LOSS, metric]
    sources, as_given = np.arange(sample.n_sources), ranked_sources(sample, LOG_LOSS)[0]
    if sample.n_sources > _MOST_RANKED:
        sources = np.union1d(np.argsort(-agreements(sample))[:_MOST_RANKED], as_given)
    losses = []
    for source in sources.tolist():
        alone, rows = _alone(sample, source)
        proba = np.tile(sample.prior, (len(sample), 1))
        proba[rows] = _quickly_recalibrated(alone)
        losses.append(
            [each.loss(sample.y, proba, sample.weight, sample.positive) for each in metrics]
        )
    table = np.array(losses)
    # A recalibration can flatter a poor source by chance, so the best as given has a head start.
    table[sources == as_given, 0] -= _HEAD_START / len(sample)
    return int(sources[np.lexsort(table.round(12).T)[0]])


def _quickly_recalibrated(sample: Sample) -> Floats:
    """The training probabilities of a fit with a few weights, by which sources can be ranked."""
    problem = _problem(sample, _MAIN_TERMS)
    start = np.zeros(problem.places.max() + 1)
    return problem.proba(problem.solve(start, Penalty(np.full(len(start), 0.25)))[0]).T


def _scales(relative: Floats, determined: Floats, group: Ints, faith: float) -> Floats:
    """MacKay's update for each group, drawn towards 1. The last group's scale stays 1."""
    scales = np.sqrt(
        (np.bincount(group, relative**2) + faith) / (np.bincount(group, determined) + faith)
    )
    scales[-1] = 1
    return scales


def _affordable(n_sources: int, n_classes: int) -> tuple[Term, ...]:
    """The kinds of feature, in order of worth, that keep Newton's method quick."""
    terms, others = list(_TERMS)[:1], list(_TERMS)[1:]
    for term in others:
        is_redundant = term.role == "across" and n_classes == 2
        size = columns((*terms, term), n_sources, n_classes)[2].max() + 1
        if not is_redundant and size - n_classes <= _MOST_WEIGHTS:
            terms.append(term)
    return tuple(terms)


def _problem(
    sample: Sample, terms: tuple[Term, ...], part: Ints | slice = slice(None)
) -> Regression:
    places = columns(terms, sample.n_sources, sample.n_classes)[2]
    chosen = np.arange(len(sample))[part]

    def features_of(rows: slice) -> Floats:
        # Logs are far faster in single precision, whose error is far below the estimate's.
        scores: Any = sample.scores.take(chosen[rows], 0).astype(np.float32)
        return features(scores, sample.known, terms).swapaxes(0, 1)

    return regression(features_of, places, sample.y[part], sample.weight[part])
