"""Fit corrections one after another, and keep those that the folds show to help."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fusewise.core._model import Model
from fusewise.core._sample import Sample
from fusewise.data._context import MOST_CATEGORIES
from fusewise.methods.auto._corrections import (
    Correction,
    Gate,
    Kernel,
    Standard,
    as_points,
    bumps,
    levels,
    squared_distances,
)
from fusewise.methods.auto._model import Average, Corrected, covered
from fusewise.methods.auto._ridge import Ridge, as_logs
from fusewise.methods.auto._trial import Trial
from fusewise.runtime._arrays import Floats

_LEAST_GAIN = np.log(1000)  # the held-out labels must become this many times as likely
_PENALTIES = 10 / np.sqrt(10) ** np.arange(7)
_CELLS_AT_ONCE = 15_000_000
_FEWEST_ABSENCES = 30
_SOFTENING = 1e-6
_LEAST_SPREAD = 0.01

_MOST_CENTRES = 300
_MOST_WEIGHTS = 30_000
_ROWS_A_CENTRE = 3
_LEAST_NEED = 0.1
_WIDTH = 0.4  # of the median distance between centres
_JITTER = 1e-3

_QUANTILES = np.linspace(0, 1, 9)
_GATE_ROUGHNESS = 10.0


@dataclass(frozen=True)
class Rows:
    """A sample with its standard log odds, and its probabilities so far as rows × classes."""

    sample: Sample
    odds: Floats
    proba: Floats

    def after(self, correction: Correction) -> "Rows":
        return replace(self, proba=correction.applied(self.proba, self.odds, self.sample.context))


@dataclass(frozen=True)
class Form:
    """A correction that lacks only its weights. See `Ridge` for `basis` and `roughness`."""

    basis: Callable[[Rows], Floats]
    roughness: Floats
    is_gated: bool
    with_weights: Callable[[Floats, Floats], Correction]  # those of the classes, and of the gates

    def ridge(self, rows: Rows) -> Ridge:
        gated = np.nan_to_num(rows.odds if self.is_gated else rows.odds[:, :0]).transpose(1, 2, 0)
        y, weight = rows.sample.y, rows.sample.weight
        return Ridge(self.basis(rows), gated, self.roughness, y, weight, rows.proba.T)


def corrected(
    base: Average, by_fold: Floats, trial: Trial, sample: Sample, random: np.random.RandomState
) -> Model:
    """`base` with the corrections that help. `by_fold` is its probabilities in the `trial`."""
    may_lack = np.isnan(trial.sample.scores[:, :, 0]).sum(axis=0) >= _FEWEST_ABSENCES
    is_covered = covered(trial.sample.scores, may_lack)
    if not trial.tests[:, is_covered].any():
        return base
    trial, by_fold = trial.take(is_covered), by_fold.compress(is_covered, axis=2)
    model = Corrected(base, _standard(trial.sample.scores), may_lack)
    rows = _rows(model, trial.sample)
    for gate in [*_gates(trial.sample), None]:
        # The kernel comes last, since its centres go where the model still errs.
        if (form := gate or _kernel(rows, random)) is None:
            continue
        ridge = form.ridge(rows)
        best = max(_path(ridge, by_fold, trial), key=lambda step: step[0], default=None)
        if best is None or best[0] < _LEAST_GAIN:
            continue
        _, penalty, weights = best
        shifted = ridge.proba(weights, as_logs(by_fold))
        share = trial.share(by_fold, shifted)
        by_fold += share * (shifted - by_fold)
        weights = _final_weights(form, model, sample, weights.mean(axis=0, keepdims=True), penalty)
        correction = replace(form.with_weights(*np.split(weights, [sample.n_classes])), share=share)
        if isinstance(correction, Gate):
            model, rows = replace(model, gates=(*model.gates, correction)), rows.after(correction)
        elif isinstance(correction, Kernel):
            model = replace(model, kernel=correction)
    return model if model.gates or model.kernel else base


def _final_weights(
    form: Form, model: Corrected, sample: Sample, start: Floats, penalty: float
) -> Floats:
    """Fitted to every row. Many go in batches, whose fits are averaged."""
    places = np.flatnonzero(covered(sample.scores, model.may_lack))
    n_batches = -(-len(places) * (len(form.roughness) + sample.scores[0].size) // _CELLS_AT_ONCE)
    fits: list[Floats] = []
    for batch in range(n_batches):
        rows = _rows(model, sample.take(places[batch::n_batches]))
        logs, every_row = as_logs(rows.proba.T[None]), np.ones((1, len(rows.proba)), bool)
        near = np.mean(fits, axis=0) if fits else start
        fits.append(form.ridge(rows).solve(near, penalty / n_batches, logs, every_row))
    return np.mean(fits, axis=0)[0]


def _path(ridge: Ridge, by_fold: Floats, trial: Trial) -> Iterator[tuple[float, float, Floats]]:
    """The gain, penalty and weights for ever weaker penalties, as long as the gain rises."""
    logs, weights, last = as_logs(by_fold), ridge.zeros(len(by_fold)), 0.0
    for penalty in _PENALTIES:
        weights = ridge.solve(weights, penalty, logs, trial.trains)
        gain = trial.gain(by_fold, ridge.proba(weights, logs))
        if not gain > last:
            return
        yield (last := gain), penalty, weights


def _rows(model: Corrected, sample: Sample) -> Rows:
    proba = model.predict_in(sample.scores, sample.context)
    return Rows(sample, model.standard.of(sample.scores), proba)


def _standard(scores: Floats) -> Standard:
    n_sources, n_classes = scores.shape[1:]
    logs = Standard(np.zeros((n_sources, n_classes)), np.ones(n_sources), _SOFTENING).of(scores)
    present = np.maximum((~np.isnan(logs[:, :, 0])).sum(axis=0), 1)
    usual = np.nansum(logs, axis=0) / present[:, None]
    variance = np.nansum((logs - usual) ** 2, axis=(0, 2)) / present / n_classes
    return Standard(usual, np.maximum(np.sqrt(variance), _LEAST_SPREAD), _SOFTENING)


def _gates(sample: Sample) -> Iterator[Form]:
    """A number is tried as a trend and then, if it has few values, as a code like a site's."""
    for column, about in enumerate(sample.context_columns):
        values = sample.context[~np.isnan(sample.context[:, column]), column]
        distinct = np.unique(values)
        is_trend = about.is_number and len(distinct) > len(_QUANTILES)
        if is_trend:
            knots = np.unique(np.quantile(values, _QUANTILES, method="nearest"))
            yield _gate(about.name, column, knots, True)
        if 0 < len(distinct) <= MOST_CATEGORIES:
            yield _gate(about.name, column, distinct, about.is_number and not is_trend)


