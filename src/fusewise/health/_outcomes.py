"""How well each column did on labelled rows."""

from typing import NamedTuple

import numpy as np

from fusewise.health._cells import LARGEST, Cells, tally
from fusewise.runtime._arrays import Floats, Ints

_SMALLEST = 1e-6  # so that one sure mistake does not swamp the loss


class Outcomes(NamedTuple):
    hits: Floats  # columns × cells: rows of the positive class or, of more classes, the favoured
    loss: Floats  # log loss
    skill: Floats  # the correlation of the scores with the labels


def outcomes(columns: Floats, cells: Cells, y: Ints, n_cells: int, positive: int) -> Outcomes:
    n_rows, _, n_classes = columns.shape
    count = np.maximum(cells.present.sum(axis=0), 1)
    scores = np.where(cells.present[:, :, None], columns, 0).clip(-LARGEST, LARGEST)
    of_truth = scores[np.arange(n_rows), :, y]
    hit = y[:, None] == (positive if n_classes == 2 else scores.argmax(axis=2))
    loss = (-np.log(of_truth.clip(_SMALLEST, 1)) * cells.present).sum(axis=0) / count

    mean = np.einsum("nkc->kc", scores) / count[:, None]
    share = np.array([np.bincount(y, own, n_classes) for own in cells.present.T]) / count[:, None]
    covariance = of_truth.sum(axis=0) / count - (mean * share).sum(axis=1)
    variance = np.einsum("nkc,nkc->k", scores, scores) / count - (mean**2).sum(axis=1)
    spread = np.sqrt(np.maximum(variance * (1 - (share**2).sum(axis=1)), 1e-12))
    return Outcomes(tally(cells, n_cells, hit), loss, covariance / spread)
