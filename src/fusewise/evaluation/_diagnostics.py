"""The points of the report's plots: calibration, ROC, conflict and the monotone boundary."""

import warnings
from dataclasses import replace

import numpy as np

from fusewise.evaluation._results import BoundaryGrid, ConflictBin, Curve, Diagnostics
from fusewise.evaluation._study import Answers, Study
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import FusewiseWarning
from fusewise.runtime._numerics import wilson
from fusewise.scoring._rows import score_levels

_MOST_BINS, _ROWS_IN_A_BIN = 10, 20
_CURVE_POINTS = 200
_GRID, _BOUNDARY_ROWS, _POINTS_OF_A_CLASS = 64, 5_000, 600


def diagnose(study: Study, shown: dict[str, Answers], strongest: list[int]) -> Diagnostics:
    """`shown` holds the judged method's answers first; `strongest` ranks the sources."""
    if study.task.has_rivals:
        return _of_classes(study, shown, strongest)
    y, weight = study.y.ravel(), np.repeat(study.weight, study.y.shape[1])
    scores = {name: answers.values.ravel() for name, answers in shown.items()}
    if study.task.has_chances:  # every row's every label is a case of two classes
        return _of_chances("a label", y > 0, scores, weight)
    return _of_numbers(y, scores, weight)


def _of_classes(study: Study, shown: dict[str, Answers], strongest: list[int]) -> Diagnostics:
    judged = next(iter(shown.values()))
    wrong = judged.decided != study.y
    focus = study.positive if study.positive >= 0 else _most_missed(study, wrong)
    scores = {name: answers.values[:, focus] for name, answers in shown.items()}
    return replace(
        _of_chances(str(study.layout.classes[focus]), study.y == focus, scores, study.weight),
        conflict=_conflict_bins(study.sample.scores[study.tested], wrong, study.weight),
        boundary=_boundary(study, strongest[:2], focus) if len(strongest) > 1 else None,
    )


def _of_chances(
    focus: str, member: Bools, scores: dict[str, Floats], weight: Floats
) -> Diagnostics:
    ranked = [_ranking_curves(name, member, score, weight) for name, score in scores.items()]
    return Diagnostics(
        focus=focus,
        focus_share=float(np.average(member, weights=weight)),
        calibration=[_calibration(name, member, score, weight) for name, score in scores.items()],
        roc=[roc for roc, _ in ranked],
        precision_recall=[precision for _, precision in ranked],
        conflict=[],
        boundary=None,
    )


