"""`Study`: the rows, folds and metric that everything in one comparison is judged on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fusewise.core._answer import Answer
from fusewise.core._sample import Sample
from fusewise.data._layout import Layout
from fusewise.evaluation._intervals import Scored, paired_gain, scored
from fusewise.evaluation._results import Gain
from fusewise.evaluation._splits import Splits
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.scoring._metric import Metric
from fusewise.scoring._rows import judged_classes
from fusewise.tasks._task import Task


def positive_of(task: Task) -> int:
    """The positive class as the metrics take it: -1 unless there are just two classes."""
    return task.layout.positive if task.has_rivals and len(task.layout.classes) == 2 else -1


@dataclass(frozen=True)
class Answers:
    """The values and the decisions for some rows, as in an `Answer`."""

    values: Floats
    decided: np.ndarray
    proba: Floats | None = None  # where the values are not the probabilities

    @classmethod
    def of(cls, answer: Answer) -> "Answers":
        proba = None if answer.proba is answer.values else answer.proba
        return cls(answer.values, answer.fusion.decided_for_judging(answer.values), proba)

    @classmethod
    def joined(cls, folds: Sequence["Answers"]) -> "Answers":
        probas = [fold.proba for fold in folds if fold.proba is not None]
        return cls(
            np.concatenate([fold.values for fold in folds]),
            np.concatenate([fold.decided for fold in folds]),
            np.concatenate(probas) if probas else None,
        )

    @classmethod
    def most_probable(cls, proba: Floats) -> "Answers":
        return cls(proba, proba.argmax(axis=1))

    def take(self, rows: Ints | Bools) -> "Answers":
        proba = None if self.proba is None else self.proba[rows]
        return Answers(self.values[rows], self.decided[rows], proba)

    def judged_by(self, metric: Metric) -> np.ndarray:
        return self.decided if metric.on_labels else self.values


@dataclass(frozen=True)
class Study:
    """The sample holds probabilities. Answers cover the `tested` rows, fold after fold."""

    sample: Sample
    splits: Splits
    metric: Metric
    standardised: Bools  # the sources on a scale that no map could be fitted to

    @cached_property
    def tested(self) -> Ints:
        return np.concatenate([test for _, test in self.splits.folds])

    @property
    def task(self) -> Task:
        return self.sample.task

    @property
    def layout(self) -> Layout:
        return self.task.layout

    @cached_property
    def y(self) -> Any:
        return self.sample.truth[self.tested]

    @cached_property
    def weight(self) -> Floats:
        return self.sample.weight[self.tested]

    @cached_property
    def groups(self) -> Ints | None:
        return None if self.sample.groups is None else self.sample.groups[self.tested]

    @property
    def positive(self) -> int:
        return positive_of(self.task)

    @property
    def judged_classes(self) -> Ints:
        return judged_classes(self.sample.y, self.sample.n_classes, self.positive)

    @cached_property
    def varying(self) -> Bools:
        """Whether each source's scores differ between any two rows."""
        scores = self.sample.scores
        return (np.fmax.reduce(scores, axis=0) - np.fmin.reduce(scores, axis=0) > 1e-12).any(axis=1)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.sample.scores[:, :, 0]).any())

    @cached_property
    def second_class(self) -> tuple[int, int]:
        """The second largest class, and its tested rows; copies count once.

        Without classes, the rows are all those outside the largest stratum.
        """
        copies, y = self.sample.copies, self.sample.strata[self.tested]
        y = y if copies is None else y[np.unique(copies[self.tested], return_index=True)[1]]
        counts = np.bincount(y, minlength=2)
        code = int(np.argsort(counts, kind="stable")[-2])
        return code, int(counts[code] if self.task.has_rivals else len(y) - counts.max())

    def score(self, answers: Answers, metric: Metric) -> float:
        answer = answers.judged_by(metric)
        return metric.score(self.y, answer, self.weight, self.positive, self.groups)

    def scored(self, answers: Answers, score: float | None = None) -> Scored:
        rows = self.y, answers.judged_by(self.metric), self.weight
        return scored(self.metric, *rows, self.positive, self._clusterings, self.groups, score)

    def gain(self, ours: Scored, theirs: Scored) -> Gain:
        return paired_gain(ours, theirs, self._overlap)

    def testing(self, rows: Ints) -> "Study":
        """The same fits, judged on some of the tested rows."""
        part = replace(self)
        vars(part).update(tested=self.tested[rows], _overlap=self._overlap)
        return part

    def thinned(self, most: int) -> "Study":
        """About `most` of the rows, each in the folds it was in."""
        part = self.sample.thinned(most)
        if part is self.sample:
            return self
        kept = np.isin(self.sample.position, part.position)
        place = np.cumsum(kept) - 1
        pairs = [[place[rows[kept[rows]]] for rows in fold] for fold in self.splits.folds]
        splits = replace(
            self.splits,
            folds=[(train, test) for train, test in pairs if len(train) and len(test)],
            clusterings=[clusters[kept] for clusters in self.splits.clusterings],
        )
        return replace(self, sample=part, splits=splits)

    @cached_property
    def _overlap(self) -> float:
        return 1 + len(self.tested) / float(np.mean([len(train) for train, _ in self.splits.folds]))

    @cached_property
    def _clusterings(self) -> list[Ints]:
        return [
            np.unique(clusters[self.tested], return_inverse=True)[1]
            for clusters in self.splits.clusterings
        ]
