"""Store what users store, beside the answers that it must always give.

Run it with a release installed, and name a new folder: python -m tests.released.write RELEASE
What a release wrote is kept for good, so an existing folder is refused.
"""

import json
import pickle
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

import fusewise as fw
from fusewise import learners
from fusewise.cli._app import main
from tests.released.answers import (
    SOURCES,
    answers,
    any_problem,
    cascade_answers,
    problem,
    table,
    watch_answers,
)

TWO, THREE = {"n_classes": 2}, {"n_classes": 3}
ABSENT, PARTIAL = {"absent": True}, {"partial": True}
COMBINERS = {
    "auto": (fw.AutoFusion(metric="f1", pos_label="ant"), TWO),
    "auto-absent": (fw.AutoFusion(metric="balanced_accuracy"), THREE | ABSENT),
    "auto-partial": (fw.AutoFusion(), THREE | PARTIAL),
    "auto-monotone": (fw.AutoFusion(monotone=True), TWO | ABSENT),
    "evidence": (fw.EvidenceFusion(), THREE | ABSENT | PARTIAL),
    "evidence-searched": (fw.EvidenceFusion(select_sources=True, delta=0.1), TWO),
    "evidence-liu": (fw.EvidenceFusion(reliability="liu"), THREE),
    "evidence-pcr6": (fw.EvidenceFusion(rule="pcr6", reliability=[0.9, 0, 0.5]), THREE | PARTIAL),
    "monotone": (fw.MonotoneFusion(), TWO | ABSENT),
    "monotone-widened": (fw.MonotoneFusion(widen=1), THREE),
    "monotone-exact": (fw.MonotoneFusion(fit_mode="exact"), THREE),
    "monotone-exact-raw": (fw.MonotoneFusion(fit_mode="exact"), TWO | {"raw": True}),
    "stacking": (fw.StackedFusion(metric="f1"), THREE | PARTIAL),
    "recalibrated": (fw.StackedFusion(single=True, metric="accuracy"), TWO | ABSENT),
    "greedy": (fw.PoolFusion(rule="greedy", metric="f1"), TWO | ABSENT),
    "best-single": (fw.PoolFusion(rule="best-single"), THREE | ABSENT),
    "mean": (fw.PoolFusion(), THREE | ABSENT),
    "product": (fw.PoolFusion(rule="product"), THREE),
    "rank": (fw.PoolFusion(rule="rank", pos_label="ant"), TWO | ABSENT | {"raw": True}),
    "vote": (fw.VoteFusion(weighting="weighted-majority", use_prior=True), THREE | ABSENT),
    "soft-vote": (fw.VoteFusion(weighting="accuracy", soft=True), TWO),
    "weighted-mean": (fw.PoolFusion(weights={"forest": 3, "knn": 0, "svm": 1}), TWO | ABSENT),
    "own-scale": (fw.StackedFusion(metric="mcc"), TWO | {"raw": True}),
    "decreasing": (fw.MonotoneFusion(increasing={"knn": False}), THREE),
    "scorecard": (fw.MonotoneFusion(fit_mode="scorecard"), TWO | ABSENT | {"raw": True}),
    "auto-context": (fw.AutoFusion(), {"kind": "regional"}),
    "auto-interaction": (fw.AutoFusion(), {"kind": "interacting"}),
    "evidence-coarse": (fw.EvidenceFusion(), {"kind": "coarse"}),
    "consensus": (fw.ConsensusFusion(), {"kind": "votes"}),
    "amounts": (fw.RegressionFusion(), {"kind": "amounts"}),
    "amounts-monotone": (fw.RegressionFusion(metric="mae", monotone=True), {"kind": "amounts"}),
    "grades": (fw.OrdinalFusion(), {"kind": "grades"}),
    "grades-probabilities": (fw.OrdinalFusion(grades=["ant", "bee", "cow"]), THREE),
    "labels": (fw.MultiLabelFusion(metric="macro_f1"), {"kind": "labels"}),
    "amounts-aimed": (fw.RegressionFusion(metric="pinball@0.9"), {"kind": "amounts"}),
    "auto-aimed": (fw.AutoFusion(metric="balanced_log_loss"), {"kind": "skewed"}),
    "repaired": (fw.StackedFusion(), {"kind": "reversed"}),
    "few-sources": (fw.StackedFusion(max_sources=2), THREE),
    "new-prior": (fw.EvidenceFusion(), TWO),
    "monotone-with-rows": (fw.MonotoneFusion(keep_rows=True), TWO),
}
# The options of `blend`, and how its files turn a probability into what they hold.
BLENDS = {
    "logits": ("--scale logits --method stacking", lambda p: np.log(p / (1 - p))),
    "ranks": ("--scale ranks --method evidence", lambda p: p.argsort(0).argsort(0) + 1.0),
    "absent": ("--allow-absent --metric f1", lambda p: np.where(p < 0.2, np.nan, p)),
}


