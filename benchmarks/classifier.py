"""FusionClassifier beside StackingClassifier: the same five learners and folds, one job."""

import argparse
import time

import numpy as np
from sklearn.ensemble import StackingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split

from fusewise import FusionClassifier
from fusewise.files._datasets import read_dataset
from fusewise.learners import make_pool


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="Spambase, with its labels in a column named target")
    data = read_dataset(parser.parse_args().table)
    X, y = data.X.to_numpy(), data.y
    pool, folds = make_pool("kuznetsov2017"), StratifiedKFold(5, shuffle=True, random_state=0)
    models = [StackingClassifier(pool, cv=folds), FusionClassifier(pool, cv=folds)]
    models[1].fit(X[::20], y[::20])  # compile
    results = []
    for seed in range(5):
        train, test = train_test_split(
            np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed
        )
        for model in models:
            start = time.perf_counter()
            model.fit(X[train], y[train])
            results.append(
                [time.perf_counter() - start, log_loss(y[test], model.predict_proba(X[test]))]
            )
    means = np.reshape(results, (5, 2, 2)).mean(axis=0)
    for model, (seconds, loss) in zip(models, means, strict=True):
        print(f"{type(model).__name__:20}{seconds:6.2f} s a fit  test log loss {loss:.4f}")
    print(f"Time ratio {means[1, 0] / means[0, 0]:.2f}")


if __name__ == "__main__":
    main()
