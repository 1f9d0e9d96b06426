"""Several labels, grades and amounts: quality beside the peers, false claims, coverage and speed.

python benchmarks/targets.py quality REAL_BANKS DATA CACHE    # AutoGluon is optional
python benchmarks/targets.py claims
python benchmarks/targets.py speed
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from _target_banks import REAL, banks
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import f1_score

import fusewise


def kappa(y, decided):
    by_chance = y.var() + decided.var() + (y.mean() - decided.mean()) ** 2
    return 1 - np.mean((y - decided) ** 2) / by_chance


def loss_of(task, y, answer):
    if task == "multilabel":
        return -np.log(np.where(y, answer, 1 - answer).clip(1e-6)).mean()
    return 1 - kappa(y, answer) if task == "ordinal" else np.sqrt(np.mean((y - answer) ** 2))


def rounded(score, y, new):
    """Cut points by Nelder and Mead's search, as competitors tune them."""
    grades = np.unique(y)

    def loss(cuts):
        return -kappa(y, grades[np.searchsorted(np.sort(cuts), score)])

    cuts = minimize(loss, (grades[1:] + grades[:-1]) / 2, method="Nelder-Mead").x
    return grades[np.searchsorted(np.sort(cuts), new)]


def autogluon(task, scores, y):
    from autogluon.core import metrics
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    kind, metric = "regression", metrics.root_mean_squared_error
    if task == "multilabel":
        kind, metric = "binary", metrics.log_loss
    selection = EnsembleSelection(25, kind, metric)
    selection.fit([own.ravel().copy() for own in scores.swapaxes(0, 1)], y.ravel())
    return np.asarray(selection.weights_)


def peers(task, scores, y, new):
    """Each peer's answers for the new rows."""
    by_grade = np.concatenate([scores, new]) if task == "ordinal" and scores.ndim == 3 else None
    if by_grade is not None:
        scores, new = (own @ np.arange(own.shape[2]) for own in (scores, new))
    count, smooth = scores.shape[1], task.replace("ordinal", "regression")
    best = np.argmin([loss_of(smooth, y, scores[:, k]) for k in range(count)])
    weights = {"best": np.eye(count)[best], "mean": np.full(count, 1 / count)}
    try:
        weights["autogluon"] = autogluon(task, scores, y)
    except ImportError:
        print("AutoGluon is not installed.", file=sys.stderr)
    both = np.concatenate([scores, new])
    found = {name: np.tensordot(both, own, (1, 0)) for name, own in weights.items()}
    if task == "multilabel":
        logits = logit(both.clip(1e-6, 1 - 1e-6)).transpose(2, 0, 1)
        found["stacking"] = np.transpose(
            [
                LogisticRegression().fit(x[: len(y)], own).predict_proba(x)[:, 1]
                for x, own in zip(logits, y.T, strict=True)
            ]
        )
    elif by_grade is not None:
        logs = np.log(by_grade.clip(1e-3)).reshape(len(both), -1)
        fit = LogisticRegression(C=0.1, max_iter=300).fit(logs[: len(y)], y)
        found["stacking"] = fit.predict_proba(logs) @ fit.classes_
    else:
        ridge = RidgeCV(np.logspace(-3, 3, 13) * y.var()).fit(scores, y)
        found["stacking"] = ridge.predict(both)
    return {name: (own[: len(y)], own[len(y) :]) for name, own in found.items()}


def thresholded(proba, y, new):
    """For each label, the threshold with the best F1 in training."""
    cuts = []
    for own, member in zip(proba.T, y.T, strict=True):
        order = np.argsort(-own)
        best = (np.cumsum(member[order]) / (np.arange(1, len(y) + 1) + member.sum())).argmax()
        cuts.append(own[order][best : best + 2].mean())
    return new > cuts


def losses(task, scores, y, new, truth):
    """By measure, the loss of ours and of each peer."""
    theirs = peers(task, scores, y, new)
    if task == "regression":
        ours = fusewise.RegressionFusion().fit(scores, y)
        low, high = ours.predict_interval(new).T
        yield "covered at 90%", {"fusewise": np.mean((low <= truth) & (truth <= high))}
        found = {"fusewise": ours.predict(new)} | {name: own[1] for name, own in theirs.items()}
        yield "RMSE", {name: loss_of(task, truth, own) for name, own in found.items()}
    elif task == "ordinal":
        ours = fusewise.OrdinalFusion(grades=range(scores.shape[2]) if scores.ndim == 3 else None)
        found = {"fusewise": ours.fit(scores, y).predict(new)}
        found |= {name: rounded(old, y, own) for name, (old, own) in theirs.items()}
        yield "1 - QWK", {name: loss_of(task, truth, own) for name, own in found.items()}
    else:
        ours = fusewise.MultiLabelFusion(metric="macro_f1").fit(scores, y)
        found = {"fusewise": ours.predict_proba(new)} | {k: own[1] for k, own in theirs.items()}
        yield "log loss", {name: loss_of(task, truth, own) for name, own in found.items()}
        found = {"fusewise": ours.predict(new)}
        found |= {name: thresholded(old, y, own) for name, (old, own) in theirs.items()}
        yield "1 - F1", {k: 1 - f1_score(truth, own, average="macro") for k, own in found.items()}


