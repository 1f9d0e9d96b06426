"""Predictions of amounts, grades and several labels: published ones, and others made here."""

import numpy as np
import polars as pl
from lightgbm import LGBMRegressor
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

MOST_ROWS = 3000
BY_GRADE = ("phoneme", "wdbc", "yeast*", "segment*")  # the sources give each grade's probability
ALIKE = ("musk2*", "electricity*")  # they are seeds of one model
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

    # These came after the methods' constants were fixed.
    for name, at in [("yeast", 0), ("segment", 1), ("musk2", 7), ("electricity", 4)]:
        x = numbers(name)
        yield f"{name}*", "regression", np.delete(x, at, 1), x[:, at]
        grades = np.searchsorted(np.quantile(x[:, at], [0.15, 0.5, 0.8, 0.95]), x[:, at])
        yield f"{name}*", "ordinal", np.delete(x, at, 1), grades
    for name, count in [("wdbc", 5), ("musk2", 20), ("mfeat", 10)]:
        x = numbers(name)[:, 2:60]
        cuts = np.diag(np.quantile(x[:, :count], np.linspace(0.6, 0.95, count), axis=0))
        yield f"{name}*", "multilabel", x[:, count:], 1 * (x[:, :count] > cuts)


def made_bank(name, task, x, y):
    """Out-of-fold predictions of a few models, as rows × sources (× columns)."""
    by_grade = task == "ordinal" and name in BY_GRADE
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
    if name in ALIKE:
        models = [
            LGBMRegressor(colsample_bytree=0.5, random_state=n, verbose=-1) for n in range(12)
        ]
    found = [cross_val_predict(model, x, scale(y), cv=folds) for model in models]
    return np.column_stack(found) * y.std() + y.mean()


def banks(real, data, cache):
    for name, task in REAL.items():
        bank = np.load(real / f"{name}.0.npz")
        yield name, task, *(np.concatenate([bank[f"{p}oof"], bank[f"{p}test"]]) for p in ("", "y_"))
    cache.mkdir(exist_ok=True)
    for name, task, x, y in tables(data):
        if not (path := cache / f"{task}-{name.replace('*', '+')}.npy").exists():
            np.save(path, made_bank(name, task, x, y))
        yield name, task, np.load(path), y
