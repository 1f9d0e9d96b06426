"""What the labels reveal of a source: that it has seen them, or that its columns are mixed up."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from fusewise.core._sample import Sample
from fusewise.data._layout import Layout
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._printable import listed

_MOST_ROWS, _MOST_CLASSES = 5_000, 20
_STANDARD_ERRORS = 4
_PERFECT = 0.9995
_FEWEST_ROWS = 10  # a smaller class fits some column by chance
_REMEDY = "Use out-of-fold scores, and check that no feature gives the label away."


class _Signs(NamedTuple):
    """A source's ROC AUC, and the one that its probabilities expect if they are right."""

    area: float = 0.5
    claimed: float = 0.5
    rows: float = 1e-9  # as many as the smaller side of a class against the rest is worth
    columns: Ints | None = None  # the column that fits each class, if not its own
    fits_turned: bool = False


def suspicions(
    sample: Sample, layout: Layout, rises: Bools, monotone: bool, wary: bool = False
) -> list[str]:
    """Warnings of leaks and of mixed-up classes. If `wary`, also of what may well be innocent."""
    if not sample.labelled:
        return []
    sample, names = sample.without_copies().thinned(_MOST_ROWS), np.array(layout.sources)
    scales = np.where(rises, layout.scales, "own").tolist()
    signs = [_signs(sample, source, scale) for source, scale in enumerate(scales)]
    area, claimed, rows = np.array([each[:3] for each in signs]).T
    noise = _STANDARD_ERRORS * np.sqrt(1 / (12 * rows))
    chance = np.sqrt(np.abs(claimed * (1 - claimed)) / (2 * rows))
    righter = area - claimed > np.maximum(3 * chance, 0.02).clip((1 - claimed) / 5)
    best = np.array([k for k in np.argsort(-area, kind="stable") if area[k] > 0.5 + noise[k]], int)
    lines = _leaks(names[best], np.r_[area[best], np.delete(area, best)], righter[best], wary)
    backwards = area < 0.5 - noise
    if sample.n_classes == 2:
        # Far from its own rows a specialist may run backwards, but it is no good turned round.
        fits = np.array([each.fits_turned for each in signs]) | (area < 0.2)
        fits &= rises.all() and not monotone  # where `direction_warnings` speaks of single sources
        mixed = backwards & (fits | (area[~backwards] < 0.5 + noise[~backwards]).all())
        lines += _reversed(names, mixed, area, layout) if mixed.any() else []
    else:
        mixed = np.array([each.columns is not None for each in signs])
        lines += _permuted(names[mixed], signs[mixed.argmax()], layout) if mixed.any() else []
    if wary and (rest := backwards & ~mixed).any():
        lines.append(f"{_falling(names[rest], area[rest])} Check which class each column scores.")
    return lines


def _signs(sample: Sample, source: int, scale: str) -> _Signs:
    """Over the rows where the source is present, and the classes that it knows."""
    own = ~np.isnan(sample.scores[:, source, 0]) & sample.known[source, sample.y]
    scores, y, weight = sample.scores[own, source], sample.y[own], sample.weight[own]
    counts = np.bincount(y, minlength=sample.n_classes)
    if np.count_nonzero(counts) < 2:
        return _Signs()
    largest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CLASSES)]
    judged = largest if sample.n_classes > 2 else sample.scored_classes
    area, claimed = np.mean([_areas(scores[:, c], y == c, weight) for c in judged], axis=0)
    rows = len(judged) / np.mean(1 / counts[judged] + 1 / (len(y) - counts[judged]))
    if scale == "own":  # it claims nothing, and its map or the user says which way it runs
        return _Signs(max(area, 1 - area), 1.0, rows)
    claimed = 1.0 if scale == "ranks" else claimed
    if sample.n_classes > 2:
        return _Signs(area, claimed, rows, _fitting_columns(scores, y, counts))
    turned, flat = (weight @ (p - y) ** 2 for p in (scores[:, 0], np.average(y, weights=weight)))
    return _Signs(area, claimed, rows, fits_turned=turned < flat)


def _areas(score: Floats, member: Bools, weight: Floats) -> list[float]:
    """The ROC AUC by the labels, and by labels drawn as the scores say."""
    level = np.unique(score, return_inverse=True)[1]
    total, areas = np.bincount(level, weight), []
    for share in (member, score.clip(0, 1)):
        inside = np.bincount(level, weight * share)
        outside = total - inside
        pairs = inside.sum() * outside.sum()
        areas.append(inside @ (np.cumsum(outside) - outside / 2) / pairs if pairs > 0 else 0.5)
    return areas