def _gate(name: str, column: int, knots: Floats, is_number: bool) -> Form:
    gate = partial(Gate, name=name, column=column, knots=knots, is_number=is_number)
    return Form(
        lambda rows: levels(rows.sample.context[:, column], knots, is_number),
        _GATE_ROUGHNESS * np.eye(len(knots) + 1),
        True,
        lambda offsets, trust: gate(offsets=offsets, trust=trust),
    )


def _kernel(rows: Rows, random: np.random.RandomState) -> Form | None:
    centres = _centres(rows, random)
    if len(centres) < 2:
        return None
    between = squared_distances(centres, centres, centres @ centres.T)
    width = _WIDTH * float(np.sqrt(np.median(between[np.triu_indices(len(centres), 1)])))
    width = max(width, _LEAST_SPREAD)

    def basis(rows: Rows) -> Floats:
        return bumps(_squares(as_points(rows.odds) / width, centres / width))

    shaped = centres.reshape(-1, *rows.odds.shape[1:])
    return Form(
        basis,
        bumps(between / width**2) + _JITTER * np.eye(len(centres)),
        False,
        lambda weights, _: Kernel(centres=shaped, width=width, weights=weights),
    )


def _centres(rows: Rows, random: np.random.RandomState) -> Floats:
    """Rows are drawn where the model errs, and then moved to the mean of the rows around them."""
    sample, points = rows.sample, as_points(rows.odds)
    count = min(_MOST_CENTRES, len(sample) // _ROWS_A_CENTRE, _MOST_WEIGHTS // sample.n_classes)
    if count < 2:
        return points[:0]
    need = sample.weight * (_LEAST_NEED + 1 - rows.proba[np.arange(len(sample)), sample.y])
    drawn = np.argsort(random.exponential(size=len(need)) / need)[:count]
    squares = _squares(points[drawn], points)
    members = squares == squares.min(axis=0)
    # Each takes in another row at least, so that a stored model holds nobody's own scores.
    squares[np.arange(count), drawn] = np.inf
    members[np.arange(count), drawn] = members[np.arange(count), squares.argmin(axis=1)] = True
    pulls = members * need.astype(np.float32)
    centres = (pulls @ points.astype(np.float32) / pulls.sum(axis=1, keepdims=True)).astype(float)
    centres = centres.round(3)  # which shortens the file
    return centres[np.sort(np.unique(centres, axis=0, return_index=True)[1])]


def _squares(points: Floats, centres: Floats) -> Floats:
    """Squared distances, quickly and in single precision."""
    points, centres = points.astype(np.float32), centres.astype(np.float32)
    return squared_distances(points, centres, points @ centres.T)
