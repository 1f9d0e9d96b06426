import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from fusewise.learners._isotonic import IsotonicRegressor
from fusewise.learners._monotone import MonotoneClassifier
from fusewise.runtime._errors import InputError
from tests.order import twins


@pytest.mark.parametrize("n_columns", [1, 2, 3, 5])
def test_fit_solves_the_quadratic_programme(n_columns):
    for seed in range(16):
        X, y, rng = twins.tied_sample(seed, 30, n_columns)
        y = y + rng.normal(size=30) * (seed % 2)
        weights = rng.lognormal(size=30) if seed % 4 < 2 else np.ones(30)
        fitted = IsotonicRegressor().fit(X, y, weights).predict(X)
        assert fitted == pytest.approx(twins.isotonic(X, y, weights), abs=1e-5)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("increasing", [True, False])
def test_one_dimension_agrees_with_scikit_learn(copies, increasing):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(0, 900, 2000), rng.random(2000)
    y = (1 if increasing else -1) * x / 300 + rng.normal(size=2000)
    X = np.repeat(x[:, None], copies, axis=1)
    expected = IsotonicRegression(increasing=increasing).fit_transform(x, y, sample_weight=weights)
    fitted = IsotonicRegressor(increasing=increasing).fit(X, y, weights).predict(X)
    assert fitted == pytest.approx(expected, abs=1e-12)


def test_thresholds_give_the_cheapest_classifiers():
    X, y, _ = twins.tied_sample(7, 3000, 4)
    fitted = IsotonicRegressor().fit(X, y).predict(X)
    for threshold in (0.1234, 0.4321, 0.8765):
        model = MonotoneClassifier(class_weight={0: threshold, 1: 1 - threshold}).fit(X, y)
        assert ((fitted > threshold) == model.predict(X)).all()


@pytest.mark.parametrize("n_columns", [1, 2, 4])
def test_new_rows_lie_midway_between_their_bounds_and_never_fall(n_columns):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 900, n_columns))
    model = IsotonicRegressor().fit(X, X.sum(axis=1) + rng.normal(size=900))
    fitted, bounds = model.predict(X), model.explain(new)
    lower = np.where(twins.at_most(X, new).T, fitted, fitted.min()).max(axis=1)
    upper = np.where(twins.at_most(new, X), fitted, fitted.max()).min(axis=1)
    assert np.array_equal(model.predict(new), (lower + upper) / 2)
    assert np.array_equal(np.append(fitted, fitted.min())[bounds.case_below], lower)
    assert np.array_equal(np.append(fitted, fitted.max())[bounds.case_above], upper)
    for points in (X, new):
        assert (model.predict(twins.raised(points, rng)) >= model.predict(points)).all()


def test_row_order_and_magnitude_change_no_bit():
    X, y, rng = twins.tied_sample(2, 800, 3)
    y, weights, order = y + rng.normal(size=800), rng.random(800), rng.permutation(800)
    expected = IsotonicRegressor().fit(X, y, weights).predict(X)
    model = IsotonicRegressor().fit(X[order], y[order] * 2.0**1000, weights[order] * 2.0**900)
    assert np.array_equal(model.predict(X), expected * 2.0**1000)


def test_degenerate_samples():
    chain = np.repeat(np.arange(900.0)[:, None], 2, axis=1)
    steep = 2.0 ** chain[:, 0]
    assert np.array_equal(IsotonicRegressor().fit(chain, steep).predict(chain), steep)
    for X in (-chain, 0 * chain):
        assert IsotonicRegressor().fit(X, chain[:, 0]).levels_.tolist() == [449.5]
    assert IsotonicRegressor().fit(chain, np.full(900, 0.1)).levels_.tolist() == [0.1]


@pytest.mark.parametrize("y", [["a", "b"], [1, np.nan], np.array([1, None])])
def test_targets_must_be_numbers(y):
    with pytest.raises(InputError, match="y "):
        IsotonicRegressor().fit([[0], [1]], y)