def _fitting_columns(scores: Floats, y: Ints, counts: Ints) -> Ints | None:
    """The best match of columns to classes by correlation, if it is plainly not the given one."""
    centred, totals = scores - scores.mean(axis=0), np.zeros((len(counts),) * 2)
    seen = np.flatnonzero(counts)
    totals[seen] = np.add.reduceat(centred[np.argsort(y)], (np.cumsum(counts) - counts)[seen])
    spread = np.outer(counts * (1 - counts / len(y)), (centred**2).sum(axis=0))
    fit, noise = totals / np.sqrt(spread + 1e-12), _STANDARD_ERRORS / np.sqrt(len(y))
    # Two classes may be much alike, so a column must fit another several times better.
    head_start = np.diag(3 * fit.diagonal().clip(0) + noise / 2 + (counts < _FEWEST_ROWS) / 4)
    classes, columns = linear_sum_assignment(fit + head_start, maximize=True)
    moved = classes != columns
    plain = moved & (fit[classes, columns] > noise)
    is_plain = counts[plain].sum() >= 2 * _FEWEST_ROWS and 3 * plain.sum() > 2 * moved.sum()
    return columns if is_plain else None


def _leaks(names: np.ndarray, area: Floats, righter: Bools, wary: bool) -> list[str]:
    """Of the sources that beat chance, best first. `area` goes on to the others."""
    perfect = area[: len(names)] >= _PERFECT
    counts = range(len(names), 0, -1)
    suspects = next((n for n in counts if _look_in_sample(n, area, righter, perfect)), 0)
    if 0 < suspects < len(area) and not perfect[:suspects].all():
        return [
            f"{_far_ahead(names, area, suspects)} and righter than their own probabilities claim, "
            "as in-sample or leaked scores would be. If so, a fusion trusts them too much and "
            f"does worse on new rows. {_REMEDY}"
        ]
    if suspects or (wary and perfect.any()):
        return [
            f"The scores of {listed(names[perfect].tolist())} separate the classes almost "
            "perfectly. Unless the task is that easy, they are in-sample or leaked, and what is "
            f"learned from them will not hold on new rows. {_REMEDY}"
        ]
    for count in range(1, len(names) // 2 + 1) if wary else ():
        ahead, behind = area[count - 1 : count + 1]
        if behind < 0.95 < ahead and 1 - behind > 6 * (1 - ahead):
            lead = _far_ahead(names, area, count)
            return [f"{lead}, as in-sample or leaked scores would be. {_REMEDY}"]
    return []


def _look_in_sample(count: int, area: Floats, righter: Bools, perfect: Bools) -> bool:
    """Whether the first `count` sources lead by far, and are perfect or righter than they claim."""
    if not (righter | perfect)[:count].all():
        return False
    if count == len(area):
        return bool(perfect.any() and righter.any())
    ahead, behind = area[count - 1], area[count:].max()
    if ahead - behind < np.clip(2 * (1 - ahead), 0.02, 0.12):
        return False
    if perfect[:count].all():  # as most sources are on an easy task
        return bool(righter[:count].any()) or 2 * count <= len(area)
    return not righter[count : count + 1].any()  # if the next is as modest, that tells nothing


def _far_ahead(names: np.ndarray, area: Floats, count: int) -> str:
    return (
        f"The scores of {listed(names[:count].tolist())} are far ahead of the rest (ROC AUC "
        f"{area[count - 1]:.3f} against {area[count:].max():.3f})"
    )


def _falling(names: np.ndarray, area: Floats) -> str:
    return (
        f"The scores of {listed(names.tolist())} fall where they should rise (ROC AUC "
        f"{area.max():.3f})."
    )


def _reversed(names: np.ndarray, mixed: Bools, area: Floats, layout: Layout) -> list[str]:
    taken, other = (
        listed([str(layout.classes[c])]) for c in (layout.positive, 1 - layout.positive)
    )
    remedy = f"Give pos_label={other} (--positive), or put the columns in the classes' order."
    if not mixed.all():
        remedy = "Give 1 minus these scores, or pos_label (--positive) if all score that class."
    return [
        f"{_falling(names[mixed], area[mixed])} They are read as scores of {taken}, but seem "
        f"reversed, and to score {other}. {remedy}"
    ]


def _permuted(names: np.ndarray, first: _Signs, layout: Layout) -> list[str]:
    assert first.columns is not None
    code = (first.columns != np.arange(len(first.columns))).argmax()
    read, meant = (listed([str(layout.classes[c])]) for c in (first.columns[code], code))
    order = listed(layout.classes[np.argsort(first.columns)].astype(str).tolist(), 12)
    return [
        f"The class columns of {listed(names.tolist())} seem permuted: the one read as {read} "
        f"scores {meant}. By the labels, those of {listed([str(names[0])])} are in the order "
        f"{order}. Name them, as in Predictions(scores, classes=...), or reorder them."
    ]
