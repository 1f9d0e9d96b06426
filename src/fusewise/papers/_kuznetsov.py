"""The experiments of Kuznetsov 2017: five learners under evidence rules, votes and searches."""

from itertools import combinations
from typing import Any, Unpack

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from fusewise.belief._simple import combine_simple
from fusewise.core._combiner import Combiner
from fusewise.files._datasets import Dataset
from fusewise.learners._pools import make_pool
from fusewise.methods._shares import shares, tally
from fusewise.methods.auto._estimator import AutoFusion
from fusewise.methods.evidence._discounted import pignistic
from fusewise.methods.evidence._estimator import EvidenceFusion
from fusewise.methods.evidence._search import DELTAS
from fusewise.methods.votes._authority import AUTHORITIES
from fusewise.methods.votes._estimator import VoteFusion
from fusewise.methods.votes._model import ballots
from fusewise.papers._findings import Figures, by_split
from fusewise.papers._kuznetsov_plots import search_plots
from fusewise.papers._members import (
    LabelledScores,
    Settings,
    SplitScores,
    score_halves,
    score_splits,
)
from fusewise.papers._weight_grid import GRID, best_reliabilities
from fusewise.runtime._arrays import Floats
from fusewise.runtime._jobs import JobOptions, run_tasks

LEARNERS = [name for name, _ in make_pool("kuznetsov2017")]
VOTES = ("plurality", "accuracy", "weighted-majority")

# By the learners' initials, smaller subsets first.
SUBSETS = {
    "subset " + "".join(LEARNERS[k][0].upper() for k in subset): list(subset)
    for size in range(1, len(LEARNERS) + 1)
    for subset in combinations(range(len(LEARNERS)), size)
}

_VOTERS = {
    "": list(range(len(LEARNERS))),
    " without forest": [k for k, name in enumerate(LEARNERS) if name != "forest"],
}


def run(
    dataset: Dataset, settings: Settings, **jobs: Unpack[JobOptions]
) -> tuple[Figures, dict[str, Figure]]:
    pool = make_pool("kuznetsov2017", random_state=settings.seed)
    splits = score_splits(pool, dataset, settings, **jobs)
    halves = score_halves(pool, dataset, settings, **jobs)
    tasks = [(split, *half, settings.seed) for split, half in zip(splits, halves, strict=True)]
    figures = by_split(run_tasks(measure, tasks, description=f"{dataset.name}: fusion", **jobs))
    return figures, {"searches": search_plots(dataset.name, figures, LEARNERS, DELTAS)}


def measure(
    split: SplitScores, tuning: LabelledScores, half_test: LabelledScores, seed: int
) -> dict[str, Any]:
    """One split's test AUCs, and for the delta rule its accuracies."""
    reliability = best_reliabilities(tuning)
    return {
        **as_published(split.in_sample, split.test),
        "weight grid": _auc(half_test, _pignistic(half_test.scores, reliability)),
        "grid reliabilities": reliability,
        **out_of_fold(split.out_of_fold, split.test, seed),
    }


def as_published(train: LabelledScores, test: LabelledScores) -> dict[str, Any]:
    """With accuracies from the learners' own training rows, and choices made on the test rows."""
    accuracy = (train.scores.argmax(axis=2) == train.y[:, None]).mean(axis=0)
    reliability = np.minimum(accuracy, GRID[-1])
    figures: dict[str, Any] = {
        name: _auc(test, test.scores[:, k]) for k, name in enumerate(LEARNERS)
    }
    for rule in ("dempster", "yager"):
        figures[rule] = _auc(test, _pignistic(test.scores, reliability, rule))
    for vote in VOTES:
        # The paper gives a flawless learner the log odds of 0.99.
        usable = np.where((accuracy == 1) & (vote == "weighted-majority"), 0.99, accuracy)
        for suffix, voters in _VOTERS.items():
            authority = AUTHORITIES[vote](usable[voters], 2, len(train.y))
            support = tally(ballots(test.scores[:, voters], soft=False), authority)
            figures[vote + suffix] = _auc(test, shares(support, np.full(2, 0.5)))
    for name, subset in SUBSETS.items():
        figures[name] = _auc(test, _pignistic(test.scores[:, subset], reliability[subset]))
    scan = delta_scan(test, reliability, majority=int(np.bincount(train.y).argmax()))
    return figures | {
        "best subset": max(figures[name] for name in SUBSETS),
        "delta scan": scan,
        "no delta": scan[0],
        "best delta": scan.max(),
        "majority class": np.mean(test.y == np.bincount(train.y).argmax()),
    }


def delta_scan(rows: LabelledScores, reliability: Floats, majority: int) -> Floats:
    """The accuracy at each delta, when a source abstains where its two scores are that close."""
    gaps = np.abs(rows.scores[:, :, 1] - rows.scores[:, :, 0])
    accuracies = []
    for delta in DELTAS:
        decided = _pignistic(rows.scores, reliability * (gaps >= delta)).argmax(axis=1)
        decided[(gaps < delta).all(axis=1)] = majority
        accuracies.append(np.mean(decided == rows.y))
    return np.array(accuracies)


def out_of_fold(train: LabelledScores, test: LabelledScores, seed: int) -> dict[str, Any]:
    """With everything learned from out-of-fold scores, by the library's own estimators."""

    def plain(**options: Any) -> EvidenceFusion:
        return EvidenceFusion(reliability="accuracy", random_state=seed, trust=True, **options)

    fusions: dict[str, Combiner] = {
        "dempster out of fold": plain(),
        "yager out of fold": plain(rule="yager"),
        "subset out of fold": plain(select_sources=True),
        "weights out of fold": EvidenceFusion(temper=False, random_state=seed),
        "EvidenceFusion": EvidenceFusion(random_state=seed),
        "AutoFusion": AutoFusion(random_state=seed),
    }
    figures = {
        name: _auc(test, fusion.set_params(trust=True).fit(*train).predict_proba(test.scores))
        for name, fusion in fusions.items()
    }
    for vote in VOTES:
        for suffix, voters in _VOTERS.items():
            fusion = VoteFusion(weighting=vote, trust=True).fit(*train.of(voters))
            proba = fusion.predict_proba(test.of(voters).scores)
            figures[f"{vote}{suffix} out of fold"] = _auc(test, proba)
    best = np.argmax([_auc(train, scores) for scores in train.scores.swapaxes(0, 1)])
    gated = plain(delta="tune").fit(*train)
    return figures | {
        "best learner": _auc(test, test.scores[:, best]),
        "mean": _auc(test, test.scores.mean(axis=1)),
        "no delta out of fold": fusions["dempster out of fold"].score(*test),
        "delta out of fold": gated.score(*test),
    }


def _pignistic(scores: Floats, reliability: Floats, rule: str = "dempster") -> Floats:
    return pignistic(combine_simple(scores, reliability, rule))


def _auc(rows: LabelledScores, proba: Floats) -> float:
    return float(roc_auc_score(rows.y, proba[:, 1]))
