"""Fit the exact and the isotonic form of monotone fusion."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fusewise.core._sample import Sample
from fusewise.methods.monotone._bags import choose_widening, fit_bags
from fusewise.methods.monotone._blend import Blend
from fusewise.methods.monotone._blend_fit import fit_blend, on_all_rows
from fusewise.methods.monotone._model import Exact, Isotonic
from fusewise.methods.monotone._reasons import Cases
from fusewise.order._exact import Certificate, RankedPoints, certificate
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress
from fusewise.scoring._folds import Fold, stratified_folds

_HALVINGS, _SEARCH_FITS = 4, 4
_KEPT_SCORES = 60_000
# The rows for each source's curve, for the bags, which a model keeps, and for the search.
_BLEND_ROWS, _BAG_ROWS, _SEARCH_ROWS, _SEARCH_SCORES = 100_000, 40_000, 16_000, 7000


def fit_exact(
    sample: Sample, keep_rows: bool
) -> tuple[Exact, Certificate, list[tuple[Ints, Bools]]]:
    """Guz's composition for each scored class, its proof, and the ranks and labels it cut."""
    # Probabilities share one scale, and keep the distances of the paper.
    bounded = bool(sample.scores.min() >= 0 and sample.scores.max() <= 1)
    weight, fits, ranked = sample.given_weight, [], list[tuple[Ints, Bools]]()
    for code in sample.scored_classes:
        points, is_member = RankedPoints(sample.scores[:, :, code], not bounded), sample.y == code
        fits.append(points.cut(is_member, weight))
        ranked.append((points.ranks, is_member))
    model = Exact(
        scored=sample.scored_classes,
        prior=sample.prior,
        cases=_cases(sample, keep_rows, *(side for fit in fits for side in fit.rows)),
        bounded=bounded,
        boundaries=tuple(fit.boundary for fit in fits),
        overruled=np.empty(0, np.intp),
        non_monotonicity=0.0,
    )
    if len(fits) == 1:
        wrong = fits[0].upper != (sample.y == sample.positive)
    else:
        wrong = model.predict(sample.scores).argmax(axis=1) != sample.y
    share = float(weight[wrong].sum() / weight.sum())
    model = replace(model, overruled=np.sort(sample.position[wrong]), non_monotonicity=share)
    return model, certificate(fits, sample.position), ranked


def _cases(sample: Sample, keep_rows: bool, *needed: Ints) -> Cases:
    """The `needed` rows, and a random draw of the complete ones that keeps a model small."""
    if not keep_rows:
        return Cases(sample.scores[:0].copy(), np.empty(0, np.intp), np.empty(0, np.intp))
    complete = np.flatnonzero(~np.isnan(sample.scores[:, :, 0]).any(axis=1))
    drawn = complete[: max(200, _KEPT_SCORES // sample.scores[0].size)]
    rows = np.unique(np.concatenate([drawn, *needed]))
    ids = sample.ids[rows]
    return Cases(
        sample.scores[rows], sample.y[rows], ids if ids.dtype.kind in "iuf" else ids.astype(str)
    )


def fit_isotonic(
    sample: Sample, widenings: Sequence[float], cv: Any, random_state: Any, keep_rows: bool
) -> Isotonic:
    """Fit the blend, choose the widening and the share out of fold, and fit the bags."""
    random = check_random_state(random_state)
    with progress("Fitting monotone fusion", 3) as advance:
        blend = fit_blend(*_arrays(sample.thinned(_BLEND_ROWS)))
        if len(sample) > _BLEND_ROWS:
            blend = on_all_rows(blend, lambda rows: _arrays(sample.take(rows)), len(sample))
        advance()
        widen, share = _search(blend, sample, widenings, cv, random)
        advance()
        scores, y, weight = _arrays(sample.thinned(_BAG_ROWS))
        halves = [
            half
            for _ in range(_HALVINGS)
            for half, _ in stratified_folds(y, 2, random_state=random)
        ]
        bags = fit_bags(blend.widened(blend.log_odds(scores), widen), y, weight, halves)
    return Isotonic(
        scored=sample.scored_classes,
        prior=sample.prior,
        cases=_cases(sample, keep_rows),
        blend=blend,
        bags=bags,
        widen=widen,
        share=share,
    )


def _search(
    blend: Blend, sample: Sample, widenings: Sequence[float], cv: Any, random: np.random.RandomState
) -> tuple[float, float]:
    """The widening and the share, chosen on a part of the rows."""
    n_scored = len(blend.offsets)
    rows = max(min(3000, _SEARCH_SCORES // n_scored), 50 * n_scored, len(sample) // 8)
    part = sample.thinned(min(rows, _SEARCH_ROWS))
    scores, y, weight = _arrays(part)
    folds = search_folds(part, cv, random)
    return choose_widening(blend, blend.log_odds(scores), y, weight, folds, widenings)


def _arrays(sample: Sample) -> tuple[Floats, Ints, Floats]:
    scored = sample.scored_classes
    y = sample.y if len(scored) > 1 else (sample.y == sample.positive).astype(np.intp)
    return np.ascontiguousarray(sample.scores[:, :, scored].transpose(1, 2, 0)), y, sample.weight


def search_folds(sample: Sample, cv: Any, random: np.random.RandomState) -> list[Fold]:
    """Few folds are repeated, so that a held-out row is judged by a mean of fits, as in use."""
    folds = sample.folds(cv, random)
    if not folds:
        raise InputError("cv has no fold with both training and test rows. Give a number of folds.")
    while isinstance(cv, Integral) and len(folds) < _SEARCH_FITS - 1:
        folds += sample.folds(cv, random)
    return folds
