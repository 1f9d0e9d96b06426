"""Time the monotone engine beside its baselines, after compilation.

python benchmarks/monotone_speed.py [targets | shapes | scaling IMAGE | compile | against CHECKOUT]
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.special import expit

import fusewise
from fusewise import IsotonicRegressor, MonotoneClassifier


def workload(n_rows, n_columns, seed=0):
    """Noisy views of one hidden log odds, like the scores of models trained on one table."""
    rng = np.random.default_rng(seed)
    z = 2 * rng.standard_normal(n_rows)
    y = rng.random(n_rows) < expit(z)
    X = rng.standard_normal((n_rows, n_columns))
    X += z[:, None]
    return expit(X, out=X), y


def listed_pairs(X, y):
    """The published method: list the defect pairs, then match them, in SciPy's best row order."""
    order = np.argsort(X.sum(axis=1))
    positives, negatives = X[order[y[order]][::-1]], X[order[~y[order]]].T.copy()
    indices, counts = [], [[0]]
    for start in range(0, len(positives), 16):
        chunk = positives[start : start + 16]
        defect = chunk[:, :1] <= negatives[0]
        for column in range(1, X.shape[1]):
            defect &= chunk[:, column, None] <= negatives[column]
        rows = [np.flatnonzero(row).astype(np.int32) for row in defect]
        indices += rows
        counts.append([len(row) for row in rows])
    indices, bounds = np.concatenate(indices), np.cumsum(np.concatenate(counts), dtype=np.int32)
    shape = len(positives), negatives.shape[1]
    graph = csr_array((np.ones(len(indices), bool), indices, bounds), shape)
    return int((maximum_bipartite_matching(graph, perm_type="column") >= 0).sum())


def scanned_margin(points, upper, lower):
    def distance(rows, boundary):
        columns, least = boundary.T.copy(), np.empty(len(rows))
        for start in range(0, len(rows), 8):
            chunk = rows[start : start + 8]
            worst = columns[0] - chunk[:, :1]
            for column in range(1, len(columns)):
                np.maximum(worst, columns[column] - chunk[:, column, None], out=worst)
            least[start : start + 8] = worst.min(axis=1)
        return np.maximum(least, 0)

    return distance(-points, -lower) - distance(points, upper)


