"""`Trial`: the folds on which each part of the default has to earn its share."""

from functools import cached_property
from typing import Any

import numpy as np

from fusewise.core._sample import Sample
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._numerics import softmax

_MOST_FOLDS = 10
_LEAST_PROBABILITY = 1e-6
_IMAGINED_ERRORS = 2
# Equally likely shares under Jeffreys' prior.
_SHARES = np.sin((np.arange(50) + 0.5) * np.pi / 100) ** 2


class Trial:
    """Probabilities here are folds × classes × rows: what each fold's fit says of every row."""

    def __init__(self, sample: Sample, trains: Bools, tests: Bools) -> None:
        self.sample, self.trains, self.tests = sample, trains, tests

    @classmethod
    def of(cls, sample: Sample, cv: Any, random_state: Any) -> "Trial":
        """Only folds with something to learn from are kept, so there may be none."""
        is_one_group = sample.groups is not None and np.ptp(sample.groups) == 0
        folds = [] if is_one_group else sample.folds(cv, random_state)
        n_folds = min(len(folds), _MOST_FOLDS)
        trains = np.ones((n_folds, len(sample)), bool)
        tests = np.zeros_like(trains)
        for number, (train, test) in enumerate(folds):  # too many are joined with their neighbours
            joined = number * n_folds // len(folds)
            trains[joined] &= np.bincount(train, minlength=len(sample)) > 0
            tests[joined, test] = True
        usable = np.array([len(np.unique(sample.y[train])) > 1 for train in trains], bool)
        return cls(sample, trains[usable], tests[usable])

    def take(self, rows: Bools) -> "Trial":
        if rows.all():
            return self
        return Trial(self.sample.take(rows), self.trains[:, rows], self.tests[:, rows])

    def gain(self, old: Floats, new: Floats) -> float:
        """The log likelihood ratio of the held-out labels, and of a few imagined wrong ones.

        Without those, mere boldness would gain wherever few rows happen to hold no surprise.
        """
        row, y, n_classes = self._tested[1], self.sample.y, self.sample.n_classes
        wrong = (y[row] + 1 + row % (n_classes - 1)) % n_classes
        right, surprise = (
            np.log(self._held_out(new, labels) / self._held_out(old, labels))
            for labels in (y[row], wrong)
        )
        return float(self._counts(old) @ right + _IMAGINED_ERRORS * surprise.mean())

    def share(self, old: Floats, new: Floats) -> float:
        """The posterior mean of `new`'s share in a mixture with `old`; a half without any rows."""
        y, counts = self.sample.y[self._tested[1]], self._counts(old)
        first, second = self._held_out(old, y), self._held_out(new, y)
        likelihood = np.array([np.log(first + s * (second - first)) @ counts for s in _SHARES])
        return round(float(softmax(likelihood) @ _SHARES), 2)

    @cached_property
    def _tested(self) -> tuple[Ints, ...]:
        """The fold and the row of each test."""
        return np.nonzero(self.tests)

    def _held_out(self, proba: Floats, labels: Ints) -> Floats:
        fold, row = self._tested
        return np.maximum(proba[fold, labels, row], _LEAST_PROBABILITY, dtype=float)

    def _counts(self, proba: Floats) -> Floats:
        """How many rows each test is worth. Uneven weights, copies and repeats add no evidence."""
        row = self._tested[1]
        weight = self.sample.weight[row]
        unit = row if self.sample.copies is None else self.sample.copies[row]
        # Kish's effective size, among the rows that are in doubt.
        doubt = (1 + _LEAST_PROBABILITY - self._held_out(proba, self.sample.y[row])) * weight
        return weight * doubt.sum() / max(doubt @ np.bincount(unit, weight)[unit], 1e-300)
