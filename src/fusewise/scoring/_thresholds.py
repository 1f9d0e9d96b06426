"""Where to draw the line between classes, for metrics that judge labels."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.scoring._metric import Metric

# The best cut on raw labels is noisy. Calibrated probabilities foretell the labels without that
# noise, so a row counts mostly as its probabilities and partly as its label.
_LABEL_SHARE = 0.25


@dataclass(frozen=True)
class Cut:
    """Two classes are parted at `threshold`; of more, the greatest probability × boost wins."""

    threshold: Annotated[float, Shaped("", 0, 1)] | None = None
    boosts: Annotated[Floats, Shaped("classes", 0)] | None = None

    def decided(self, proba: Floats, positive: int) -> Ints:
        if self.threshold is not None:
            return np.where(proba[:, positive] > self.threshold, positive, 1 - positive)
        if self.boosts is not None:
            proba = proba * self.boosts
        if proba.shape[1] == 2:  # NumPy's arg max is slow along so short an axis
            return (proba[:, 1] > proba[:, 0]).astype(np.intp)
        return proba.argmax(axis=1)


def tune_cut(
    proba: Floats,
    y: Ints,
    weight: Floats,
    metric: Metric,
    positive: int,
    expected: Floats | None = None,
) -> Cut:
    """The cut that is best for a metric on labels; none for others.

    Where `proba` is not calibrated, give calibrated probabilities of the same rows as `expected`.
    """
    if not metric.on_labels:
        return Cut()
    truth = (1 - _LABEL_SHARE) * (proba if expected is None else expected)
    truth[np.arange(len(y)), y] += _LABEL_SHARE
    truth *= weight[:, None]
    if proba.shape[1] == 2:
        member = truth[:, positive]
        return Cut(threshold=_threshold(proba[:, positive], member, weight - member, metric))
    return Cut(boosts=_boosts(proba, truth, np.bincount(y, weight, proba.shape[1]), metric))


def _threshold(score: Floats, member: Floats, other: Floats, metric: Metric) -> float:
    values, level = np.unique(score, return_inverse=True)
    # Cut i passes the levels from i up.
    missed = np.concatenate([[0], np.cumsum(np.bincount(level, member))])
    cleared = np.concatenate([[0], np.cumsum(np.bincount(level, other))])
    hits, alarms = missed[-1] - missed, cleared[-1] - cleared
    merit, ideal = metric.merits_of_cuts(hits, alarms, missed, cleared)
    best, edges = int(merit.argmax()), np.concatenate([[0], values, [1]])
    # Any point between two scores cuts alike; prefer the one that theory gives.
    low, high = edges[best], edges[best + 1]
    return float(ideal if low <= ideal < high else (low + high) / 2)


def _boosts(proba: Floats, truth: Floats, totals: np.ndarray, metric: Metric) -> Floats:
    """Powers of the class sizes: 0 favours accuracy, and -1 treats every class alike."""
    seen = totals > 0
    shares, truth = np.where(seen, totals / totals.max(), 1.0), truth * seen

    def merit(boosts: Floats) -> float:
        by_decided = np.zeros((len(totals), len(totals)))
        np.add.at(by_decided, (proba * boosts).argmax(axis=1), truth)
        return metric.merit_of_table(by_decided.T, -1)

    # Of powers that cut alike, prefer -1 for a metric that is blind to the sizes of the classes.
    table = np.eye(3) + np.arange(1, 10).reshape(3, 3) / 9
    resized = table * [[1], [3], [9]]
    is_blind = abs(metric.merit_of_table(table, -1) - metric.merit_of_table(resized, -1)) < 1e-9
    powers = sorted(np.linspace(0, -1.2, 13), key=lambda power: abs(power + is_blind))
    return max((shares**power for power in powers), key=merit)