def timed(function, *arguments, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def exact(X, y):
    return MonotoneClassifier().fit(X, y).n_errors_


def isotonic(X, y):
    return IsotonicRegressor().fit(X, y)


def warm_up():
    for n_columns in (2, 3):
        X, y = workload(200, n_columns)
        MonotoneClassifier().fit(X, y).predict(X)
        isotonic(X, y).predict(X)


def measure(fit, n_rows, n_columns):
    """Seconds, result, and the peak megabytes of this process."""
    warm_up()
    seconds, result = timed(fit, *workload(n_rows, n_columns), repeats=3 if n_rows < 20_000 else 1)
    return seconds, result, peak_megabytes()


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def without_cache(function, *arguments):
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        try:
            return in_new_process(function, *arguments)
        finally:
            del os.environ["NUMBA_CACHE_DIR"]


def targets():
    # First, because a child's peak memory starts from its parent's.
    million, million_errors, peak = without_cache(measure, exact, 1_000_000, 8)
    warm_up()
    X, y = workload(50_000, 8)
    (baseline, expected), (ours, errors) = timed(listed_pairs, X, y), timed(exact, X, y, repeats=3)
    assert errors == expected
    print(f"Listed pairs and SciPy, 50,000 × 8: {baseline:.2f} s, {expected:,} errors")
    print(f"Exact fit, 50,000 × 8: {ours:.3f} s, {baseline / ours:.1f} times faster (target 30)")
    print(
        f"Exact fit, 1,000,000 × 8: {million:.2f} s, {million / baseline:.2f} of the baseline "
        f"(target 3); {peak:.0f} MB with compilation (target 700); {million_errors:,} errors"
    )
    X, y = workload(1_000_000, 2)
    sorting, _ = timed(lambda: [np.argsort(column) for column in X.T], repeats=5)
    ours, errors = timed(exact, X, y, repeats=5)
    print(
        f"Exact fit, 1,000,000 × 2: {ours:.3f} s, {ours / sorting:.1f} times the {sorting:.3f} s "
        f"of argsort (target 5); {errors:,} errors"
    )
    (X, y), (new, _) = workload(100_000, 8), workload(100_000, 8, seed=1)
    model = MonotoneClassifier(rescale=False).fit(X, y)
    scan, expected = timed(scanned_margin, new, *(X[side] for side in model.boundaries_[0]))
    ours, margins = timed(model.decision_function, new, repeats=3)
    assert np.array_equal(margins, expected)
    print(
        f"Prediction, 100,000 × 8: {ours:.3f} s, {scan / ours:.1f} times faster than the "
        f"{scan:.2f} s of a scan (target 20)"
    )
    ours, _ = timed(isotonic, *workload(100_000, 5))
    print(
        f"Isotonic fit, 100,000 × 5: {ours:.2f} s, {ours / baseline:.2f} of the baseline (target 1)"
    )


def fitted(model, n_rows, n_columns, repeats):
    """Where the package lies, seconds, the training rows' results, and peak megabytes."""
    warm_up()
    X, y = workload(n_rows, n_columns)
    seconds, fit = timed(getattr(fusewise, model)().fit, X, y, repeats=repeats)
    peak = peak_megabytes()
    return fusewise.__file__, seconds, fit.predict(X[:50_000]), peak


def against(checkout):
    """Time both fits beside those of another checkout, each in a process of its own."""
    source = Path(checkout, "src").resolve()
    for *job, target in (
        ("MonotoneClassifier", 50_000, 8, 15, "1.5"),
        ("IsotonicRegressor", 1_000_000, 5, 1, "2, in 600 MB"),
    ):
        sys.path.insert(0, str(source))  # a new process starts with this one's path
        used, before, expected, peak_before = in_new_process(fitted, *job)
        del sys.path[0]
        if not Path(used).is_relative_to(source):
            sys.exit(f"{checkout} is not a checkout of Fusewise.")
        _, seconds, results, peak = in_new_process(fitted, *job)
        assert np.array_equal(results, expected)
        print(
            f"{job[0]}, {job[1]:,} × {job[2]}: {seconds:.3f} s in {peak:.0f} MB, against "
            f"{before:.3f} s in {peak_before:.0f} MB; {before / seconds:.2f} times as fast "
            f"(target {target})",
            flush=True,
        )


def shapes(n_rows=50_000):
    warm_up()
    rng = np.random.default_rng(0)
    X, y = workload(n_rows, 8)
    coin, chain = rng.random(n_rows) < 0.5, np.repeat(X[:, :1], 8, axis=1)
    cases = {
        "standard workload": (X, y),
        "pure noise": (rng.random(X.shape), coin),
        "pure noise, 3 columns": (rng.random((n_rows, 3)), coin),
        "one chain": (chain, y),
        "one chain, random labels": (chain, coin),
        "one antichain": (rng.dirichlet(np.ones(8), n_rows), coin),
        "reversed labels": (X, X.sum(axis=1) < 4),
        "5 values a column": ((X * 4).round(), y),
        "50 columns": workload(n_rows, 50),
        "50 columns, pure noise": (rng.random((n_rows, 50)), coin),
    }
    print(f"{n_rows:,} rows, seconds       exact  predict  isotonic   (predicting 10,000 new rows)")
    for name, (X, y) in cases.items():
        fit, model = timed(MonotoneClassifier().fit, X, y)
        new = X[:10_000] + rng.normal(scale=0.05, size=(10_000, X.shape[1]))
        predict, regression = timed(model.predict, new)[0], timed(isotonic, X, y)[0]
        print(f"{name:<26}{fit:7.2f}{predict:9.2f}{regression:10.2f}", flush=True)


def scaling(image):
    from matplotlib.figure import Figure

    sizes = [1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000]
    lines = {
        "Listed pairs and SciPy, 8 columns": (listed_pairs, 8, [*sizes[:4], 70_000]),
        "Exact fit, 8 columns": (exact, 8, sizes),
        "Exact fit, 2 columns": (exact, 2, sizes),
        "Isotonic fit, 5 columns": (isotonic, 5, sizes),
    }
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, (fit, n_columns, rows) in lines.items():
        seconds, _, peaks = zip(
            *(in_new_process(measure, fit, n, n_columns) for n in rows), strict=True
        )
        print(name, rows, np.round(seconds, 3), np.round(peaks), flush=True)
        left.loglog(rows, seconds, "o-", label=name)
        right.semilogx(rows, peaks, "o-")
    left.set(xlabel="Rows", ylabel="Seconds")
    right.set(xlabel="Rows", ylabel="Peak memory of the process, MB", ylim=(0, None))
    figure.legend(frameon=False, loc="outside upper center", ncols=4)
    for axes in (left, right):
        axes.grid(alpha=0.3)
    figure.savefig(image, dpi=110)


def compilation():
    print(f"Compiling every kernel: {without_cache(timed, warm_up)[0]:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(job=targets)
    jobs = parser.add_subparsers()
    for name, job in {"targets": targets, "shapes": shapes, "compile": compilation}.items():
        jobs.add_parser(name).set_defaults(job=job)
    for job, argument in {scaling: "image", against: "checkout"}.items():
        command = jobs.add_parser(job.__name__)
        command.add_argument(argument)
        command.set_defaults(job=job)
    options = vars(parser.parse_args())
    options.pop("job")(**options)
