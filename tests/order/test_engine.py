import signal
import threading

import numpy as np
import pytest

from fusewise.order._bound import count_dominating
from fusewise.order._extremes import minimal_rows
from fusewise.order._flow import Network
from fusewise.order._nearest import PointIndex
from fusewise.order._ranks import column_ranks, row_numbers
from fusewise.runtime._threads import interruptible, on_threads
from tests.order import twins


@pytest.mark.parametrize("seed", range(8))
def test_blocks_are_cut_as_if_each_were_alone(seed):
    X, y, rng = twins.tied_sample(seed, 700, 3)
    weights, bounds = rng.integers(1, 9, 700), np.array([0, 1, 3, 20, 60, 700])
    network = Network(column_ranks(X), weights * (2 * y - 1), bounds)
    network.saturate()
    parts = map(slice, bounds[:-1], bounds[1:])
    flows, uppers = zip(
        *(twins.flow_and_upper_set(X[p], y[p], weights[p]) for p in parts), strict=True
    )
    assert network.flow.sum() == sum(flows)
    assert np.array_equal(network.reached(), np.concatenate(uppers))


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


def test_wedges_agree_with_a_scan():
    X = twins.tied_sample(0, 2500, 3)[0]
    assert np.array_equal(count_dominating(column_ranks(X)), twins.at_most(X, X).sum(axis=1) - 1)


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
