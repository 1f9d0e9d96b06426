"""`Target`: the `Layout` of a problem that is not one class a row, and all that differs for it.

Shared code keeps its shapes. Scores are rows × sources × columns, with a lone score held as it is
for two classes. Truth and answers are rows × columns: one for each label, or else just one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from fusewise.data._layout import Layout, as_predictions
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, check_choice, classes_only, quoted
from fusewise.runtime._user_code import imported
from fusewise.scoring._metric import Metric, Needs
from fusewise.scoring._weights import check_column
from fusewise.targets._metrics import OF_AMOUNTS, own_metric

LONE = ("rest", "score")  # the columns that hold a lone score
ROWS_TO_TELL = 20_000
_LEAK = 0.01  # of the best source's error; no honest blend leaves so little


@dataclass(frozen=True)
class Target(Layout):
    """As it stands, each source gives one number a row."""

    task: str = ""
    grades: tuple[Any, ...] = ()

    metrics: ClassVar[dict[str, Metric]]  # the first is the default
    smooth: ClassVar[Metric] = OF_AMOUNTS["rmse"]  # what the sources are weighed by
    noun: ClassVar[str]

    @classmethod
    def settle(
        cls, scores: Any, y: Any, grades: Any = None
    ) -> tuple[Self, Predictions, Floats, list[str]]:
        """Check training input: the target, the arranged scores, the truth, and any warnings."""
        given = as_predictions(scores)
        if given.context:
            raise classes_only("Context", cls.task)
        if y is None or len(given) < 2:
            raise InputError(f"Give at least two rows, and in y the true {cls.noun}s.")
        own: dict[str, Any] = {"classes": np.array(LONE), "scales": ("own",) * len(given.sources)}
        own |= cls._named(given, scores, y, grades)
        known = np.ones((len(given.sources), len(own["classes"])), bool)
        target = cls(given.sources, given._named, known=known, positive=1, insists=False, **own)
        arranged, truth = target.arrange(given), target.truth(y, len(given))
        if not np.ptp(truth, axis=0).any():
            raise InputError(f"Every row has the same {cls.noun}. Give rows that differ.")
        if np.isnan(arranged.scores[:, :, 0]).all():
            raise InputError("Every score is missing. Give the sources' predictions.")
        doubts = list(target._doubts(arranged, truth))
        first = target.values(arranged.scores[:ROWS_TO_TELL]), truth[:ROWS_TO_TELL, None]
        if (is_truth := np.isclose(*first, rtol=1e-6, atol=0).all(axis=(0, 2))).any():
            doubts.append(
                f"{quoted(np.array(target.sources)[is_truth])} gives the true {cls.noun} in every "
                "row. If it is no prediction, leave it out with --ignore."
            )
        elif truth.shape[1] == 1:
            doubts += target._doubts_of_numbers(first[0][:, :, 0], first[1][:, 0, 0])
        return target, arranged, truth, doubts

    @property
    def names(self) -> list[Any]:
        """Of the labels or the grades."""
        return list(self.grades)

    @classmethod
    def metric(cls, metric: Any) -> Metric:
        """From a name, None for the default, or a function or `Metric` of the user's."""
        metric = next(iter(cls.metrics)) if metric is None else metric
        if isinstance(metric, str) and metric in cls.metrics:
            return cls.metrics[metric]
        if isinstance(metric, str) and ":" in metric:
            metric = imported(metric, "metric")
        if not (callable(metric) or isinstance(metric, Metric)):
            check_choice(f"metric for the task {cls.task},", metric, cls.metrics)
        return own_metric(metric, *cls._trial_answers())

    @classmethod
    def fitted_for(cls, metric: Any) -> str:
        """The name of a metric, or for the user's own the first one here that is of its kind."""
        found = cls.metric(metric)
        if found in cls.metrics.values():
            return found.name
        return min(cls.metrics, key=lambda name: cls.metrics[name].on_labels != found.on_labels)

    def arrange(self, predictions: Predictions) -> Predictions:
        is_held = predictions.classes is not None and tuple(predictions.classes) == LONE
        if not (is_held or predictions._lone.all()):
            raise InputError(
                f"Each source has {predictions.shape[2]} columns. Give each one prediction a row, "
                "as rows × sources."
            )
        return super().arrange(predictions)

    def of_one_source(self) -> Self:
        return replace(self, sources=self.sources[:1], known=self.known[:1], scales=self.scales[:1])

    def values(self, scores: Floats) -> Floats:
        """Rows × sources × the columns of the truth."""
        return scores[:, :, 1:]

    def inputs(self, scores: Floats) -> Floats:
        """What the model takes."""
        return self.values(scores)

    def truth(self, y: Any, n_rows: int) -> Floats:
        raise NotImplementedError

    def for_health(self, truth: Floats) -> Any:
        """The truth in the terms of the scores."""
        return truth

    def encode(self, y: Any, n_rows: int) -> Any:
        return self.for_health(self.truth(y, n_rows))

    def strata(self, truth: Floats) -> Ints:
        """What the folds spread evenly."""
        raise NotImplementedError

    @classmethod
    def _named(cls, given: Predictions, scores: Any, y: Any, grades: Any) -> dict[str, Any]:
        """The fields that the input settles."""
        return {}

    @classmethod
    def _trial_answers(cls) -> tuple[Floats, Floats, list[Needs]]:
        """A truth, good answers, and what a metric of the user's may need, likeliest first."""
        truth = np.arange(1.0, 13)[:, None] % 4 + 1
        return truth, truth + np.eye(12, 1), ["probabilities"]

    def _doubts(self, given: Predictions, truth: Floats) -> Iterable[str]:
        raise NotImplementedError

    def _doubts_of_numbers(self, values: Floats, y: Floats) -> Iterable[str]:
        """`values` are rows × sources."""
        if (correlations(values, y) < -4 / np.sqrt(len(y))).all():
            remedy = "the order of --grades (grades=)" if self.grades else "their sign"
            yield f"Every source falls where the {self.noun} rises. Check {remedy}."
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))[: 20 * (values.shape[1] + 5)]
        if len(rows) > 2 * values.shape[1] + 20 and np.ptp(y[rows]):
            centred, aim = values[rows] - values[rows].mean(axis=0), y[rows] - y[rows].mean()
            left = np.std(aim - centred @ np.linalg.lstsq(centred, aim)[0])
            if left < _LEAK * np.std(centred - aim[:, None], axis=0).min():
                yield (
                    f"Together the sources give the true {self.noun} all but exactly, as if one "
                    "were made from it, like a residual. Leave such a column out with --ignore."
                )


def correlations(values: Floats, y: Floats) -> Floats:
    """Of each column with `y`, where it is present; 0 for one that does not vary."""
    found = np.zeros(values.shape[1])
    for source, own in enumerate(values.T):
        rows = ~np.isnan(own)
        if rows.any() and np.ptp(own[rows]) and np.ptp(y[rows]):
            found[source] = np.corrcoef(own[rows], y[rows])[0, 1]
    return found


def one_column(y: Any, n_rows: int) -> np.ndarray:
    column = np.asarray(y)
    return check_column("y", column[:, 0] if column.shape[1:] == (1,) else column, n_rows)
