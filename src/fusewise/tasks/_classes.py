"""One class a row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fusewise.data._layout import resolve
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.scoring._metric import Trial, trial_of_classes
from fusewise.scoring._metrics import LOG_LOSS, OF_CLASSES
from fusewise.tasks._task import Task


@dataclass(frozen=True)
class Classes(Task):
    name, title, noun = "classes", "plain classes", "class"
    metrics, smooth = OF_CLASSES, LOG_LOSS
    features = (
        "context",
        "positive",
        "directions",
        "cutoff",
        "sets",
        "prior",
        "cascade",
        "top",
        "learning",
    )
    has_rivals = has_chances = True

    @property
    def points_meaning(self) -> str:  # type: ignore[override]
        if len(self.names) > 2:
            return "the log odds of the prediction against the runner-up"
        return f'the log odds of "{self.names[self.layout.positive]}"'

    @classmethod
    def settle(
        cls, scores: Any, y: Any, *, pos_label: Any = None, grades: Any = None
    ) -> tuple[Self, Predictions, Ints | None]:
        arranged, codes, layout = resolve(scores, y, pos_label)
        return cls(layout), arranged, codes

    def encode(self, y: Any, n_rows: int) -> Ints:
        return self.layout.encode(y, n_rows)

    def strata(self, truth: Ints) -> Ints:
        return truth

    def prior(self, truth: Ints, weight: Floats) -> Floats:
        return np.bincount(truth, weight, len(self.layout.classes)) / weight.sum()

    def blind_prior(self, scores: Floats) -> Floats:
        return np.full(scores.shape[2], 1 / scores.shape[2])

    def as_values(self, truth: Ints) -> Floats:
        return np.eye(len(self.layout.classes))[truth]

    def spelled(self, decided: Ints) -> Labels:
        return self.layout.classes[decided]

    def contrast(self, points: Floats, base: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The positive class against the other or, of more than two, first against second."""
        rows: Any = slice(None)
        first: Any = self.layout.positive
        second = 1 - first
        if values.shape[1] > 2:
            rows = np.arange(len(values))
            first, second = np.argsort(-values, kind="stable").T[:2]
        return (
            points[rows, :, first] - points[rows, :, second],
            base[rows, first] - base[rows, second],
        )

    def trial(self) -> Trial:
        return trial_of_classes(len(self.layout.classes))
