"""Make prediction banks of three kinds from tables, whose class is in the column "target"."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC

MOST_ROWS, FEWEST_OF_A_CLASS = 5000, 20
BOOSTER = LGBMClassifier(n_estimators=60, num_leaves=15, verbose=-1, n_jobs=1)
LINEAR = LogisticRegression(max_iter=300)


def sources(kind, x, region):
    """Each source's model, its columns, and the rows that it may learn from."""
    columns, rows = np.arange(x.shape[1]), np.ones(len(x), bool)
    if kind == "views":
        return [(BOOSTER, own, rows) for own in np.array_split(columns, 3)]
    if kind == "regions":
        return [(LINEAR, columns, region == own) for own in range(4)]
    forest, svm = RandomForestClassifier(60, random_state=0), CalibratedClassifierCV(SVC(), cv=2)
    models = [KNeighborsClassifier(15), LINEAR, forest, svm, GaussianNB(), BOOSTER]
    return [(model, columns, rows) for model in models]


def scores(members, x, y, train, test):
    found = np.zeros((len(test), len(members), y.max() + 1))
    for own, (model, columns, allowed) in zip(found.swapaxes(0, 1), members, strict=True):
        rows = train[allowed[train]]
        seen = np.unique(y[rows])
        if len(seen) < 2:
            own[:] = 1 / own.shape[1]
        else:
            fitted = clone(model).fit(x[rows][:, columns], y[rows])
            own[:, seen] = fitted.predict_proba(x[test][:, columns])
    return found


def bank(kind, x, y):
    region = KMeans(4, random_state=0).fit_predict(x)
    members = sources(kind, x, region)
    train, test = train_test_split(np.arange(len(y)), test_size=0.4, stratify=y, random_state=0)
    folds = [(train[a], train[b]) for a, b in StratifiedKFold(5).split(train, y[train])]
    held = np.concatenate([own for _, own in folds])
    arrays = {"oof": np.concatenate([scores(members, x, y, *fold) for fold in folds])}
    arrays |= {"test": scores(members, x, y, train, test), "y_oof": y[held], "y_test": y[test]}
    context = {"context_oof": region[held], "context_test": region[test]}
    return arrays | (context if kind == "regions" else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for path in options.tables:
        table = pl.read_csv(path, infer_schema_length=None)
        table = table.sample(min(len(table), MOST_ROWS), shuffle=True, seed=0)
        table = table.filter(pl.len().over("target") >= FEWEST_OF_A_CLASS)
        x = table.drop("target").select(pl.selectors.numeric()).fill_null(strategy="mean")
        y = np.unique(table["target"], return_inverse=True)[1]
        for kind in ("learners", "views", "regions"):
            (options.output / kind).mkdir(parents=True, exist_ok=True)
            name = f"{path.name.partition('.')[0]}.0.npz"
            np.savez(options.output / kind / name, **bank(kind, scale(x.to_numpy()), y))


if __name__ == "__main__":
    main()
