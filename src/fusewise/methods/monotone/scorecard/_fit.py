"""From a training sample to a `Scorecard`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from fusewise.core._sample import Sample
from fusewise.methods.monotone.scorecard._model import Scorecard, SourceCurve
from fusewise.methods.monotone.scorecard._newton import NodeRegression
from fusewise.methods.monotone.scorecard._search import TermSearch
from fusewise.methods.monotone.scorecard._terms import (
    SourceTerms,
    intercept_term,
    pair_term,
    products,
)
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._progress import progress
from fusewise.runtime._threads import one_blas_thread
from fusewise.scoring._folds import Fold

_SEARCH_ROWS, _SHIFT_ROWS = 25_000, 3000


def fit_scorecard(
    sample: Sample, rises: Bools, folds_of: Callable[[Sample], list[Fold]]
) -> Scorecard:
    """Choose the penalty and the pairs on folds of some rows, then fit all terms on all rows."""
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
        ramps = [source.centred_ramps(rows) for source in sources]
        search.choose_pairs(ramps, lambda a, b: pair_term(sources[a], sources[b], rows))
        advance()
        terms += [pair_term(sources[a], sources[b], slice(None)) for a, b in search.pairs]
        intercept, *weights = NodeRegression(terms, y, weight).solve(
            search.weights, search.penalties
        )
    found = [
        (a, b, *product)
        for (a, b), own in zip(search.pairs, weights[len(sources) :], strict=True)
        for product in products(sources[a], sources[b], own)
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
    part = sample.thinned(_SHIFT_ROWS)
    curves = [
        replace(c, silent_shift=_shift(card, n, part)) for n, c in enumerate(card.source_curves)
    ]
    return replace(card, source_curves=tuple(curves))


def _shift(card: Scorecard, source: int, sample: Sample) -> float:
    """What keeps the mean risk as it is when a source says nothing in any row."""
    scores, is_out = sample.scores[:, :, card.positive], np.arange(sample.n_sources) == source
    risk = sample.weight @ expit(card.log_odds(scores))
    rest = card.without(is_out).log_odds(np.where(is_out, np.nan, scores))
    found = minimize_scalar(
        lambda shift: sample.weight @ np.logaddexp(0, rest + shift) - risk * shift, bounds=(-20, 20)
    )  # whose slope is the excess of the mean risk
    return round(float(found.x), 4)


def _curve(source: SourceTerms, weights: Floats) -> SourceCurve:
    points = source.curve.basis @ weights
    absent = float(points[-1]) if 0 < source.ramp_means[-1] < 1 - 1e-9 else 0.0
    rising = np.maximum.accumulate(points[:-1])
    return SourceCurve(source.rises, source.knots, rising, source.places, absent)
