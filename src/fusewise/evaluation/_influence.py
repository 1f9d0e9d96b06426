"""How much each row moves a metric: its weight times the metric's slope in that weight.

The sum of squares of these influences estimates the metric's variance (the infinitesimal
jackknife; for ROC AUC it is DeLong's). That gives every metric an interval with no resampling.
"""

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.scoring._metrics import judged_classes, row_brier_scores, row_log_losses, score_levels


def influence(
    metric: str, y: Ints, proba: Floats, decided: Ints, weight: Floats, positive: int
) -> Floats:
    """Each row's influence on the metric, in the metric's own direction."""
    if metric == "log_loss":
        return _of_mean(row_log_losses(y, proba), weight)
    if metric == "brier":
        return _of_mean(row_brier_scores(y, proba), weight)
    if metric == "accuracy":
        return _of_mean(1.0 * (y == decided), weight)
    if metric == "balanced_accuracy":
        return _of_balanced_accuracy(y, decided, weight)
    classes = judged_classes(y, proba.shape[1], positive)
    if metric == "f1":
        each = (_of_f1(y == code, decided == code, weight) for code in classes)
    else:
        _of_curve = {"roc_auc": _of_roc_auc, "average_precision": _of_average_precision}[metric]
        each = (_of_curve(y == code, proba[:, code], weight) for code in classes)
    return sum(each, np.zeros(len(y))) / len(classes)


def _of_mean(values: Floats, weight: Floats) -> Floats:
    share = weight / weight.sum()
    return share * (values - share @ values)


def _of_balanced_accuracy(y: Ints, decided: Ints, weight: Floats) -> Floats:
    right, totals = decided == y, np.bincount(y, weight)
    recall = np.bincount(y, weight * right)[y] / totals[y]
    return weight * (right - recall) / totals[y] / np.count_nonzero(totals)


def _of_f1(member: Bools, decided: Bools, weight: Floats) -> Floats:
    hits, mentions = 2.0 * (member & decided), member.astype(float) + decided
    total = weight @ mentions
    return weight * (hits - mentions * (weight @ hits) / total) / total


def _of_roc_auc(member: Bools, score: Floats, weight: Floats) -> Floats:
    level, positive, negative = score_levels(member, score, weight)
    positives, negatives = positive.sum(), negative.sum()
    beats = (negatives - np.cumsum(negative) + negative / 2) / negatives
    beaten = (np.cumsum(positive) - positive / 2) / positives
    area = positive @ beats / positives
    return weight * np.where(
        member, (beats[level] - area) / positives, (beaten[level] - area) / negatives
    )


def _of_average_precision(member: Bools, score: Floats, weight: Floats) -> Floats:
    level, positive, negative = score_levels(member, score, weight)
    positives, flagged = positive.sum(), np.cumsum(positive + negative)
    precision = np.cumsum(positive) / flagged
    average = positive @ precision / positives
    # A row also changes the precision at every positive that scores no higher.
    reach = np.cumsum((positive / flagged)[::-1])[::-1]
    dilution = np.cumsum((positive * precision / flagged)[::-1])[::-1]
    own = member * (precision[level] - average + reach[level])
    return weight * (own - dilution[level]) / positives
