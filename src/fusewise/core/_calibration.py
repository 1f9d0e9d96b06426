"""What is fitted around any model: its sources' scales before it, and its threshold after it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._newton import Penalty
from fusewise.core._sample import Sample
from fusewise.core._softmax import shared_slopes
from fusewise.data._layout import Layout
from fusewise.data._scales import ScaleMap, lone_score, outside
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import quoted
from fusewise.scoring._metric import Metric
from fusewise.scoring._thresholds import tune_cut

_MOST_ROWS = 100_000
_KNOT_SHARES = np.concatenate([[0], ndtr(np.linspace(-3, 3, 25)), [1]])
_WEAK = 0.25  # the precision of a prior on standardised slopes, which only keeps them finite
_FEW_STRAYS = 0.05


def on_own_scale(layout: Layout, labelled: bool) -> Bools:
    """The sources whose scale a fit has to learn, and can."""
    can_learn = labelled and len(layout.classes) == 2
    return (np.array(layout.scales) == "own") & layout.known.all(axis=1) & can_learn


def fit_maps(sample: Sample, own: Bools, takes: Takes, rises: Bools) -> tuple[ScaleMap, ...]:
    """A map for each source in `own`, and for each that is declared not to rise.

    A method for any scale needs only the falling ones.
    """
    if takes.raw:
        return ()
    own = own & (not (takes.any_scale and takes.monotone))
    part = sample.thinned(_MOST_ROWS) if own.any() else sample
    maps = [
        _fit_map(part, source, bool(rises[source]), rises[source] and not takes.monotone)
        if own[source]
        else ScaleMap(source, False, np.empty(0), np.empty(0))
        for source in np.flatnonzero(own | ~rises).tolist()
    ]
    return tuple(each for each in maps if not (takes.any_scale and each.rises))


def _fit_map(sample: Sample, source: int, rises: bool, may_fall: bool) -> ScaleMap:
    """Logistic regression on the score, or on its normal scores if those fit better."""
    values = lone_score(sample.scores[:, source], sample.positive).clip(-1e300, 1e300)
    present = ~np.isnan(values)
    values, weight = values[present] * (1 if rises else -1), sample.weight[present]
    y = (sample.y[present] == sample.positive).astype(np.intp)
    if len(values) == 0 or np.ptp(values) == 0:
        share = np.clip(sample.prior[sample.positive], 1e-6, 1 - 1e-6)
        return ScaleMap(source, True, np.arange(2.0), np.full(2, np.log(share / (1 - share))))
    ordered = np.sort(values)
    knots = np.unique(np.quantile(ordered, _KNOT_SHARES, method="nearest"))
    below = sum(np.searchsorted(ordered, knots, side) for side in ("left", "right"))
    unit = (values - knots[0]) / np.ptp(knots)
    straight = knots[[0, -1]], (np.arange(2) - unit.mean()) / unit.std()
    fits = [
        _fit_line(values, y, weight, *curve, may_fall)
        for curve in (straight, (knots, ndtri(below / (2 * len(values)))))
    ]
    _, knots, log_odds = min(fits, key=lambda fit: round(fit[0], 6))
    if log_odds[-1] >= log_odds[0]:
        return ScaleMap(source, rises, knots, log_odds)
    return ScaleMap(source, False, -knots[::-1], log_odds[::-1].copy())


def _fit_line(
    values: Floats, y: Ints, weight: Floats, knots: Floats, heights: Floats, may_fall: bool
) -> tuple[float, Floats, Floats]:
    problem = shared_slopes(np.interp(values, knots, heights)[None, None], y, weight)
    floor = None if may_fall else np.array([0.0, -1e3])
    penalty = Penalty(np.full(2, _WEAK), floor=floor)
    at = problem.solve(np.zeros(2), penalty, tolerance=1e-8)[0]
    slope = at[0] if may_fall else max(at[0].round(10), 0)
    return problem.loss(at, penalty)[0], knots, slope * heights + at[1]


def map_lines(maps: Sequence[ScaleMap], sample: Sample, layout: Layout, rises: Bools) -> list[str]:
    """Which way each map runs. An undeclared column on an unknown scale may be no score at all."""
    messages, label = [], quoted([layout.classes[layout.positive]])
    for each in (each for each in maps if rises[each.source]):
        name = layout.sources[each.source]
        values = lone_score(sample.scores[:, each.source], layout.positive)
        way, more = ("an increasing", "more") if each.rises else ("a decreasing", "less")
        found = f"It gets {way} map: higher scores make {label} {more} likely."
        if np.ptp(each.log_odds) == 0:
            found = f"It gets a flat map and no say: {label} is no more likely at higher scores."
        strays = outside(values)
        if strays.sum() <= _FEW_STRAYS * len(values):
            first = np.flatnonzero(strays)[sample.position[strays].argsort()[:1]]
            found += "".join(
                f" Only {strays.sum():,} row(s) lie outside [0, 1], such as row "
                f"{sample.position[row] + 1:,} with {values[row]:g}; check them."
                for row in first
            )
        messages.append(
            f"{quoted([name])} runs from {np.nanmin(values):g} to {np.nanmax(values):g}, so it is "
            f"no probability. {found} If it is not a score, leave it out with --ignore."
        )
    return messages


def tuned(fusion: Fusion, sample: Sample, metric: Metric, calibrated: bool) -> Fusion:
    """With the threshold that is best for `metric`. The tuning trusts calibrated probabilities."""
    part = sample.thinned(_MOST_ROWS)
    proba = expected = fusion.values(part.scores, part.context)
    if not calibrated:
        features = np.stack([np.log(proba.T + 1e-3), proba.T])
        problem = shared_slopes(features, part.y, part.weight)
        start = np.zeros(2 + part.n_classes)
        expected = problem.proba(problem.solve(start, Penalty(np.full(len(start), _WEAK)))[0]).T
    return replace(
        fusion, cut=tune_cut(proba, part.y, part.weight, metric, part.positive, expected)
    )
