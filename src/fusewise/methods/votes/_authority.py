"""The weighted votes of Moreno-Seco, Iñesta, Ponce de León and Micó (2006), on arrays."""

from collections.abc import Callable

import numpy as np

from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Floats, Ints

_TIE = 1e-12


def source_accuracies(votes: Votes, y: Ints, weight: Floats) -> Floats:
    """Each source's weighted accuracy where it votes; chance if it never does."""
    _, n_sources, n_classes = votes.shape
    each = weight[votes.item]
    right = np.bincount(votes.source, each * (votes.label == y[votes.item]), n_sources)
    seen = np.bincount(votes.source, each, n_sources)
    return np.divide(right, seen, out=np.full(n_sources, 1 / n_classes), where=seen > 0)


def _rescaled(accuracy: Floats, n_classes: int, _: int) -> Floats:
    return np.maximum(0, (n_classes * accuracy - 1) / (n_classes - 1))


def _best_worst(accuracy: Floats, *_: int) -> Floats:
    spread = np.ptp(accuracy)
    return (accuracy - accuracy.min()) / spread if spread > _TIE else np.ones_like(accuracy)


def _log_odds(accuracy: Floats, n_classes: int, n_rows: int) -> Floats:
    clipped = np.clip(accuracy, 0.5 / n_rows, 1 - 0.5 / n_rows)
    return np.maximum(0, np.log(clipped / (1 - clipped)) + np.log(n_classes - 1))


# From (accuracies, number of classes, number of rows) to each source's authority.
AUTHORITIES: dict[str, Callable[[Floats, int, int], Floats]] = {
    "plurality": lambda accuracy, *_: np.ones_like(accuracy),
    "accuracy": lambda accuracy, *_: accuracy,
    "rescaled": _rescaled,
    "best-worst": _best_worst,
    "quadratic-best-worst": lambda accuracy, *_: _best_worst(accuracy) ** 2,
    "weighted-majority": _log_odds,
}
