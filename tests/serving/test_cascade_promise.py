"""The certification of a cascade, against plain twins and in simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

from fusewise.serving.cascade._promise import (
    PRICES,
    certified,
    chance_of_at_most,
    rows_needed,
    trace,
)


@pytest.mark.parametrize("seed", range(5))
def test_the_curve_is_that_of_walking_each_row_at_each_price(seed):
    rng = np.random.default_rng(seed)
    guesses = rng.integers(3, size=(40, 4))
    prices = rng.choice([0, np.inf, 1e3, *PRICES[::20], *rng.random(5)], guesses.shape)
    prices[:, -1] = -np.inf
    curve = trace(guesses, prices, 3)
    for place, price in enumerate(PRICES):
        stages = [next(k for k, offer in enumerate(row) if offer < price) for row in prices]
        given, decided = guesses[np.arange(40), stages], guesses[:, -1]
        assert_array_equal(curve.stopped[place], np.bincount(stages, minlength=4))
        assert_array_equal(curve.given[place], np.bincount(given, minlength=3))
        assert_array_equal(curve.changed[place], np.bincount(decided, given != decided, 3))


def test_the_test_is_the_exact_binomial_one():
    changed = np.arange(201)
    assert_allclose(chance_of_at_most(changed, 200, 0.02), binom.cdf(changed, 200, 0.02))
    assert (rows_needed(0.02), rows_needed(0.1)) == (114, 22)


@pytest.mark.parametrize("share", [0.5, 0.05])
def test_at_most_a_tenth_of_promises_break(share):
    """A guess is wrong half the time, and rows stop in a known share, so the truth is known."""
    rng, broken, spent = np.random.default_rng(0), [], []
    highest = np.array([1.0, 0.1])  # the second class stops sooner
    for _ in range(400):
        decided = (rng.random(1500) < share).astype(int)
        guesses = np.column_stack([rng.integers(2, size=1500), decided])
        prices = np.column_stack([rng.random(1500) * highest[decided], np.full(1500, -np.inf)])
        lost = PRICES[certified(trace(guesses, prices, 2), 0.02, 0.1)] / highest / 2
        spent.append(max(lost @ [1 - share, share] / 0.02, lost.max() / 0.1))
        broken.append(spent[-1] > 1)
    assert np.mean(broken) <= 0.1
    assert np.mean(spent) > 0.4
