"""The costly stage of both experiments: every learner's scores on every split."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Unpack

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from fusewise.ensemble._members import Member
from fusewise.ensemble._out_of_fold import predict_splits
from fusewise.files._datasets import Dataset
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._jobs import JobOptions, run_tasks

TEST_SHARE = 0.3
_LEAST_OF_A_CLASS = 25


@dataclass(frozen=True)
class Settings:
    splits: int
    folds: int = 5
    max_rows: int = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in (("splits", 1), ("folds", 2), ("max_rows", 50)):
            if (value := getattr(self, name)) < least:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {least} or more.")


class LabelledScores(NamedTuple):
    """Scores of shape rows × learners × 2, and the rows' class codes."""

    scores: Floats
    y: Ints

    def of(self, learners: Sequence[int] | Ints) -> "LabelledScores":
        return LabelledScores(self.scores[:, list(learners)], self.y)


class SplitScores(NamedTuple):
    in_sample: LabelledScores
    out_of_fold: LabelledScores
    test: LabelledScores


def class_codes(dataset: Dataset, settings: Settings) -> Ints:
    classes, codes, counts = np.unique(dataset.y, return_inverse=True, return_counts=True)
    if len(classes) != 2:
        raise InputError(
            f"{dataset.name} has {len(classes)} classes, but the papers' methods take two. "
            "Use `fusewise benchmark` for this table."
        )
    rarest = int(counts.min() * min(1, settings.max_rows / len(codes)))
    if rarest < (least := max(_LEAST_OF_A_CLASS, 2 * settings.folds)):
        raise InputError(
            f"A split of {dataset.name} would hold {rarest} rows of its smaller class, and needs "
            f"{least}. Use a larger table, a higher --max-rows or fewer --folds."
        )
    return codes


def draw_splits(y: Ints, settings: Settings) -> list[tuple[Ints, Ints]]:
    """Stratified 70/30 splits. More splits only add to the list, so earlier work stays of use."""
    n_rows = min(len(y), settings.max_rows)
    n_test = round(TEST_SHARE * n_rows)
    splitter = StratifiedShuffleSplit(
        settings.splits, test_size=n_test, train_size=n_rows - n_test, random_state=settings.seed
    )
    return list(splitter.split(y, y))


def score_splits(
    pool: list[Member], dataset: Dataset, settings: Settings, **jobs: Unpack[JobOptions]
) -> list[SplitScores]:
    """Each split's scores for its training rows, seen and unseen, and for its test rows."""
    y = class_codes(dataset, settings)
    splits = draw_splits(y, settings)
    by_split = _run(pool, dataset, y, splits, settings.folds, settings.seed, jobs)
    return [
        SplitScores(
            LabelledScores(seen, y[train]),
            LabelledScores(unseen, y[train]),
            LabelledScores(new, y[test]),
        )
        for (train, test), (new, seen, unseen) in zip(splits, by_split, strict=True)
    ]


def score_halves(
    pool: list[Member], dataset: Dataset, settings: Settings, **jobs: Unpack[JobOptions]
) -> list[tuple[LabelledScores, LabelledScores]]:
    """Fit on half of each split's training rows; score the other half, and the test rows."""
    y = class_codes(dataset, settings)
    parts = []
    for train, test in draw_splits(y, settings):
        by_class = train[np.argsort(y[train], kind="stable")]
        parts.append((by_class[::2], by_class[1::2], test))
    splits = [(first, np.concatenate([second, test])) for first, second, test in parts]
    by_split = _run(pool, dataset, y, splits, None, settings.seed, jobs)
    return [
        (
            LabelledScores(scores[: len(second)], y[second]),
            LabelledScores(scores[len(second) :], y[test]),
        )
        for (_, second, test), (scores,) in zip(parts, by_split, strict=True)
    ]


def _run(
    pool: list[Member],
    dataset: Dataset,
    y: Ints,
    splits: list[tuple[Ints, Ints]],
    folds: int | None,
    seed: int,
    jobs: JobOptions,
) -> list[list[Floats]]:
    tasks = [(member, dataset.X, y, *split, folds, seed) for split in splits for member in pool]
    results = iter(run_tasks(_score, tasks, description=f"{dataset.name}: learners", **jobs))
    return [
        [np.concatenate(part, axis=1) for part in zip(*islice(results, len(pool)), strict=True)]
        for _ in splits
    ]


def _score(
    member: Member, X: Any, y: Ints, train: Ints, test: Ints, folds: int | None, seed: int
) -> list[Floats]:
    """Scores for the test rows and, given folds, for the training rows in and out of sample."""
    (found,) = predict_splits(
        [member], X, y, [(train, test)], cv=folds, in_sample=folds is not None, random_state=seed
    )
    parts = (found.test, found.in_sample, found.out_of_fold)
    return [part.scores for part in parts if part is not None]