def quality(options):
    """The mean loss over halvings of each bank; of a real one, the first is the published one."""
    rows = []
    for name, task, scores, y in banks(*options.folders):
        scores, y = scores.astype(float), y.astype(float)
        for seed in range(options.splits):
            order = np.random.default_rng(seed).permutation(len(y)) if seed else np.arange(len(y))
            train, test = np.array_split(order, 2)
            for measure, found in losses(task, scores[train], y[train], scores[test], y[test]):
                rows.append({"measure": measure, "bank": name, **found})
    table = pl.DataFrame(rows).group_by("measure", "bank", maintain_order=True).mean()
    unit = pl.col("best").fill_null(1)
    relative = table.with_columns(pl.exclude("measure", "bank") / unit)
    later = relative.filter(pl.col("bank").str.ends_with("*"))
    with pl.Config(tbl_rows=-1, float_precision=4):
        print(table.sort("measure", maintain_order=True))
        for title, own in (("Against the best source", relative), ("The sets marked *", later)):
            print(title, own.drop("bank").group_by("measure").mean().sort("measure"), sep="\n")


def claims(options):
    """One source knows all that can be known, and the others are noisy copies of it."""
    for task in REAL.values():
        claimed = 0
        for seed in range(options.runs):
            rng = np.random.default_rng(seed)
            n_rows, width = rng.choice([150, 400, 1000]), 4 if task == "multilabel" else 1
            known = rng.normal(size=(n_rows, 1, width))
            noise = rng.normal(size=(n_rows, 4, width)) * np.array([0, 0.05, 0.2, 0.5])[:, None]
            scores, y = (known + noise)[:, :, 0], known[:, 0, 0] + rng.standard_t(5, n_rows) / 2
            if task == "ordinal":
                scores, y = scores + 2, np.clip(y + 2, 0, 4).round()
            if task == "multilabel":
                scores = expit(2 * (known + noise) - 2)
                y = rng.random((n_rows, width)) < scores[:, 0]
            found = fusewise.compare(scores, y, task=task, methods=["auto"], details=False)
            claimed += found.verdict == "fusion_helps"
        print(f"{task}: {claimed} false claims in {options.runs} runs")


def speed(_):
    def timed(estimator, *rows):
        start = time.perf_counter()
        estimator.fit(*rows)
        return time.perf_counter() - start

    rng = np.random.default_rng(0)
    y = rng.normal(size=1_000_000)
    x = y[:, None] + rng.normal(size=(len(y), 1)) + 0.2 * rng.normal(size=(len(y), 20))
    ours, theirs = (
        min(timed(m, x, y) for _ in range(3)) for m in (fusewise.RegressionFusion(), RidgeCV())
    )
    print(f"1,000,000 × 20 amounts: {ours:.2f} s; RidgeCV {theirs:.2f} s")
    known = 2 * rng.normal(size=(10_000, 1, 200)) - 3
    scores = expit(known + rng.normal(size=(10_000, 5, 200)))
    marks = 1 * (rng.random((10_000, 200)) < expit(known[:, 0]))
    fusewise.AutoFusion().fit(scores[:, :, 0], marks[:, 0])  # compiles
    ours = timed(fusewise.MultiLabelFusion(), scores, marks)
    theirs = sum(timed(fusewise.AutoFusion(), scores[:, :, k], marks[:, k]) for k in range(200))
    print(f"10,000 × 5 × 200 labels: {ours:.2f} s; AutoFusion for each {theirs:.2f} s")


def main():
    jobs = {job.__name__: job for job in (quality, claims, speed)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("job", choices=jobs)
    arguments.add_argument("folders", type=Path, nargs="*")
    arguments.add_argument("--splits", type=int, default=10)
    arguments.add_argument("--runs", type=int, default=200)
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    jobs[options.job](options)


if __name__ == "__main__":
    main()
