"""The table of metrics, on class codes and rows × classes of probabilities."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._user_code import imported
from fusewise.scoring import _influence
from fusewise.scoring._metric import ClosedForms, Metric, trial_of_classes, tried_out
from fusewise.scoring._ndcg import influence_on_ndcg, ndcg
from fusewise.scoring._rows import judged_classes, level_weights, row_brier_scores, row_log_losses


def _log_loss(y: Ints, proba: Floats, weight: Floats, _: int) -> float:
    return np.average(row_log_losses(y, proba), weights=weight)


def _balanced_log_loss(y: Ints, proba: Floats, weight: Floats, _: int) -> float:
    """Each class that occurs counts alike."""
    return np.average(row_log_losses(y, proba), weights=weight / np.bincount(y, weight)[y])


def _brier(y: Ints, proba: Floats, weight: Floats, _: int) -> float:
    return np.average(row_brier_scores(y, proba), weights=weight)


def _area(positive: Floats, negative: Floats) -> float:
    pairs = positive.sum() * negative.sum()
    return negative @ (np.cumsum(positive) - positive / 2) / pairs if pairs else 0.5


def _precision(positive: Floats, negative: Floats) -> float:
    precision = np.cumsum(positive) / np.maximum(np.cumsum(positive + negative), 1e-300)
    return float(positive @ precision / (positive.sum() or 1))


def _over_classes(
    curve: Callable[[Floats, Floats], float], y: Ints, proba: Floats, weight: Floats, positive: int
) -> float:
    classes = judged_classes(y, proba.shape[1], positive)
    return float(np.mean([curve(*level_weights(y == c, proba[:, c], weight)) for c in classes]))


def ranking_scores(y: Ints, proba: Floats, weight: Floats, positive: int) -> dict[str, float]:
    """Both metrics on ranks, for the price of one sort."""
    classes = judged_classes(y, proba.shape[1], positive)
    levels = (level_weights(y == c, proba[:, c], weight) for c in classes)
    areas, precisions = zip(*((_area(*each), _precision(*each)) for each in levels), strict=True)
    return {"roc_auc": float(np.mean(areas)), "average_precision": float(np.mean(precisions))}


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


def _mcc(y: Ints, decided: Ints, weight: Floats, _: int) -> float:
    """Matthews' correlation, in Gorodkin's form for any number of classes."""
    width, share = max(y.max(), decided.max()) + 1, weight / weight.sum()
    true, called = np.bincount(y, share, width), np.bincount(decided, share, width)
    spread = (1 - true @ true) * (1 - called @ called)
    return (share @ (y == decided) - true @ called) / np.sqrt(spread) if spread > 1e-14 else 0.0


def _top_credits(count: int, by_rank: bool, y: Ints, proba: Floats) -> Floats:
    """1, or 1 / rank, where the true class is among the first `count`; ties go to the first."""
    own = proba[np.arange(len(y)), y][:, None]
    ahead = np.where(np.arange(proba.shape[1]) < y[:, None], proba >= own, proba > own).sum(axis=1)
    return (ahead < count) / (1.0 + by_rank * ahead)


def _mean_of(rows: Callable[..., Floats], y: Ints, proba: Floats, weight: Floats, _: int) -> float:
    return np.average(rows(y, proba), weights=weight)


def _influence_of_mean(
    rows: Callable[..., Floats], y: Ints, proba: Floats, weight: Floats, _: int
) -> Floats:
    return _influence._of_mean(rows(y, proba), weight)


def _accuracy_cuts(
    hits: Floats, _: Floats, missed: Floats, cleared: Floats
) -> tuple[Floats, float]:
    return hits + cleared, 0.5


def _balanced_cuts(
    hits: Floats, _: Floats, missed: Floats, cleared: Floats
) -> tuple[Floats, float]:
    return hits / missed[-1] + cleared / cleared[-1], missed[-1] / (missed[-1] + cleared[-1])


def _f1_cuts(hits: Floats, alarms: Floats, missed: Floats, _: Floats) -> tuple[Floats, float]:
    merit = 2 * hits / (2 * hits + alarms + missed)
    return merit, merit.max() / 2


def _built_in(function: Any, influence: Any = None, cuts: Any = None, **described: Any) -> Metric:
    return Metric(function, closed=ClosedForms(influence, cuts), **described)


_loss = partial(_built_in, greater_is_better=False)
_on_ranks = partial(_built_in, greater_is_better=True, needs="ranking")
_on_labels = partial(_built_in, greater_is_better=True, needs="labels")


class MetricTable(dict[str, Metric]):
    """The metrics that every comparison shows, of which the first is the default.

    The `further` ones are made from their names when they are asked for. In a key such as
    "map@K", the part after the @ stands for a number.
    """

    def __init__(
        self, usual: Iterable[Metric], further: Mapping[str, Callable[[str], Metric]]
    ) -> None:
        super().__init__((metric.name, metric) for metric in usual)
        self.further = further

    def serves(self, name: str) -> bool:
        return name in self or self.maker(name) is not None

    def maker(self, name: str) -> Callable[[str], Metric] | None:
        family = name.partition("@")[:2]
        fitting = (make for key, make in self.further.items() if key.partition("@")[:2] == family)
        return next(fitting, None)


def _count_in(name: str) -> int:
    family, _, count = name.partition("@")
    if not count.isdecimal() or int(count) < 1:
        raise InputError(f'Unknown metric {name!r}. Give a whole number, as in "{family}@3".')
    return int(count)


def _of_top(name: str) -> Metric:
    rows = partial(_top_credits, _count_in(name), name.startswith("map"))
    value, influence = partial(_mean_of, rows), partial(_influence_of_mean, rows)
    return _built_in(value, influence, greater_is_better=True, name=name)


def _of_balanced_log_loss(name: str) -> Metric:
    closed = ClosedForms(_influence.of_balanced_log_loss, is_searched=True)
    return Metric(_balanced_log_loss, greater_is_better=False, name=name, closed=closed)


def is_not_negative(truth: np.ndarray) -> Bools:
    return truth >= 0


def of_ndcg(name: str) -> Metric:
    count, domain = _count_in(name), ("a relevance that is not negative", is_not_negative)
    influence = partial(influence_on_ndcg, count)
    closed = ClosedForms(influence, is_searched=True, by_group=True, domain=domain)
    function = partial(ndcg, count)
    return Metric(function, greater_is_better=True, needs="ranking", name=name, closed=closed)


OF_CLASSES = MetricTable(
    [
        _loss(_log_loss, name="log_loss", title="log loss", influence=_influence.of_log_loss),
        _loss(_brier, name="brier", title="Brier score", influence=_influence.of_brier),
        _on_ranks(
            partial(_over_classes, _area),
            name="roc_auc",
            title="ROC AUC",
            influence=_influence.of_roc_auc,
        ),
        _on_ranks(
            partial(_over_classes, _precision),
            name="average_precision",
            title="average precision",
            influence=_influence.of_average_precision,
        ),
        _on_labels(
            _accuracy, name="accuracy", influence=_influence.of_accuracy, cuts=_accuracy_cuts
        ),
        _on_labels(
            _balanced_accuracy,
            name="balanced_accuracy",
            title="balanced accuracy",
            influence=_influence.of_balanced_accuracy,
            cuts=_balanced_cuts,
        ),
        _on_labels(_f1, name="f1", title="F1", influence=_influence.of_f1, cuts=_f1_cuts),
        _on_labels(_mcc, name="mcc", title="MCC"),
    ],
    {
        "balanced_log_loss": _of_balanced_log_loss,
        "map@K": _of_top,
        "accuracy@K": _of_top,
        "ndcg@K": of_ndcg,
    },
)
LOG_LOSS = OF_CLASSES["log_loss"]
METRICS = dict(OF_CLASSES)  # and those that users register


def find_metric(metric: Any, table: MetricTable, what: str) -> Any:
    """A name as its `Metric`, None as the table's first, "package.module:name" as what it names."""
    if metric is None:
        return next(iter(table.values()))
    if isinstance(metric, str) and ":" in metric:
        metric = imported(metric, "metric")
    if isinstance(metric, Metric) or callable(metric):
        return metric
    known = {**table, **{name: each for name, each in METRICS.items() if name not in OF_CLASSES}}
    if isinstance(metric, str) and metric not in known and (make := table.maker(metric)):
        return make(metric)
    check_choice(what, metric, [*known, *table.further])
    return known[metric]


def check_metric(metric: Any) -> Any:
    """`find_metric` for classes."""
    return find_metric(metric, OF_CLASSES, "metric")


def get_metric(metric: Any, n_classes: int) -> Metric:
    """For classes, from a name, a function or a `Metric`."""
    metric = check_metric(metric)
    return metric if isinstance(metric, Metric) else tried_out(metric, trial_of_classes(n_classes))
