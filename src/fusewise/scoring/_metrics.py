"""The metrics that a fusion is judged by, on class codes and rows × classes of probabilities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import check_choice

# One certain mistake would otherwise make the log loss infinite.
PROBABILITY_FLOOR = 1e-6


@dataclass(frozen=True)
class Metric:
    """`function(y, answer, weight, positive)`; the answer is class codes if `on_labels`."""

    function: Callable[[Ints, np.ndarray, Floats, int], float]
    greater_is_better: bool
    on_labels: bool = False

    def score(
        self, y: Ints, answer: np.ndarray, weight: Floats | None = None, positive: int = 1
    ) -> float:
        """The metric of probabilities, or for a metric on labels also of decided class codes."""
        if self.on_labels and answer.ndim == 2:
            answer, positive = answer.argmax(axis=1), positive if answer.shape[1] == 2 else -1
        return float(
            self.function(y, answer, np.ones(len(y)) if weight is None else weight, positive)
        )

    def loss(
        self, y: Ints, answer: np.ndarray, weight: Floats | None = None, positive: int = 1
    ) -> float:
        """The score, negated where need be so that lower is better."""
        score = self.score(y, answer, weight, positive)
        return -score if self.greater_is_better else score


def row_log_losses(y: Ints, proba: Floats) -> Floats:
    return -np.log(np.clip(proba[np.arange(len(y)), y], PROBABILITY_FLOOR, 1.0))


def row_brier_scores(y: Ints, proba: Floats) -> Floats:
    """Squared error over the classes, halved for two classes as is the custom."""
    squares = np.einsum("nc,nc->n", proba, proba) - 2 * proba[np.arange(len(y)), y] + 1
    return squares / 2 if proba.shape[1] == 2 else squares


def judged_classes(y: Ints, n_classes: int, positive: int) -> Ints:
    """The classes that are set against the rest: the positive one of two, or all that occur."""
    return np.array([positive]) if n_classes == 2 and positive >= 0 else np.unique(y)


def score_levels(member: Bools, score: Floats, weight: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row's place among the distinct scores, highest first, and the weights at each."""
    level = np.unique(-score, return_inverse=True)[1]
    inside, outside = (
        np.bincount(level, weight * side).astype(float) for side in (member, ~member)
    )
    return level, inside, outside


def _log_loss(y: Ints, proba: Floats, weight: Floats, _: int) -> float:
    return np.average(row_log_losses(y, proba), weights=weight)


def _brier(y: Ints, proba: Floats, weight: Floats, _: int) -> float:
    return np.average(row_brier_scores(y, proba), weights=weight)


def _area(positive: Floats, negative: Floats) -> float:
    pairs = positive.sum() * negative.sum()
    return negative @ (np.cumsum(positive) - positive / 2) / pairs if pairs else 0.5


def _precision(positive: Floats, negative: Floats) -> float:
    found = positive > 0
    precision = np.cumsum(positive)[found] / np.cumsum(positive + negative)[found]
    return np.average(precision, weights=positive[found]) if found.any() else 0.0


def _over_classes(
    curve: Callable[[Floats, Floats], float],
) -> Callable[[Ints, Floats, Floats, int], float]:
    def mean(y: Ints, proba: Floats, weight: Floats, positive: int) -> float:
        classes = judged_classes(y, proba.shape[1], positive)
        return float(
            np.mean([curve(*score_levels(y == c, proba[:, c], weight)[1:]) for c in classes])
        )

    return mean


def _accuracy(y: Ints, decided: Ints, weight: Floats, _: int) -> float:
    return np.average(y == decided, weights=weight)


def _balanced_accuracy(y: Ints, decided: Ints, weight: Floats, _: int) -> float:
    totals = np.bincount(y, weight)
    hits = np.bincount(y, weight * (y == decided))
    return float(np.mean(hits[totals > 0] / totals[totals > 0]))


def _f1(y: Ints, decided: Ints, weight: Floats, positive: int) -> float:
    width = max(2, y.max() + 1, decided.max() + 1)
    hits = np.bincount(y, weight * (y == decided), width)
    mentions = np.bincount(y, weight, width) + np.bincount(decided, weight, width)
    each = 2 * hits / np.where(mentions > 0, mentions, 1)
    return each[judged_classes(y, width, positive)].mean()


METRICS = {
    "log_loss": Metric(_log_loss, greater_is_better=False),
    "brier": Metric(_brier, greater_is_better=False),
    "roc_auc": Metric(_over_classes(_area), greater_is_better=True),
    "average_precision": Metric(_over_classes(_precision), greater_is_better=True),
    "accuracy": Metric(_accuracy, greater_is_better=True, on_labels=True),
    "balanced_accuracy": Metric(_balanced_accuracy, greater_is_better=True, on_labels=True),
    "f1": Metric(_f1, greater_is_better=True, on_labels=True),
}


def get_metric(name: str) -> Metric:
    check_choice("metric", name, METRICS)
    return METRICS[name]
