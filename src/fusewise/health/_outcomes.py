"""How well each column did on labelled rows."""

from typing import NamedTuple

import numpy as np

from fusewise.health._cells import LARGEST, Cells, tally
from fusewise.runtime._arrays import Floats

_SMALLEST = 1e-6  # so that one sure mistake does not swamp the loss


class Outcomes(NamedTuple):
    # Columns × cells: rows of the positive class or, of more classes, the favoured.
    hits: Floats | None  # None where the truth is numbers
    loss: Floats  # log loss, or for numbers the root of the mean squared error
    skill: Floats  # the correlation of the scores with the labels


def outcomes(columns: Floats, cells: Cells, y: np.ndarray, n_cells: int, positive: int) -> Outcomes:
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
    share = np.array([np.bincount(y, own, n_classes) for own in cells.present.T]) / count[:, None]
    covariance = of_truth.sum(axis=0) / count - (mean * share).sum(axis=1)
    variance = np.einsum("nkc,nkc->k", scores, scores) / count - (mean**2).sum(axis=1)
    spread = np.sqrt(np.maximum(variance * (1 - (share**2).sum(axis=1)), 1e-12))
    return Outcomes(tally(cells, n_cells, hit), loss, covariance / spread)


def _of_numbers(said: Floats, truth: Floats, share: Floats) -> Outcomes:
    def mean(values: Floats) -> Floats:
        return (share[:, :, None] * values).sum(axis=0)

    error = np.sqrt(mean((said - truth) ** 2).mean(axis=1))
    said, truth = said - mean(said), truth - mean(truth)
    spread = np.sqrt(mean(said**2).sum(axis=1) * mean(truth**2).sum(axis=1))
    return Outcomes(None, error, mean(said * truth).sum(axis=1) / np.maximum(spread, 1e-300))
