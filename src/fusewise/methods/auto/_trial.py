"""`Trial`: the folds on which each part of the default has to earn its share."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from fusewise.methods._sample import Sample
from fusewise.runtime._arrays import Bools, Floats

_MOST_FOLDS = 10
_LEAST_PROBABILITY = 1e-6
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

    def right(self, proba: Floats) -> Floats:
        """The probability of the true class, for each row that a fold holds out."""
        fold, row = self._tested
        return np.maximum(proba[fold, self.sample.y[row], row], _LEAST_PROBABILITY, dtype=float)

    def gain(self, old: Floats, new: Floats) -> float:
        """The log likelihood ratio of two results of `right`."""
        return float(self._counts(old) @ np.log(new / old))

    def share(self, old: Floats, new: Floats) -> float:
        """The posterior mean of `new`'s share in a mixture with `old`; a half without any rows."""
        likelihood = np.log(old + _SHARES[:, None] * (new - old)) @ self._counts(old)
        return round(float(softmax(likelihood) @ _SHARES), 2)

    @cached_property
    def _tested(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(self.tests)

    def _counts(self, right: Floats) -> Floats:
        """How many rows each is worth. Uneven weights, or a row tested twice, add no evidence."""
        row = self._tested[1]
        weight, repeats = self.sample.weight[row], self.tests.sum(axis=0)[row]
        doubt = (1 - right + _LEAST_PROBABILITY) * weight / repeats
        return weight / repeats * doubt.sum() / max(doubt @ weight, 1e-300)
