"""Methods × data sets over repeated splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
from sklearn.base import clone

from fusewise.core._combiner import Combiner
from fusewise.core._rules import blaming
from fusewise.data._predictions import Predictions
from fusewise.ensemble._members import Member
from fusewise.ensemble._out_of_fold import predict_splits
from fusewise.evaluation._contestants import run_rules
from fusewise.evaluation._ranks import Ranking, rank_methods
from fusewise.evaluation._study import Answers
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError
from fusewise.runtime._jobs import JobOptions
from fusewise.scoring._folds import Fold, stratified_folds
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import get_metric

_PARTS = 4  # a split tests one part and trains on the rest


class Problem(NamedTuple):
    X: Any
    y: Labels
    groups: Labels | None = None


@dataclass(frozen=True)
class Benchmark:
    """`scores` is data sets × methods × splits, and NaN where a method failed."""

    metric: str
    datasets: list[str]
    methods: list[str]
    scores: Floats
    failures: dict[str, str]  # the first reason for each method that failed
    ranking: Ranking | None  # of the methods that never failed, if there are two

    def records(self) -> list[dict[str, Any]]:
        """One record for each score."""
        return [
            {
                "dataset": self.datasets[i],
                "method": self.methods[j],
                "split": k + 1,
                self.metric: score,
            }
            for (i, j, k), score in np.ndenumerate(self.scores)
            if not np.isnan(score)
        ]


def run_benchmark(
    problems: Mapping[str, Problem],
    members: Sequence[Member],
    combiners: Mapping[str, Combiner],
    *,
    metric: Any,
    n_splits: int,
    cv: int,
    random_state: int,
    **jobs: Unpack[JobOptions],
) -> Benchmark:
    """Every method fuses the same members' predictions on the same splits."""
    if n_splits < 1:
        raise InputError(f"--splits is {n_splits}. Give 1 or more.")
    methods = list(combiners)
    scores = np.full((len(problems), len(methods), n_splits), np.nan)
    failures: dict[str, str] = {}
    for number, (name, (X, y, groups)) in enumerate(problems.items()):
        codes = np.unique(y, return_inverse=True)[1]
        judged_by = get_metric(metric, int(codes.max()) + 1)
        splits = [_split(codes, groups, [random_state, split]) for split in range(n_splits)]
        found = predict_splits(
            members, X, codes, splits, cv=cv, groups=groups, random_state=random_state,
            description=f"{name}: models", **jobs,
        )  # fmt: skip
        tasks = [
            (combiner, each.out_of_fold, codes[train],
             None if groups is None else groups[train], each.test, codes[test], judged_by)
            for combiner in combiners.values()
            for each, (train, test) in zip(found, splits, strict=True)
        ]  # fmt: skip
        outcomes = run_rules(_score, tasks, f"{name}: methods", jobs)
        for place, outcome in zip(np.ndindex(scores.shape[1:]), outcomes, strict=True):
            if isinstance(outcome, str):
                failures.setdefault(methods[place[0]], f"on {name}: {outcome}")
            else:
                scores[number][place] = outcome
    whole = [place for place, method in enumerate(methods) if method not in failures]
    losses = scores[:, whole].mean(axis=2) * (-1 if judged_by.greater_is_better else 1)
    ranking = rank_methods(losses, [methods[place] for place in whole]) if whole[1:] else None
    return Benchmark(judged_by.name, list(problems), methods, scores, failures, ranking)


def _split(y: Ints, groups: Labels | None, seed: list[int]) -> Fold:
    return stratified_folds(y, _PARTS, groups=groups, random_state=np.random.RandomState(seed))[0]


def _score(
    combiner: Combiner,
    known: Predictions,
    y: Ints,
    groups: Labels | None,
    new: Predictions,
    truth: Ints,
    metric: Metric,
) -> float | str:
    """The method's test score, or why it has none."""
    try:
        with blaming("It"):
            fitted = clone(combiner)
            fitted.trust = True  # the benchmark made these scores itself, out of fold
            fitted._fit_for(known, y, None, groups, metric)
            answer = fitted._as_fusion().answer(new, fitted._title)
            answers = Answers(answer.values, answer.decided)
        return metric.score(truth, answers.judged_by(metric), None, 1 if new.shape[2] == 2 else -1)
    except InputError as error:
        return str(error)
