"""Fuse the six views of the Multiple Features digits as sensors, and let them drop out.

    python benchmarks/evidence_sensors.py mfeat.csv.gz docs/images/sensors-dropout.png

The table has a `target` column, and feature columns that start with the name of their view.
"""

import argparse
from itertools import combinations

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fusewise import EvidenceFusion

VIEWS = ("fou", "fac", "kar", "pix", "zer", "mor")
SIZES = range(len(VIEWS), 0, -1)


def view_scores(table, unseen=None):
    """Out-of-fold scores and labels, then those for testing. No model sees the class `unseen`."""
    y = table["target"].to_numpy()
    train, test = train_test_split(np.arange(len(y)), test_size=0.5, stratify=y, random_state=0)
    train = train[y[train] != unseen]
    oof, new = [], []
    for view in VIEWS:
        X = table.select(f"^{view}_.*$").to_numpy()
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        oof.append(cross_val_predict(model, X[train], y[train], method="predict_proba"))
        new.append(model.fit(X[train], y[train]).predict_proba(X[test]))
    return np.stack(oof, axis=1), y[train], np.stack(new, axis=1), y[test]


def measure(fusion, scores, y, size):
    """Accuracy, log loss and ignorance, then those of the mean, for each choice of sensors."""

    def quality(proba):
        truth = np.maximum(proba[np.arange(len(y)), y], 1e-6)
        return (proba.argmax(axis=1) == y).mean(), -np.log(truth).mean()

    for kept in combinations(range(len(VIEWS)), size):
        left = np.where(np.isin(range(len(VIEWS)), kept)[:, None], scores, np.nan)
        ignorance = fusion.predict_mass(left).ignorance.mean()
        yield *quality(fusion.predict_proba(left)), ignorance, *quality(np.nanmean(left, axis=1))


def plot(results):
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = [("Accuracy", 0, 3), ("Log loss", 1, 4), ("Mean ignorance (log scale)", 2, None)]
    for axes, (title, own, rival) in zip(figure.subplots(1, 3), panels, strict=True):
        low, mean, high = ([f(r[:, own]) for r in results] for f in (np.min, np.mean, np.max))
        axes.plot(SIZES, mean, "o-", color="#0072b2", label="EvidenceFusion")
        axes.fill_between(
            SIZES, low, high, color="#0072b2", alpha=0.15, lw=0, label="best to worst choice"
        )
        if rival is None:
            axes.set_yscale("log")
        else:
            means = [r[:, rival].mean() for r in results]
            axes.plot(SIZES, means, "s--", color="#d55e00", ms=4, label="mean of those left")
        axes.set(title=title, xlabel="Sensors left", xticks=SIZES)
        axes.invert_xaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False, loc="lower left")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("image")
    arguments = parser.parse_args()
    oof, y_train, scores, y_test = view_scores(
        pl.read_csv(arguments.table, infer_schema_length=None)
    )
    fusion = EvidenceFusion().fit(oof, y_train)
    results = [np.array(list(measure(fusion, scores, y_test, size))) for size in SIZES]
    print("sensors  accuracy  log loss  ignorance  mean: accuracy  log loss")
    for size, result in zip(SIZES, results, strict=True):
        print("{:7}{:10.3f}{:10.3f}{:11.1e}{:16.3f}{:10.3f}".format(size, *result.mean(axis=0)))
    plot(results).savefig(arguments.image, dpi=110)


if __name__ == "__main__":
    main()
