"""Where to draw the line between classes, for metrics that judge labels."""

from dataclasses import dataclass

import numpy as np

from fusewise.runtime._arrays import Floats, Ints

LABEL_METRICS = ("accuracy", "balanced_accuracy", "f1")

# The best cut on raw labels is noisy. Calibrated probabilities foretell the labels without that
# noise, so a row counts mostly as its probabilities and partly as its label.
_LABEL_SHARE = 0.25


@dataclass(frozen=True)
class Cut:
    """Two classes are parted at `threshold`; of more, the greatest probability × boost wins."""

    threshold: float | None = None
    boosts: Floats | None = None

    def decided(self, proba: Floats, positive: int) -> Ints:
        if self.threshold is not None:
            return np.where(proba[:, positive] > self.threshold, positive, 1 - positive)
        return (proba if self.boosts is None else proba * self.boosts).argmax(axis=1)


def tune_cut(proba: Floats, y: Ints, weight: Floats, metric: str, positive: int) -> Cut:
    """The cut that is best for `metric` on these probabilities; none for other metrics."""
    if metric not in LABEL_METRICS:
        return Cut()
    truth = (1 - _LABEL_SHARE) * proba
    truth[np.arange(len(y)), y] += _LABEL_SHARE
    truth *= weight[:, None]
    if proba.shape[1] == 2:
        member = truth[:, positive]
        return Cut(threshold=_threshold(proba[:, positive], member, weight - member, metric))
    return Cut(boosts=_boosts(proba, truth, np.bincount(y, weight, proba.shape[1]), metric))


def _threshold(score: Floats, member: Floats, other: Floats, metric: str) -> float:
    values, level = np.unique(score, return_inverse=True)
    # Cut i passes the levels from i up.
    missed = np.concatenate([[0], np.cumsum(np.bincount(level, member))])
    cleared = np.concatenate([[0], np.cumsum(np.bincount(level, other))])
    hits, alarms = missed[-1] - missed, cleared[-1] - cleared
    if metric == "accuracy":
        merit, ideal = hits + cleared, 0.5
    elif metric == "balanced_accuracy":
        merit = hits / missed[-1] + cleared / cleared[-1]
        ideal = missed[-1] / (missed[-1] + cleared[-1])
    else:
        merit = 2 * hits / (2 * hits + alarms + missed)
        ideal = merit.max() / 2
    best, edges = int(merit.argmax()), np.concatenate([[0], values, [1]])
    # Any point between two scores cuts alike; prefer the one that theory gives.
    low, high = edges[best], edges[best + 1]
    return float(ideal if low <= ideal < high else (low + high) / 2)


def _boosts(proba: Floats, truth: Floats, totals: np.ndarray, metric: str) -> Floats:
    """Powers of the class sizes: 0 favours accuracy, and -1 treats every class alike."""
    seen, rows = totals > 0, np.arange(len(proba))
    shares, sizes = np.where(seen, totals / totals.max(), 1.0), truth.sum(axis=0)[seen]

    def merit(boosts: Floats) -> float:
        decided = (proba * boosts).argmax(axis=1)
        hits = np.bincount(decided, truth[rows, decided], len(totals))[seen]
        if metric == "f1":
            called = np.bincount(decided, truth.sum(axis=1), len(totals))[seen]
            return float((hits / (sizes + called)).sum())
        return float((hits if metric == "accuracy" else hits / sizes).sum())

    powers = np.linspace(0, -1.2, 13)
    ideal = -1 if metric == "balanced_accuracy" else 0
    return max((shares**power for power in sorted(powers, key=lambda p: abs(p - ideal))), key=merit)
