"""The experiments of Guz 2011: eight learners under Max, Voting and the monotone composition."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.figure import Figure

from fusewise.core._rules import make_combiner
from fusewise.files._datasets import Dataset
from fusewise.learners._pools import make_pool
from fusewise.papers._findings import (
    Claim,
    Figures,
    Results,
    ResultTable,
    by_split,
    cell,
    claims_table,
    lead,
)
from fusewise.papers._guz_plots import defect_picture, size_curves
from fusewise.papers._members import LabelledScores, Settings, SplitScores, score_splits
from fusewise.papers._published import GUZ, GUZ_SETS
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._jobs import JobOptions, run_tasks

LEARNERS = [name for name, _ in make_pool("guz2011")]
COMPOSITIONS = {"max": "max", "voting": "mean", "monotone": "monotone-exact"}  # by our names

_OUT_OF_FOLD = {
    "monotone out of fold": "monotone-exact",
    "MonotoneFusion": "monotone",
    "AutoFusion": "auto",
}
_PICTURED = ["logistic", "perceptron"]  # their scores are continuous, and they often disagree


def run(
    dataset: Dataset, settings: Settings, **jobs: Unpack[JobOptions]
) -> tuple[Figures, dict[str, Figure]]:
    pool = make_pool("guz2011", random_state=settings.seed)
    splits = score_splits(pool, dataset, settings, **jobs)
    by_test_error = _best_first([split.test for split in splits])
    tasks = [(split, by_test_error, settings.seed) for split in splits]
    figures = by_split(run_tasks(measure, tasks, description=f"{dataset.name}: fusion", **jobs))
    pictured = splits[0].out_of_fold.of([LEARNERS.index(name) for name in _PICTURED])
    return figures, {
        "curves": size_curves(dataset.name, figures, [LEARNERS[k] for k in by_test_error]),
        "defects": defect_picture(dataset.name, pictured, _PICTURED, settings.seed),
    }


def measure(split: SplitScores, order: Ints, seed: int) -> dict[str, Any]:
    """One split's error rates. A curve adds the learners one by one, best first."""
    figures: dict[str, Any] = {}
    for part, rows in (("training", split.in_sample), ("test", split.test)):
        figures |= {f"{name} {part}": e for name, e in zip(LEARNERS, _errors(rows), strict=True)}
    for name, method in COMPOSITIONS.items():
        curves = _curves(method, split.in_sample, split.test, order, seed)
        for part, curve in zip(("training", "test"), curves, strict=True):
            figures |= {f"{name} {part} curve": curve, f"{name} {part}": curve[-1]}
    honest = _best_first([split.out_of_fold])
    figures["best learner test"] = _errors(split.test)[honest[0]]
    for name, method in _OUT_OF_FOLD.items():
        figures[f"{name} test"] = _fused_errors(method, split.out_of_fold, split.test, seed)[1]
    curves = _curves("monotone-exact", split.out_of_fold, split.test, honest, seed)
    return figures | {"monotone out of fold test curve": curves[1]}


def _errors(rows: LabelledScores) -> Floats:
    return (rows.scores.argmax(axis=2) != rows.y[:, None]).mean(axis=0)


def _best_first(splits: Sequence[LabelledScores]) -> Ints:
    return np.argsort(np.mean([_errors(rows) for rows in splits], axis=0), kind="stable")


def _fused_errors(
    method: str, train: LabelledScores, test: LabelledScores, seed: int
) -> list[float]:
    # The paper fuses in-sample scores on purpose.
    fusion = make_combiner(method, random_state=seed, trust=True).fit(*train)
    return [float(np.mean(fusion.predict(rows.scores) != rows.y)) for rows in (train, test)]


def _curves(
    method: str, train: LabelledScores, test: LabelledScores, order: Ints, seed: int
) -> Floats:
    chosen = [np.sort(order[:size]) for size in range(1, len(order) + 1)]
    return np.transpose([_fused_errors(method, train.of(k), test.of(k), seed) for k in chosen])


def _beats(ours: str, rivals: Sequence[str], part: str = "test") -> Callable[[Figures], Floats]:
    return lambda f: lead(f, f"{ours} {part}", [f"{name} {part}" for name in rivals], lower=True)


def _growth_of_gap(figures: Figures) -> Floats:
    gap = figures["monotone test curve"] - figures["monotone training curve"]
    return gap[:, -1] - gap[:, 0]


def _loss_past_two(figures: Figures) -> Floats:
    return figures["monotone test curve"][:, -1] - figures["monotone test curve"][:, 1]


_RIVALS = [*LEARNERS, "max", "voting"]
CLAIMS = [
    Claim(
        "Monotone has the lowest training error",
        GUZ_SETS,
        _beats("monotone", _RIVALS, "training"),
        ties_count=True,
    ),
    Claim("Monotone overfits more as learners are added", GUZ_SETS, _growth_of_gap),
    Claim(
        "Monotone with all eight has the lowest test error",
        ["spambase"],
        _beats("monotone", _RIVALS),
    ),
    Claim("Two learners do as well as eight", ["adult"], _loss_past_two, ties_count=True),
    Claim("The SVM alone beats Monotone", ["ionosphere", "musk2"], _beats("svm", ["monotone"])),
]


def tables(results: Results) -> list[ResultTable]:
    def errors(methods: Sequence[str], part: str) -> list[list[str]]:
        keys = {method: f"{method} {part}" for method in methods}
        return [
            [method, *(cell(found[key], GUZ.get((name, key))) for name, found in results.items())]
            for method, key in keys.items()
        ]

    header, published = ["Method", *results], [*LEARNERS, *COMPOSITIONS]
    return [
        ResultTable("Training error, as published", header, errors(published, "training")),
        ResultTable(
            "Test error, as published",
            header,
            errors(published, "test"),
            "Monotone is trained on the learners' in-sample scores. The paper's c45 is C5.0.",
        ),
        ResultTable(
            "Test error after training on out-of-fold scores",
            header,
            errors(["best learner", *_OUT_OF_FOLD], "test"),
            "The best learner is chosen out of fold. The last two rows use our defaults.",
        ),
        claims_table(CLAIMS, results),
    ]
