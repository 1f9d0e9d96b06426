import signal
import threading

import numpy as np
import pytest

from fusewise.order._bound import count_defect_pairs, count_dominating
from fusewise.order._cut import Network, minimum_cut
from fusewise.order._extremes import minimal_rows
from fusewise.order._isotonic import isotonic_values
from fusewise.order._nearest import PointIndex
from fusewise.order._ranks import column_ranks, dense_ranks, row_numbers
from fusewise.runtime._threads import interruptible, on_threads
from tests.order import twins


@pytest.mark.parametrize("seed", range(8))
def test_blocks_are_cut_as_if_each_were_alone(seed):
    X, y, rng = twins.tied_sample(seed, 700, 3)
    weights, bounds = rng.integers(1, 9, 700), np.array([0, 1, 3, 20, 60, 700])
    network = Network(column_ranks(X), weights * (2 * y - 1), bounds)
    upper = network.cut()
    parts = map(slice, bounds[:-1], bounds[1:])
    flows, uppers = zip(
        *(twins.flow_and_upper_set(X[p], y[p], weights[p]) for p in parts), strict=True
    )
    assert network.flow(weights)[1].sum() == sum(flows)
    assert np.array_equal(upper, np.concatenate(uppers))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("weighing", ["near the limit", "of every size", "often zero"])
def test_a_flow_proves_the_cut_under_weights_whose_sums_overflow(seed, weighing):
    X, y, rng = twins.tied_sample(seed, 500, 3)
    weights = {
        "near the limit": 2**62 - rng.integers(1, 2**60, 500),
        "of every size": (2**62 - 1) >> rng.integers(0, 62, 500),
        "often zero": (2**62 - 1) * (rng.random(500) < 0.5 + y),
    }[weighing]
    upper, pairs, flow = minimum_cut(column_ranks(X), weights * (2 * y - 1))
    at_most, unused = twins.at_most(X, X), weights.astype(object)
    assert (flow > 0).all()
    assert at_most[*pairs.T].all()
    assert (y[pairs] == [1, 0]).all()
    np.subtract.at(unused, pairs, flow.astype(object)[:, None])
    assert (unused >= 0).all()
    assert sum(flow.tolist()) == sum(weights[upper != y].tolist())
    reached = (y == 1) & (unused > 0)
    for _ in range(500):
        before, reached = reached, at_most[reached].any(axis=0)
        reached[pairs[reached[pairs[:, 1]], 0]] = True
        if np.array_equal(before, reached):
            break
    assert np.array_equal(upper, reached)


def test_batches_and_threads_leave_isotonic_values_as_they_are(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    problem = column_ranks(X), X.sum(axis=1) + rng.normal(size=1500), rng.random(1500)
    whole = isotonic_values(*problem, np.array([0, 1500]))
    monkeypatch.setattr("fusewise.order._isotonic._BATCH_ROWS", 40)
    monkeypatch.setattr("fusewise.runtime._threads._BRIEF_CELLS", 0)
    assert np.array_equal(isotonic_values(*problem, np.array([0, 1500])), whole)


@pytest.mark.parametrize("n_columns", [1, 2, 3, 6])
def test_minimal_rows_and_row_numbers(n_columns):
    for seed in range(6):
        X = twins.tied_sample(seed, 600, n_columns)[0]
        distinct, numbers = np.unique(X, axis=0, return_inverse=True)
        numbers = numbers.ravel()  # NumPy 2.0.0 gives a column
        minimal = np.flatnonzero(twins.at_most(distinct, distinct).sum(axis=0) == 1)
        assert np.array_equal(row_numbers(column_ranks(X)), numbers)
        assert np.array_equal(
            np.sort(numbers[minimal_rows(column_ranks(X), np.arange(600))]), minimal
        )


@pytest.mark.parametrize("n_points", [1, 16, 17, 256, 257, 4200])
def test_index_agrees_with_a_scan(n_points):
    rng = np.random.default_rng(0)
    points, new = rng.normal(size=(n_points, 4)).round(1), rng.normal(size=(99, 4)).round(1) - 1
    values, rates = rng.random(n_points), rng.lognormal(size=4)
    rises = ((points - new[:, None]) * rates).clip(0).max(axis=2)
    least, rows = PointIndex(points).least_rise(new, rates)
    assert np.array_equal(least, rises.min(axis=1))
    assert np.array_equal(least, rises[np.arange(99), rows])
    least, rows = PointIndex(points, values).least_value_below(new)
    assert np.array_equal(least, np.where(rises == 0, values, np.inf).min(axis=1))
    assert np.array_equal(least, np.append(values, np.inf)[rows])


def test_counts_of_dominating_rows_agree_with_a_scan():
    X, y, _ = twins.tied_sample(0, 2500, 3)
    ranks, at_most = column_ranks(X), twins.at_most(X, X)
    assert np.array_equal(count_dominating(ranks, ranks), at_most.sum(axis=1))
    assert count_defect_pairs(ranks, y == 1) == at_most[y == 1][:, y == 0].sum() > 0
    assert count_defect_pairs(ranks, y > 1) == count_defect_pairs(ranks, y >= 0) == 0


def test_ranks_agree_with_a_sort_for_every_kind_of_float():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(-(2**63), 2**63, 3000).view(np.float64)
    neighbours = 1 + rng.integers(-99, 99, 500) * 2.0**-52
    odd = [0.0, -0.0, 5e-324, -5e-324, np.inf, -np.inf]
    values = np.concatenate([any_bits[~np.isnan(any_bits)], neighbours, -neighbours, odd])
    distinct, ranks = np.unique(values, return_inverse=True)
    assert all(map(np.array_equal, dense_ranks(values), (ranks, distinct)))


@pytest.mark.parametrize("nested", [False, True])
def test_an_interrupt_reaches_the_caller_and_stops_the_kernel(nested):
    stopped = threading.Event()

    def endless(stop):
        signal.raise_signal(signal.SIGINT)
        for _ in range(3000):
            if stop[0]:
                stopped.set()
            stopped.wait(0.01)

    with pytest.raises(KeyboardInterrupt):
        on_threads(10**9 * nested, lambda kernel: interruptible(10**9, kernel), [endless])
    assert stopped.wait(30)
