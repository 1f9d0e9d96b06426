"""The time of AutoFusion().fit beside AutoGluon's EnsembleSelection, and its growth with rows."""

import timeit

import numpy as np
from _peers import ensemble_selection
from scipy.special import expit

from fusewise import AutoFusion


def workload(n_rows, n_sources=10):
    rng = np.random.default_rng(0)
    z = 2 * rng.standard_normal(n_rows)
    y = (rng.random(n_rows) < expit(z)).astype(int)
    return expit(z[:, None] + rng.standard_normal((n_rows, n_sources))), y


def seconds(function, *arguments):
    return min(timeit.repeat(lambda: function(*arguments), number=1, repeat=3))


def main():
    for n_rows in (10_000, 100_000, 1_000_000):
        X, y = workload(n_rows)
        ours = seconds(AutoFusion().fit, X, y)
        peer = seconds(ensemble_selection, np.stack([1 - X, X], axis=2), y)
        times = f"auto {ours:6.2f} s  AutoGluon {peer:6.2f} s"
        print(f"{n_rows:>9,} × 10  {times}  ratio {ours / peer:.1f}")


if __name__ == "__main__":
    main()
