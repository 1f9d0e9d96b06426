"""How well each column did on labelled rows."""

from typing import NamedTuple

import numpy as np

from fusewise.health._cells import LARGEST, Cells, tally
from fusewise.runtime._arrays import Bools, Floats

_SMALLEST = 1e-6  # so that one sure mistake does not swamp the loss
_WORSE = 1.25  # a result has failed at this many times its loss in training
_SOURCE_WORSE = 1.1
_OFF = 0.25  # or when its count of the rarer class is off by this share
_ERRORS = 3.5  # standard errors, beyond which neither is chance


class Performance(NamedTuple):
    # Columns × cells: rows of the positive class or, of more classes, the favoured.
    hits: Floats | None  # None where the truth is numbers
    loss: Floats  # log loss, or for numbers the root of the mean squared error
    skill: Floats  # the correlation of the scores with the labels


def performance(
    columns: Floats, cells: Cells, y: np.ndarray, n_cells: int, positive: int
) -> Performance:
    """`y` is class codes, or rows × numbers that the last of each source's scores foretell."""
    n_rows, _, n_classes = columns.shape
    count = np.maximum(cells.present.sum(axis=0), 1)
    scores = np.where(cells.present[:, :, None], columns, 0).clip(-LARGEST, LARGEST)
    if y.ndim == 2:
        said = scores[:, :, -y.shape[1] :]
        return _of_numbers(said, y[:, None].clip(-LARGEST, LARGEST), cells.present / count)
    of_truth = scores[np.arange(n_rows), :, y]
    hit = y[:, None] == (positive if n_classes == 2 else scores.argmax(axis=2))
    loss = (-np.log(of_truth.clip(_SMALLEST, 1)) * cells.present).sum(axis=0) / count

    mean = np.einsum("nkc->kc", scores) / count[:, None]
    share = np.array([np.bincount(y, has, n_classes) for has in cells.present.T]) / count[:, None]
    covariance = of_truth.sum(axis=0) / count - (mean * share).sum(axis=1)
    variance = np.einsum("nkc,nkc->k", scores, scores) / count - (mean**2).sum(axis=1)
    spread = np.sqrt(np.maximum(variance * (1 - (share**2).sum(axis=1)), 1e-12))
    return Performance(tally(cells, n_cells, hit), loss, covariance / spread)


def _of_numbers(said: Floats, truth: Floats, share: Floats) -> Performance:
    def mean(values: Floats) -> Floats:
        return (share[:, :, None] * values).sum(axis=0)

    error = np.sqrt(mean((said - truth) ** 2).mean(axis=1))
    said, truth = said - mean(said), truth - mean(truth)
    spread = np.sqrt(mean(said**2).sum(axis=1) * mean(truth**2).sum(axis=1))
    return Performance(None, error, mean(said * truth).sum(axis=1) / np.maximum(spread, 1e-300))


def is_worse(
    then: Performance, now: Performance, answers: Floats, y: np.ndarray, n_then: float
) -> bool:
    """Whether the result's loss, in the last column, has risen much and beyond chance."""
    # The result's loss in training is of rows that it was fitted to, and may be far too low. The
    # sources' are out of fold, and a real change shows in one of them too.
    has_lost_skill = now.skill[:-1] < then.skill[:-1] / _SOURCE_WORSE
    if not (has_lost_skill | (now.loss[:-1] > _SOURCE_WORSE * then.loss[:-1])).any():
        return False
    if y.ndim == 2:
        errors = (answers[:, -y.shape[1] :] - y).clip(-LARGEST, LARGEST)
        by_row, usual = (errors**2).mean(axis=1), then.loss[-1] ** 2
    else:
        by_row, usual = -np.log(answers[np.arange(len(y)), y].clip(_SMALLEST, 1)), then.loss[-1]
    # On a log scale, since a mean of skewed losses is the less sure the higher it is.
    error = by_row.std() / max(by_row.mean(), 1e-300) * np.sqrt(1 / len(y) + 1 / n_then)
    return bool(
        now.loss[-1] > _WORSE * then.loss[-1] and by_row.mean() > usual * np.exp(_ERRORS * error)
    )


def is_miscalibrated(said: Floats, happened: Bools, gap_then: float, n_then: float) -> bool:
    """Whether the share of positive rows is further from the expected one than in training."""
    gap, expected = (happened - said).mean(), said.mean()
    excess = min(abs(gap), abs(gap - gap_then))
    variance = max((happened - said).var(), (said * (1 - said)).mean())
    error = np.sqrt(variance * (1 / len(said) + 1 / n_then))
    return bool(excess > max(_OFF * min(expected, 1 - expected), _ERRORS * error))
