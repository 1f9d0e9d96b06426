"""Several labels, grades and amounts: quality beside the peers, false claims, coverage and speed.

python benchmarks/targets.py quality REAL_BANKS DATA CACHE    # AutoGluon is optional
python benchmarks/targets.py claims
python benchmarks/targets.py speed
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn import datasets
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import fusewise

MOST_ROWS = 3000
REAL = {"traffic": "regression", "essays": "ordinal", "ecg": "multilabel"}


def tables(data):
    """Name, task, features and truth. Most targets are columns that the others have to predict."""

    def numbers(name):
        table = pl.read_csv(next(data.glob(f"*/{name}.csv.gz")), infer_schema_length=None)
        table = table.sample(min(len(table), MOST_ROWS), shuffle=True, seed=0)
        return table.select(pl.selectors.numeric()).fill_null(0).to_numpy().astype(float)

    yield "diabetes", "regression", *datasets.load_diabetes(return_X_y=True)
    yield "friedman", "regression", *datasets.make_friedman1(2000, noise=1, random_state=0)
    for name, at in [("pima", 5), ("vehicle", 0), ("satimage", 17), ("german_credit", 1)]:
        x = numbers(name)
        yield name, "regression", np.delete(x, at, 1), x[:, at]
    for name in ("esl", "lev"):
        x = numbers(name)
        yield name, "ordinal", x[:, :-1], x[:, -1].astype(int)
    for name, at in [("letter", 7), ("vehicle", 13), ("phoneme", 1), ("wdbc", 1)]:
        x = numbers(name)
        grades = np.searchsorted(np.quantile(x[:, at], [0.1, 0.35, 0.7, 0.92]), x[:, at])
        yield name, "ordinal", np.delete(x, at, 1), grades
    for name, count in [("letter", 6), ("spambase", 12), ("satimage", 5), ("vehicle", 4)]:
        x = numbers(name)
        cuts = np.diag(np.quantile(x[:, :count], np.linspace(0.7, 0.97, count), axis=0))
        yield name, "multilabel", x[:, count:], 1 * (x[:, :count] > cuts)
    x, y = datasets.make_multilabel_classification(1500, n_classes=15, random_state=0)
    yield "topics", "multilabel", x, y


def made_bank(task, x, y, by_grade):
    """Out-of-fold predictions of a few unlike models, as rows × sources (× columns)."""
    x, folds = scale(x), KFold(3, shuffle=True, random_state=0)
    if task == "multilabel" or by_grade:
        forest = RandomForestClassifier(30, min_samples_leaf=2, random_state=0)
        models = [LogisticRegression(max_iter=200), GaussianNB(), KNeighborsClassifier(15), forest]
        if by_grade:
            found = [cross_val_predict(m, x, y, cv=folds, method="predict_proba") for m in models]
            return np.stack(found, axis=1)
        models[:2] = map(MultiOutputClassifier, models[:2])
        found = [cross_val_predict(m, x, y, cv=folds, method="predict_proba") for m in models]
        return np.array(found)[..., 1].transpose(2, 0, 1)
    forests = [RandomForestRegressor(15, max_features=0.4, random_state=n) for n in range(2)]
    models = [RidgeCV(), KNeighborsRegressor(10), DecisionTreeRegressor(max_depth=5), SVR()]
    models += [*forests, ExtraTreesRegressor(15, max_features=0.4, random_state=0)]
    found = [cross_val_predict(model, x, scale(y), cv=folds) for model in models]
    return np.column_stack(found) * y.std() + y.mean()


def banks(real, data, cache):
    for name, task in REAL.items():
        bank = np.load(real / f"{name}.0.npz")
        yield name, task, *(np.concatenate([bank[f"{p}oof"], bank[f"{p}test"]]) for p in ("", "y_"))
    cache.mkdir(exist_ok=True)
    for name, task, x, y in tables(data):
        if not (path := cache / f"{task}-{name}.npy").exists():
            np.save(path, made_bank(task, x, y, task == "ordinal" and name in ("phoneme", "wdbc")))
        yield name, task, np.load(path), y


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
    if task == "ordinal" and scores.ndim == 3:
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
        fits = [LogisticRegression().fit(x[: len(y)], own) for x, own in zip(logits, y.T)]  # noqa: B905
        found["stacking"] = np.transpose([f.predict_proba(x)[:, 1] for f, x in zip(fits, logits)])  # noqa: B905
    else:
        ridge = RidgeCV(np.logspace(-3, 3, 13) * y.var()).fit(scores, y)
        found["stacking"] = ridge.predict(both)
    if task == "ordinal":
        return {name: rounded(own[: len(y)], y, own[len(y) :]) for name, own in found.items()}
    return {name: own[len(y) :] for name, own in found.items()}


def fused(task, scores, y):
    if task == "ordinal":
        grades = range(scores.shape[2]) if scores.ndim == 3 else None
        return fusewise.OrdinalFusion(grades=grades).fit(scores, y)
    family = fusewise.RegressionFusion if task == "regression" else fusewise.MultiLabelFusion
    return family().fit(scores, y)


def quality(real, data, cache, splits=4):
    """The mean loss over halvings of each bank; of a real one, the first is the published one."""
    rows, covered = [], []
    for name, task, scores, y in banks(Path(real), Path(data), Path(cache)):
        scores, y = scores.astype(float), y.astype(float)
        for seed in range(int(splits)):
            order = np.random.default_rng(seed).permutation(len(y)) if seed else np.arange(len(y))
            train, test = np.array_split(order, 2)
            fusion = fused(task, scores[train], y[train])
            answer = fusion.predict_proba if task == "multilabel" else fusion.predict
            found = {"fusewise": answer(scores[test])} | peers(
                task, scores[train], y[train], scores[test]
            )
            losses = {key: loss_of(task, y[test], own) for key, own in found.items()}
            rows.append({"task": task, "bank": name, **losses})
            if task == "regression":
                low, high = fusion.predict_interval(scores[test]).T
                covered.append(np.mean((low <= y[test]) & (y[test] <= high)))
    table = pl.DataFrame(rows).group_by("task", "bank", maintain_order=True).mean().sort("task")
    relative = table.with_columns(pl.exclude("task", "bank") / pl.col("best"))
    with pl.Config(tbl_rows=-1, float_precision=4):
        print(table, relative.drop("bank").group_by("task").mean(), sep="\n")
    print(f"90% intervals cover {np.mean(covered):.1%}.")


def claims(runs=100):
    """One source knows all that can be known, and the others are noisy copies of it."""
    for task in REAL.values():
        claimed = 0
        for seed in range(int(runs)):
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
        print(f"{task}: {claimed} false claims in {runs} runs")


def speed():
    def timed(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    rng = np.random.default_rng(0)
    y = rng.normal(size=1_000_000)
    x = y[:, None] + rng.normal(size=(len(y), 1)) + 0.2 * rng.normal(size=(len(y), 20))
    ours, theirs = (timed(lambda: m.fit(x, y)) for m in (fusewise.RegressionFusion(), RidgeCV()))  # noqa: B023
    print(f"1,000,000 × 20 amounts: {ours:.2f} s; RidgeCV {theirs:.2f} s")
    known = 2 * rng.normal(size=(10_000, 1, 200)) - 3
    scores = expit(known + rng.normal(size=(10_000, 5, 200)))
    marks = 1 * (rng.random((10_000, 200)) < expit(known[:, 0]))
    fusewise.AutoFusion().fit(scores[:, :, 0], marks[:, 0])  # compiles
    ours = timed(lambda: fusewise.MultiLabelFusion().fit(scores, marks))
    theirs = sum(
        timed(lambda k=k: fusewise.AutoFusion().fit(scores[:, :, k], marks[:, k]))
        for k in range(200)
    )
    print(f"10,000 × 5 × 200 labels: {ours:.2f} s; AutoFusion for each {theirs:.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"quality": quality, "claims": claims, "speed": speed}[sys.argv[1]](*sys.argv[2:])
