"""The time of AutoFusion().fit beside AutoGluon's EnsembleSelection, on banks and as rows grow."""

import timeit

import _banks
import numpy as np
from _peers import ensemble_selection
from auto_blend import near_identical, workload
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from fusewise import AutoFusion, Predictions


def seconds(function, *arguments):
    return min(timeit.repeat(lambda: function(*arguments), number=1, repeat=2))


def race(name, scores, y):
    given = Predictions(scores, classes=range(scores.shape[2]))
    times = seconds(AutoFusion().fit, given, y), seconds(ensemble_selection, scores, y)
    return show(name, *times)


def show(name, ours, peer):
    print(f"{name:16}auto {ours:6.2f} s  AutoGluon {peer:6.2f} s  ratio {ours / peer:.1f}")
    return ours, peer


def beside_logistic(n_rows):
    """Whether the gain keeps growing with the rows of 100 near-identical models."""
    (scores, y), (new, truth) = near_identical(n_rows, 100), near_identical(100_000, 100, seed=1)
    peer = LogisticRegression(solver="newton-cholesky").fit(logit(scores[:, :, 1]), y)
    found = AutoFusion().fit(scores, y).predict_proba(new), peer.predict_proba(logit(new[:, :, 1]))
    ours, theirs = (roc_auc_score(truth, proba[:, 1]) for proba in found)
    print(f"{n_rows:,} × 100: ROC AUC of auto {ours:.5f}, of logistic regression {theirs:.5f}")


def main():
    banks = _banks.load(_banks.parser(__doc__).parse_args().banks)
    times = [race(name, bank["oof"], bank["y_oof"]) for name, (bank, *_) in banks.items()]
    show("all banks", *np.sum(times, axis=0))
    for n_rows in (10_000, 100_000, 1_000_000):
        race(f"{n_rows:,} × 10", *workload(n_rows, 10, 2))
    for n_rows in (25_000, 300_000):
        beside_logistic(n_rows)


if __name__ == "__main__":
    main()