def learners_for_tables():
    trees = learners.make_pool("guz2011")[:4]
    frozen = FrozenEstimator(GaussianNB().fit(*table(60, 3)))
    members = [*trees, ("svm", learners.AutoKernelSVM()), ("frozen", frozen)]
    return {
        "classifier": fw.FusionClassifier(members),
        "classifier-pool": fw.FusionClassifier(learners.make_pool("kuznetsov2017")[3:]),
        "regressor": fw.FusionRegressor([("ridge", Ridge()), ("knn", KNeighborsRegressor())]),
        "monotone-classifier": fw.MonotoneClassifier(),
        "isotonic-regressor": fw.IsotonicRegressor(),
        "c45": learners.C45Classifier(),
        "chaid": learners.CHAIDClassifier(),
        "quest": learners.QUESTClassifier(),
        "svm": learners.AutoKernelSVM(),
    }


def keep(name, estimator, X, shape):
    Path(f"{name}.pickle").write_bytes(pickle.dumps(estimator))
    content = {"problem": shape, "answers": answers(estimator, X)}
    Path(f"{name}.answers").write_text(json.dumps(content) + "\n")


def write_blend(name, options, held):
    for file, n_rows, seed in (("train.csv", 80, 0), (f"{name}.input.csv", 12, 2)):
        scores, y = problem(n_rows, 2, seed)
        columns = dict(zip(SOURCES, held(scores.scores[:, :, 0]).T, strict=True))
        truth = {"truth": y} if seed == 0 else {}
        frame = pl.DataFrame({"case": range(n_rows), "site": "a", **truth, **columns})
        frame.fill_nan(None).write_csv(file)
    reading = "--id case --target truth --positive ant --ignore site"
    assert main(f"blend --train train.csv --save {name}.json {reading} {options}".split()) == 0
    for write in ("probabilities", "labels"):
        command = f"apply {name}.json {name}.input.csv --write {write} -o {name}.{write}.csv"
        assert main(command.split()) == 0
    Path("train.csv").unlink()


def write_serving():
    fusion = fw.AutoFusion().fit(*problem(200, 2, 0))
    cost = dict(zip(SOURCES, (1, 2, 5), strict=True))
    cascade = fw.Cascade(fusion, cost=cost, tolerance=0.1).fit(problem(1000, 2, 3)[0])
    watch, (scores, y) = fw.Watch(fusion, learn=True), problem(90, 2, 1)
    watch.update(scores, ids=range(90))
    watch.learn(y[:60], ids=range(60))
    fw.save(cascade, "cascade.json")
    Path("state.json").write_text(json.dumps(watch.state) + "\n")
    Path("both.pickle").write_bytes(pickle.dumps((cascade, watch)))
    Path("answers").write_text(json.dumps([cascade_answers(cascade), watch_answers(watch)]) + "\n")


def write_all():
    for name, (combiner, shape) in COMBINERS.items():
        combiner.fit(*any_problem(600 if "kind" in shape else 56, 0, **shape))
        if name == "new-prior":
            combiner.set_prior({"ant": 0.1})
        if hasattr(combiner, "conformalize"):
            combiner.conformalize(*any_problem(20, 1, **shape))
        if name == "scorecard":
            combiner.set_cutoff(*any_problem(60, 3, **shape), recall=0.8)
        fw.save(combiner, f"{name}.json")
        keep(name, combiner, any_problem(6, 2, **shape)[0], shape)
    for name, estimator in learners_for_tables().items():
        (X, y), (held_out, truth) = table(120, 0), table(20, 1)
        if name == "regressor":
            y, truth = y + X[:, 0], truth + held_out[:, 0]
        estimator.fit(X, y)
        if hasattr(estimator, "conformalize"):
            estimator.conformalize(held_out, truth)
        keep(name, estimator, table(6, 2)[0], None)
    for name, (options, held) in BLENDS.items():
        write_blend(name, options, held)
    Path("serving").mkdir()
    with chdir("serving"):
        write_serving()


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    with chdir(folder):
        write_all()