def _of_numbers(y: Floats, scores: dict[str, Floats], weight: Floats) -> Diagnostics:
    """The residuals: of some rows, and their means along each answer."""
    judged, some = next(iter(scores.values())), slice(None, None, -(-len(y) // _POINTS_OF_A_CLASS))
    curves = [Curve("rows", judged[some].tolist(), (y - judged)[some].tolist())]
    for name, score in scores.items():
        bins = _bins(score, weight)
        means = (
            np.bincount(bins, weight * column) / np.bincount(bins, weight)
            for column in (score, y - score)
        )
        curves.append(Curve(name, *(each.tolist() for each in means)))
    return Diagnostics("", 0.0, [], [], [], [], None, curves)


def pairwise_conflict(scores: Floats) -> Floats:
    """Dempster's conflict between two sources, averaged over the pairs; NaN without a pair.

    The conflict of all the sources at once would be almost 1 in every row when there are many.
    """
    count, scores = (~np.isnan(scores[:, :, 0])).sum(axis=1), np.nan_to_num(scores)
    agreement = (scores.sum(axis=1) ** 2).sum(axis=1) - np.einsum("nkc,nkc->n", scores, scores)
    return np.clip(1 - agreement / np.where(count > 1, count * (count - 1), np.nan), 0, 1)


def _most_missed(study: Study, wrong: Bools) -> int:
    tested = np.unique(study.y)
    return int(tested[np.bincount(study.y, study.weight * wrong)[tested].argmax()])


def _curve(name: str, x: Floats, y: Floats) -> Curve:
    return Curve(name, x.round(5).tolist(), y.round(5).tolist())


def _bins(values: Floats, mass: Floats) -> Ints:
    """Bins of about equal mass that never part equal values."""
    level = np.unique(values.round(12), return_inverse=True)[1]
    masses = np.bincount(level, mass)
    count = min(max(len(values) // _ROWS_IN_A_BIN, 2), _MOST_BINS)
    places = ((np.cumsum(masses) - masses / 2) / masses.sum() * count).astype(int)
    return np.unique(places, return_inverse=True)[1][level]


def _calibration(name: str, member: Bools, score: Floats, weight: Floats) -> Curve:
    # Bins of equal rows would put all the high scores of a rare class in one.
    bins = _bins(score, weight * (score + score.mean() + 1e-12))
    totals = np.bincount(bins, weight)
    said, seen = np.bincount(bins, weight * score), np.bincount(bins, weight * member)
    return _curve(name, said / totals, seen / totals)


def _ranking_curves(name: str, member: Bools, score: Floats, weight: Floats) -> tuple[Curve, Curve]:
    hits, alarms = map(np.cumsum, score_levels(member, score, weight)[1:])
    recall, fallout = hits / hits[-1], alarms / alarms[-1]
    kept = np.unique(np.searchsorted(recall + fallout, np.linspace(0, 2, _CURVE_POINTS)))
    recall, fallout, precision = recall[kept], fallout[kept], (hits / (hits + alarms))[kept]
    return (
        _curve(name, np.r_[0, fallout], np.r_[0, recall]),
        _curve(name, np.r_[0, recall], np.r_[precision[0], precision]),
    )


def _conflict_bins(scores: Floats, wrong: Bools, weight: Floats) -> list[ConflictBin]:
    conflict = pairwise_conflict(scores)
    rows = np.flatnonzero(~np.isnan(conflict))
    if len(rows) == 0:
        return []
    bins, found = _bins(conflict[rows], np.ones(len(rows))), []
    for inside in (rows[bins == number] for number in range(bins.max() + 1)):
        share = weight[inside] / weight[inside].sum()
        error, effective = float(share @ wrong[inside]), 1 / (share @ share)
        low, high = wilson(min(error, 1.0), effective)
        mean = float(share @ conflict[inside])
        found.append(ConflictBin(mean, len(inside), error, float(low), float(high)))
    return found


def _boundary(study: Study, pair: list[int], focus: int) -> BoundaryGrid | None:
    sample = study.sample.thinned(_BOUNDARY_ROWS)
    sample = sample.take(~np.isnan(sample.scores[:, pair, 0]).any(axis=1))
    points, member = sample.scores[:, pair, focus], sample.y == focus
    if member.all() or not member.any() or not np.ptp(points, axis=0).all():
        return None
    x, y = np.linspace(points.min(axis=0), points.max(axis=0), _GRID).T
    grid = np.stack(np.meshgrid(x, y), axis=2).reshape(-1, 2)
    from fusewise.methods.monotone._estimator import MonotoneFusion  # loads Numba

    with warnings.catch_warnings(action="ignore", category=FusewiseWarning):  # said under names
        fitted, exact = (
            MonotoneFusion(fit_mode=mode).fit(_both_classes(points), 1 * member, sample.weight)
            for mode in ("isotonic", "exact")
        )
    label = str(study.layout.classes[focus])
    rest = str(study.layout.classes[1 - focus]) if sample.n_classes == 2 else "other classes"
    probability = fitted.predict_proba(_both_classes(grid))[:, 1]
    return BoundaryGrid(
        sources=[study.layout.sources[source] for source in pair],
        x=x.tolist(),
        y=y.tolist(),
        probability=probability.reshape(_GRID, _GRID).round(3).tolist(),
        positive=(exact.predict(_both_classes(grid)) == 1).reshape(_GRID, _GRID).tolist(),
        errors=exact.n_errors_,
        rows=len(sample),
        points=[
            _curve(name, *points[rows][:_POINTS_OF_A_CLASS].T)
            for name, rows in [(rest, ~member), (label, member)]
        ],
    )


def _both_classes(points: Floats) -> Floats:
    return np.stack([1 - points, points], axis=2)
