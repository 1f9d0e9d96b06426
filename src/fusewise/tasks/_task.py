"""`Task`: all that differs between kinds of target. It needs only NumPy.

Scores are rows × sources × outputs. The outputs are the classes, the labels, the grades that have
probabilities, or else just one number. The truth is a code a row for classes, and otherwise
rows × columns of numbers, with a column for each label or else just one. A fusion's values have a
column for each class, or the columns of the truth.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from fusewise.data._layout import Layout
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError
from fusewise.scoring._metric import Metric, Trial, tried_out
from fusewise.scoring._metrics import MetricTable, find_metric
from fusewise.scoring._weights import check_column

# What has a meaning for some kinds of target only.
Feature = Literal[
    "context",
    "positive",
    "directions",
    "cutoff",
    "sets",
    "prior",
    "top",
    "intervals",
    "grades",
    "cascade",
    "learning",
]


@dataclass(frozen=True)
class Task:
    """A kind of target, with the sources and outputs that training showed in its `layout`."""

    layout: Layout

    name: ClassVar[str]  # as in --task, and in files
    title: ClassVar[str]
    noun: ClassVar[str]
    metrics: ClassVar[MetricTable]
    smooth: ClassVar[Metric]  # tells sources apart where a metric on decisions is too coarse
    features: ClassVar[tuple[Feature, ...]]
    has_rivals: ClassVar[bool] = False  # one output is true, and a source's scores sum to 1
    has_chances: ClassVar[bool] = False  # the values are probabilities
    points_meaning: ClassVar[str]  # what a row's points add up to

    @classmethod
    def settle(
        cls, scores: Any, y: Any, *, pos_label: Any = None, grades: Any = None
    ) -> tuple[Self, Predictions, np.ndarray | None]:
        """Check training input: the task, the arranged scores, and the truth if there is any."""
        raise NotImplementedError

    def arrange(self, given: Predictions) -> Predictions:
        """The same scores with the sources and outputs of training, in its order."""
        return self.layout.arrange(given)

    def encode(self, y: Any, n_rows: int) -> np.ndarray:
        """The truth, from what a user gives as `y`."""
        raise NotImplementedError

    def strata(self, truth: np.ndarray) -> Ints:
        """What the folds spread evenly."""
        raise NotImplementedError

    def prior(self, truth: np.ndarray, weight: Floats) -> Floats:
        """The values to expect before any source is heard."""
        return weight @ truth / weight.sum()

    def blind_prior(self, scores: Floats) -> Floats:
        """The same where there is no truth to learn it from."""
        return np.nanmean(self.values(scores), axis=(0, 1))

    def values(self, scores: Floats) -> Floats:
        """What each source would answer alone: rows × sources × the columns of values."""
        return scores

    def as_values(self, truth: np.ndarray) -> Floats:
        """The values of a perfect answer."""
        return truth

    @property
    def names(self) -> list[Any]:
        """What has a probability: the classes, labels or grades."""
        return self.layout.classes.tolist()

    @property
    def order(self) -> Ints:
        """The places among the `names` of the columns of `predict_proba`."""
        return np.arange(len(self.names))

    def spelled(self, decided: np.ndarray) -> Labels:
        """Decisions as `predict` gives them."""
        raise NotImplementedError

    def contrast(self, points: Floats, base: Floats, values: Floats) -> tuple[Floats, Floats]:
        """A model's points by column, cut down to those that explain a row."""
        return points[:, :, 0], base[:, 0]

    @classmethod
    def checked_metric(cls, metric: Any) -> Any:
        """None and names become a `Metric`, or the user's function if they name one."""
        return find_metric(metric, cls.metrics, f"metric for {cls.title},")

    def metric(self, metric: Any) -> Metric:
        """From None for the default, a name, a function or a `Metric`."""
        found = self.checked_metric(metric)
        return found if isinstance(found, Metric) else tried_out(found, self.trial())

    def trial(self) -> Trial:
        """Answers by which to learn what a user's metric is like."""
        raise NotImplementedError

    def aim(self, metric: Any) -> str:
        """The name of a metric here, or for the user's own the first that judges the same thing."""
        found = self.metric(metric)
        if found in self.metrics.values():
            return found.name
        return min(self.metrics, key=lambda name: self.metrics[name].on_labels != found.on_labels)

    def of_sources(self, places: Iterable[int]) -> Self:
        """The same task for some of its sources."""
        places, layout = list(places), self.layout
        names = tuple(layout.sources[place] for place in places)
        fewer = replace(
            layout,
            sources=names,
            known=layout.known[places],
            scales=tuple(layout.scales[place] for place in places),
            coarse={name: sets for name, sets in layout.coarse.items() if name in names},
        )
        return replace(self, layout=fewer)

    def truth_for_health(self, truth: np.ndarray) -> np.ndarray:
        """Codes if the scores are probabilities of rivals, and otherwise numbers."""
        return truth

    def notes(self, given: Predictions, truth: np.ndarray) -> Iterable[str]:
        """What is unusual in the truth, and leaves the result right."""
        return ()

    def _with_rows(self, given: Predictions, y: Any) -> tuple[Self, Predictions, Floats | None]:
        """The end of `settle`, where the truth is numbers."""
        arranged = self.arrange(given)
        if np.isnan(arranged.scores[:, :, 0]).all():
            raise InputError("Every score is missing. Give the sources' predictions.")
        if y is None:
            return self, arranged, None
        truth = self.encode(y, len(given))
        if len(truth) < 2:
            raise InputError("There is only one sample. Give more rows.")
        if not np.ptp(truth, axis=0).any():
            raise InputError(f"Every row has the same {self.noun}. Give rows that differ.")
        return self, arranged, truth

    def _one_number_each(self, given: Predictions) -> Predictions:
        """`arrange` for sources with one output. `Predictions` hold it as the last of two."""
        if given.shape[2] > 1 and not given._lone.all():
            raise InputError(
                f"Each source has {given.shape[2]} columns. Give each one prediction a row, "
                "as rows × sources."
            )
        arranged = self.layout.with_sources(given).take(slice(None))
        arranged.scores = np.ascontiguousarray(arranged.scores[:, :, -1:])
        arranged.sources, arranged._named = self.layout.sources, self.layout.named
        arranged.classes, arranged.known = self.layout.classes, self.layout.known
        return arranged


def layout_of(given: Predictions, outputs: Any) -> Layout:
    """For sources that all know every output. With just one output they may give any number."""
    scales: Any = tuple(
        "own" if len(outputs) == 1 else given.scale.get(name, "probabilities")
        for name in given.sources
    )
    known = np.ones((len(given.sources), len(outputs)), bool)
    positive = min(1, len(outputs) - 1)
    return Layout(given.sources, given._named, np.array(outputs), known, positive, scales, False)


def trial_of_numbers(needs: Literal["probabilities", "labels"]) -> Trial:
    truth = np.arange(1.0, 13)[:, None] % 4 + 1
    good = truth + np.eye(12, 1)
    return Trial(truth, good, np.roll(good, 1, axis=0), (needs,))


def one_column(y: Any, n_rows: int) -> np.ndarray:
    column = np.asarray(y)
    return check_column("y", column[:, 0] if column.shape[1:] == (1,) else column, n_rows)
