"""From a training sample to a `Scorecard`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from fusewise.core._sample import Sample
from fusewise.methods.monotone.scorecard._model import Scorecard, SourceCurve
from fusewise.methods.monotone.scorecard._newton import fit_terms
from fusewise.methods.monotone.scorecard._search import TermSearch
from fusewise.methods.monotone.scorecard._terms import (
    SourceTerms,
    intercept_term,
    pair_term,
    products,
)
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError
from fusewise.runtime._numerics import logistic
from fusewise.runtime._progress import progress
from fusewise.runtime._threads import one_blas_thread
from fusewise.scoring._folds import Fold

_SEARCH_ROWS, _SHIFT_ROWS = 25_000, 3000
_MOST_SOURCES = 1000


def fit_scorecard(
    sample: Sample, rises: Bools, folds_of: Callable[[Sample], list[Fold]]
) -> Scorecard:
    """Choose the penalty and the pairs on folds of some rows, then fit all terms on all rows."""
    if sample.n_sources > _MOST_SOURCES:
        raise InputError(
            f"A scorecard takes at most {_MOST_SOURCES:,} sources, and there are "
            f'{sample.n_sources:,}. Leave some out, or use the method "stacking".'
        )
    y, weight = sample.y == sample.positive, sample.weight
    # Its matrices are too small to gain from BLAS's threads.
    with progress("Fitting the scorecard", 4) as advance, one_blas_thread():
        given = zip(sample.scores[:, :, sample.positive].T, rises.tolist(), strict=True)
        sources = [SourceTerms(scores, up, y, weight, 1 / len(rises)) for scores, up in given]
        terms = [intercept_term(len(y)), *(source.curve for source in sources)]
        part = sample.thinned(_SEARCH_ROWS)
        rows = np.flatnonzero(np.isin(sample.position, part.position))
        search = TermSearch(
            [term.take(rows) for term in terms], y[rows], part.weight, folds_of(part)
        )
        advance()
        search.choose_penalty()
        advance()
        search.choose_pairs(
            lambda source: sources[source].centred_ramps(rows),
            lambda a, b: pair_term(sources[a], sources[b], rows),
        )
        advance()
        terms += [pair_term(sources[a], sources[b], slice(None)) for a, b in search.pairs]
        intercept, *weights = fit_terms(terms, y, weight, search.weights, search.penalties)
    found = [
        (a, b, *product)
        for (a, b), grid in zip(search.pairs, weights[len(sources) :], strict=True)
        for product in products(sources[a], sources[b], grid)
    ]
    table = np.reshape(found, (-1, 5)).T
    card = Scorecard(
        positive=sample.positive,
        intercept=float(intercept[0]),
        source_curves=tuple(map(_curve, sources, weights)),
        ramp_means=np.array([source.ramp_means for source in sources]).clip(0, 1),
        product_sources=table[:2].astype(np.intp),
        product_ramps=table[2:4].astype(np.intp),
        product_weights=table[4].copy(),
        prior=sample.prior,
    )
    shifts = _silent_shifts(card, sample.thinned(_SHIFT_ROWS))
    curves = [replace(c, silent_shift=s) for c, s in zip(card.source_curves, shifts, strict=True)]
    return replace(card, source_curves=tuple(curves))


def _silent_shifts(card: Scorecard, sample: Sample) -> Iterator[float]:
    """For each source, what keeps the mean risk as it is when it says nothing in any row."""
    scores = sample.scores[:, :, card.positive]
    log_odds, points = card.log_odds(scores), card.source_points(scores)
    risk = float(sample.weight @ logistic(log_odds))
    for source, is_out in enumerate(np.eye(sample.n_sources, dtype=bool)):
        if source in card.product_sources:
            rest = card.without(is_out).log_odds(np.where(is_out, np.nan, scores))
        else:
            rest = log_odds - points[:, source]
        yield _shift_to(risk, rest, sample.weight)


def _shift_to(risk: float, log_odds: Floats, weight: Floats) -> float:
    found = minimize_scalar(
        lambda shift: weight @ np.logaddexp(0, log_odds + shift) - risk * shift, bounds=(-20, 20)
    )  # whose slope is the excess of the summed risk
    return round(float(found.x), 4)


def _curve(source: SourceTerms, weights: Floats) -> SourceCurve:
    points = source.curve.basis @ weights
    absent = float(points[-1]) if 0 < source.ramp_means[-1] < 1 - 1e-9 else 0.0
    rising = np.maximum.accumulate(points[:-1])
    return SourceCurve(source.rises, source.knots, rising, source.places, absent)
