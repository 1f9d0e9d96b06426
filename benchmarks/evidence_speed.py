"""Time `combine_simple` beside NumPy and py-dempster-shafer, then EvidenceFusion.

    python benchmarks/evidence_speed.py

Needs the `bench` extra. Each time is the best of several runs, so compilation is left out.
"""

import timeit
from functools import partial

import numpy as np
import pyds
from scipy.special import softmax

from fusewise import EvidenceFusion
from fusewise.belief import combine_simple

ROWS, PEER_ROWS = 4_000_000, 5_000


def seconds(function, *arguments, repeat=3):
    return min(timeit.repeat(partial(function, *arguments), number=1, repeat=repeat))


def correlated_sources(n_rows, n_sources, n_classes):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    logits = random.normal(size=(n_rows, n_sources, n_classes))
    logits *= np.linspace(0.3, 1, n_sources)[:, None]
    logits += (1.5 * np.eye(n_classes)[y] + random.normal(size=(n_rows, n_classes)))[:, None]
    return softmax(logits, axis=2), y


def with_numpy(proba, reliability):
    ignorance = np.prod(1 - reliability)
    belief = np.prod(proba * reliability[:, None] + (1 - reliability[:, None]), axis=1) - ignorance
    masses = np.column_stack([belief, np.full(len(proba), ignorance)])
    return masses / masses.sum(axis=1, keepdims=True)


def with_pyds(proba, reliability):
    rows = []
    for row in proba.tolist():
        first, *others = (
            pyds.MassFunction({"a": r * p, "b": r * q, "ab": 1 - r})
            for (p, q), r in zip(row, reliability.tolist(), strict=True)
        )
        fused = first.combine_conjunctive(others)
        rows.append([fused["a"], fused["b"], fused["ab"]])
    return np.array(rows)


def time_combination(proba):
    reliability, few = np.linspace(0.6, 0.95, proba.shape[1]), proba[:PEER_ROWS]
    for peer in (with_numpy, with_pyds):
        np.testing.assert_allclose(combine_simple(few, reliability), peer(few, reliability))
    times = {
        "sum()": seconds(proba.sum, repeat=15),
        "combine_simple": seconds(combine_simple, proba, reliability, repeat=15),
        "NumPy": seconds(with_numpy, proba, reliability),
        f"py-dempster-shafer, scaled from {PEER_ROWS:,} rows": (
            seconds(with_pyds, few, reliability) * ROWS / PEER_ROWS
        ),
    }
    print(f"Dempster's rule on {ROWS:,} rows × 5 sources × 2 classes")
    for name, time in times.items():
        print(f"  {name:<46}{time:8.3f} s {time / times['sum()']:8.1f} × sum()")


def time_estimator(proba, y):
    print("EvidenceFusion()")
    for shape in [(3000, 6, 2), (100_000, 10, 2), (3000, 6, 100)]:
        time = seconds(EvidenceFusion().fit, *correlated_sources(*shape))
        print(f"  {'fit, {:,} × {} × {}'.format(*shape):<46}{time:8.3f} s")
    predict = EvidenceFusion().fit(proba[:3000], y[:3000]).predict_proba
    print(f"  {f'predict_proba, {ROWS:,} × 5 × 2':<46}{seconds(predict, proba):8.3f} s")
    proba[np.random.default_rng(0).random(proba.shape[:2]) < 0.3] = np.nan
    print(f"  {'the same with 30% of the cells absent':<46}{seconds(predict, proba):8.3f} s")


if __name__ == "__main__":
    scores, labels = correlated_sources(ROWS, 5, 2)
    time_combination(scores)
    time_estimator(scores, labels)
