"""How much each row moves a metric: its weight times the metric's slope in that weight.

The sum of squares of these influences estimates the metric's variance (the infinitesimal
jackknife; for ROC AUC it is DeLong's). That gives an interval with no resampling.
"""

from collections.abc import Callable

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.scoring._rows import judged_classes, row_brier_scores, row_log_losses, score_levels


def of_log_loss(y: Ints, proba: Floats, weight: Floats, _: int) -> Floats:
    return _of_mean(row_log_losses(y, proba), weight)


def of_balanced_log_loss(y: Ints, proba: Floats, weight: Floats, _: int) -> Floats:
    return _of_balanced_mean(y, row_log_losses(y, proba), weight)


def of_brier(y: Ints, proba: Floats, weight: Floats, _: int) -> Floats:
    return _of_mean(row_brier_scores(y, proba), weight)


def of_accuracy(y: Ints, decided: Ints, weight: Floats, _: int) -> Floats:
    return _of_mean(1.0 * (y == decided), weight)


def of_f1(y: Ints, decided: Ints, weight: Floats, positive: int) -> Floats:
    classes = judged_classes(y, 2, positive)
    each = (_of_f1(y == code, decided == code, weight) for code in classes)
    return sum(each, np.zeros(len(y))) / len(classes)


def of_roc_auc(y: Ints, proba: Floats, weight: Floats, positive: int) -> Floats:
    return _over_classes(_of_roc_auc, y, proba, weight, positive)


def of_average_precision(y: Ints, proba: Floats, weight: Floats, positive: int) -> Floats:
    return _over_classes(_of_average_precision, y, proba, weight, positive)


def _over_classes(
    of_curve: Callable[[Bools, Floats, Floats], Floats],
    y: Ints,
    proba: Floats,
    weight: Floats,
    positive: int,
) -> Floats:
    classes = judged_classes(y, proba.shape[1], positive)
    each = (of_curve(y == code, proba[:, code], weight) for code in classes)
    return sum(each, np.zeros(len(y))) / len(classes)


def _of_mean(values: Floats, weight: Floats) -> Floats:
    share = weight / weight.sum()
    return share * (values - share @ values)


def of_balanced_accuracy(y: Ints, decided: Ints, weight: Floats, _: int) -> Floats:
    return _of_balanced_mean(y, 1.0 * (decided == y), weight)


def _of_balanced_mean(y: Ints, values: Floats, weight: Floats) -> Floats:
    totals = np.bincount(y, weight)
    means = np.bincount(y, weight * values)[y] / totals[y]
    return weight * (values - means) / totals[y] / np.count_nonzero(totals)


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
