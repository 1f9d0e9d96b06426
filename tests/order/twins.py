"""Slow, plainly right versions of what `fusewise.order` computes."""

from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_bipartite_matching, maximum_flow


def at_most(low, high):
    """Whether row i of `low` is at most row j of `high` in every column."""
    return (low[:, None] <= high[None]).all(axis=2)


def tied_sample(seed, n_rows, n_columns):
    """Noisy monotone labels on features that are tied more or less heavily."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n_rows) * rng.choice([0, 1, 2])
    X = np.round(
        (signal[:, None] + rng.normal(size=(n_rows, n_columns))) * rng.choice([0.5, 2, 99])
    )
    y = (signal + rng.normal(size=n_rows) > rng.choice([0, 1])).astype(int)
    y[:2] = 0, 1
    return X, y, rng


def monotone_labellings(X, n_classes=2):
    labellings = np.array(list(product(range(n_classes), repeat=len(X))))
    low, high = np.nonzero(at_most(X, X))
    return labellings[(labellings[:, low] <= labellings[:, high]).all(axis=1)]


def matching_size(X, y):
    pairs = csr_array(at_most(X[y == 1], X[y == 0]))
    return int((maximum_bipartite_matching(pairs) >= 0).sum())


def flow_and_upper_set(X, y, weights):
    """A general solver's maximum flow, and the rows that the source still reaches."""
    n = len(y)
    capacity = np.zeros((n + 2, n + 2), np.int32)
    capacity[:n, :n] = 10**7 * (at_most(X, X) & (y[:, None] > y))
    capacity[n, :n], capacity[:n, n + 1] = weights * y, weights * (1 - y)
    result = maximum_flow(csr_array(capacity), n, n + 1)
    reached = breadth_first_order(csr_array(capacity > result.flow.toarray()), n)[0]
    return result.flow_value, np.isin(np.arange(n), reached)


def isotonic(X, y, weights):
    """The quadratic programme, given to a general solver."""
    low, high = np.nonzero(at_most(X, X) & ~np.eye(len(y), dtype=bool))
    rises = np.eye(len(y))[high] - np.eye(len(y))[low]
    return minimize(
        lambda fit: (weights @ (fit - y) ** 2 / 2, weights * (fit - y)),
        np.zeros(len(y)),
        jac=True,
        method="SLSQP",
        constraints={
            "type": "ineq",
            "fun": lambda fit: rises @ fit + 1e-10,
            "jac": lambda _: rises,
        },
        options={"ftol": 1e-14, "maxiter": 500},
    ).x


def margin(points, upper, lower):
    rise = (upper[None] - points[:, None]).clip(0).max(axis=2).min(axis=1)
    fall = (points[:, None] - lower[None]).clip(0).max(axis=2).min(axis=1)
    return fall - rise


def raised(points, rng):
    """The points with some cells raised, by one ulp or by much."""
    step = rng.choice([0, 1e-12, 1e-3, 0.3], size=(len(points), 1))
    higher = np.nextafter(points + step * rng.random(points.shape), np.inf)
    return np.where(rng.random(points.shape) < 0.5, higher, points)
