"""FusionRegressor beside StackingRegressor: the same four learners, five folds each, one job."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from _target_banks import tables
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, StackingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from fusewise import FusewiseWarning, FusionRegressor

MEMBERS = [
    ("ridge", RidgeCV()),
    ("knn", KNeighborsRegressor(10)),
    ("forest", ExtraTreesRegressor(30, max_features=0.4, random_state=0)),
    ("boosting", HistGradientBoostingRegressor(max_iter=40, max_leaf_nodes=15, random_state=0)),
]


def measured(X, y, seed):
    """CPU seconds and test RMSE of the two, and the share that our 90% intervals cover."""
    X, new, y, truth = train_test_split(X, y, test_size=0.3, random_state=seed)
    figures = []
    for model in (StackingRegressor(MEMBERS), FusionRegressor(MEMBERS)):
        start = time.process_time()
        model.fit(X, y)
        figures += [time.process_time() - start, root_mean_squared_error(truth, model.predict(new))]
    low, high = model.predict_interval(new).T
    return [*figures, np.mean((low <= truth) & (truth <= high))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of tables, as for targets.py")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", FusewiseWarning)
    threadpool_limits(1)
    sets = {n: (scale(X), y) for n, task, X, y in tables(options.data) if task == "regression"}
    measured(*sets["diabetes"], 0)  # load and compile
    print(f"{'':16}{'RMSE ratio':>11}{'time ratio':>11}{'covered':>9}")
    results = []
    for name, (X, y) in sets.items():
        figures = np.mean([measured(X, y, seed) for seed in range(options.splits)], axis=0)
        their_time, their_error, our_time, our_error, covered = figures
        results.append([our_error / their_error, our_time / their_time, covered])
        print("{:16}{:11.4f}{:11.2f}{:9.1%}".format(name, *results[-1]))
    print("{:16}{:11.4f}{:11.2f}{:9.1%}".format("geometric mean", *np.exp(np.log(results).mean(0))))


if __name__ == "__main__":
    main()
