"""The metrics of labels, grades and amounts, on rows × columns of truth and of answers.

Each function takes those, and the rows' shares, which sum to 1.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError
from fusewise.scoring._metric import ClosedForms, Metric
from fusewise.scoring._metrics import METRICS, MetricTable, is_not_negative, of_ndcg
from fusewise.scoring._rows import PROBABILITY_FLOOR

Found = tuple[float, Floats]  # a score, and each row's influence on it


def _mean(cell: Callable[[Floats, Floats], Floats], y: Floats, a: Floats, share: Floats) -> Found:
    rows = cell(y, a).mean(axis=1)
    return float(share @ rows), share * (rows - share @ rows)


def _ratio(top: Floats, bottom: Floats, share: Floats) -> Found:
    """Of the means of two columns; 0 where there is nothing below."""
    total = share @ bottom or np.inf
    ratio = float(share @ top / total)
    return ratio, share * (top - ratio * bottom) / total


def _log_losses(y: Floats, proba: Floats) -> Floats:
    return -np.log(np.maximum(np.where(y > 0, proba, 1 - proba), PROBABILITY_FLOOR))


_squares = partial(_mean, lambda y, answer: (y - answer) ** 2)


def _rmse(y: Floats, answer: Floats, share: Floats) -> Found:
    mean, rows = _squares(y, answer, share)
    return mean**0.5, rows / (2 * mean**0.5 or 1)


def _rmsle(y: Floats, answer: Floats, share: Floats) -> Found:
    """A negative answer counts as 0."""
    return _rmse(np.log1p(y), np.log1p(np.maximum(answer, 0)), share)


def _relative_errors(y: Floats, answer: Floats) -> Floats:
    return np.abs((answer - y) / y)


def _pinball_losses(quantile: float, y: Floats, answer: Floats) -> Floats:
    return (y - answer) * (quantile - (y < answer))


def _is_not_zero(y: Floats) -> Bools:
    return y != 0


def _r2(y: Floats, answer: Floats, share: Floats) -> Found:
    left, rows = _ratio((y - answer)[:, 0] ** 2, (y - share @ y)[:, 0] ** 2, share)
    return 1 - left, -rows


def _qwk(y: Floats, decided: Floats, share: Floats) -> Found:
    """Twice the covariance, over the squared distance that chance would give."""
    true, called = y[:, 0] - share @ y[:, 0], decided[:, 0] - share @ decided[:, 0]
    gap = share @ (y - decided)[:, 0]
    return _ratio(
        2 * true * called, true**2 + called**2 + gap**2 + 2 * gap * (true - called), share
    )


def _micro_f1(y: Floats, decided: Floats, share: Floats) -> Found:
    return _ratio(2 * (y * decided).sum(axis=1), (y + decided).sum(axis=1), share)


def _over_labels(metric: Metric, y: Floats, answer: Floats, share: Floats) -> Found:
    """The mean of a two-class metric over the labels that some rows have and some lack."""
    score, rows, judged = 0.0, np.zeros(len(y)), np.flatnonzero(np.ptp(y, axis=0))
    for label in judged:
        member, column = y[:, label].astype(np.intp), answer[:, label]
        given = (
            column.astype(np.intp) if metric.on_labels else np.column_stack([1 - column, column])
        )
        score += metric.score(member, given, share) / len(judged)
        rows += metric.influences(member, given, share, 1, [])[0] / len(judged)
    return score, rows


def _part(function: Callable[..., Found], place: int, *rows: Any) -> Any:
    y, answer, weight, _ = rows
    return function(y, answer, weight / weight.sum())[place]


def _metric(function: Callable[..., Found], **described: Any) -> Metric:
    closed = ClosedForms(influence=partial(_part, function, 1))
    return Metric(partial(_part, function, 0), closed=closed, **described)


def _searched(function: Callable[..., Found], name: str, domain: Any = None) -> Metric:
    closed = ClosedForms(partial(_part, function, 1), is_searched=True, domain=domain)
    return Metric(partial(_part, function, 0), greater_is_better=False, name=name, closed=closed)


def _of_pinball(name: str) -> Metric:
    quantile = name.partition("@")[2]
    if not re.fullmatch(r"0?\.\d*[1-9]\d*", quantile):
        raise InputError(f'Unknown metric {name!r}. Give a quantile, as in "pinball@0.9".')
    return _searched(partial(_mean, partial(_pinball_losses, float(quantile))), name)


_loss = partial(_metric, greater_is_better=False)
_merit = partial(_metric, greater_is_better=True)
_distances = partial(_mean, lambda y, answer: np.abs(y - answer))

OF_AMOUNTS = MetricTable(
    [
        _loss(_rmse, name="rmse", title="RMSE"),
        _loss(_distances, name="mae", title="MAE"),
        _merit(_r2, name="r2", title="R²"),
    ],
    {
        "rmsle": partial(_searched, _rmsle, domain=("amounts of at least 0", is_not_negative)),
        "mape": partial(
            _searched,
            partial(_mean, _relative_errors),
            domain=("amounts other than 0", _is_not_zero),
        ),
        "pinball@Q": _of_pinball,
        "ndcg@K": of_ndcg,
    },
)
OF_GRADES = MetricTable(
    [
        _merit(_qwk, name="qwk", title="QWK", needs="labels"),
        _loss(_distances, name="mae", title="MAE", needs="labels"),
        _merit(partial(_mean, np.equal), name="accuracy", needs="labels"),
    ],
    {"ndcg@K": of_ndcg},
)
OF_LABELS = MetricTable(
    [
        _loss(partial(_mean, _log_losses), name="log_loss", title="log loss"),
        _loss(_squares, name="brier", title="Brier score"),
        _merit(
            partial(_over_labels, METRICS["roc_auc"]),
            name="roc_auc",
            title="ROC AUC",
            needs="ranking",
        ),
        _merit(
            partial(_over_labels, METRICS["f1"]), name="macro_f1", title="macro F1", needs="labels"
        ),
        _merit(_micro_f1, name="micro_f1", title="micro F1", needs="labels"),
    ],
    {},
)
