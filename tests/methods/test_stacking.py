import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, lsq_linear
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fusewise import StackedFusion
from fusewise.core._newton import Penalty, bounded_step
from fusewise.core._softmax import Regression, regression
from fusewise.methods.stacking._fit import StackSearch, _problem
from tests.samples import log_loss, make_scores, sample_of


def test_derivatives_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    places = np.array([[0, 1], [0, 2], [0, 3]])
    problem = Regression(
        rng.normal(size=(3, 30, 2)), places, rng.integers(3, size=30), rng.random(30)
    )
    at = rng.normal(size=4)
    proba = problem.proba(at)
    gradient, hessian = problem.gradient(proba), problem.hessian(proba)
    assert_allclose(
        gradient, approx_fprime(at, lambda w: problem.loss(w, Penalty(np.zeros(4)))[0]), atol=1e-5
    )
    assert_allclose(
        hessian, approx_fprime(at, lambda w: problem.gradient(problem.proba(w))), atol=1e-5
    )


def test_the_two_class_form_agrees_with_the_general_one():
    rng = np.random.default_rng(0)
    places = np.array([[0, 1, 2], [0, 3, 4]])
    design, at = rng.normal(size=(2, 3, 20_000)), rng.normal(size=5)
    given = places, rng.integers(2, size=20_000), rng.random(20_000)
    fast = regression(lambda rows: design[:, :, rows], *given)
    general = Regression(design.swapaxes(1, 2), *given)
    proba = general.proba(at)
    assert_allclose(fast.proba(at), proba)
    assert_allclose(fast.gradient(proba), general.gradient(proba))
    assert_allclose(fast.hessian(proba), general.hessian(proba))


@pytest.mark.parametrize("seed", range(5))
def test_a_bounded_step_agrees_with_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    design, target = rng.normal(size=(30, 12)), rng.normal(size=30)
    least = rng.choice([-np.inf, -0.1, 0], 12)
    expected = lsq_linear(design, target, (least, np.inf), method="bvls").x
    assert_allclose(bounded_step(-target @ design, design.T @ design, least), expected, atol=1e-8)


def test_newton_finds_scikit_learns_ridge_solution():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 4)), rng.integers(3, size=80)
    problem = Regression(np.stack([X] * 3), np.arange(12).reshape(3, 4), y, np.ones(80))
    expected = LogisticRegression(fit_intercept=False, tol=1e-10).fit(X, y).coef_
    assert_allclose(
        problem.solve(np.zeros(12), Penalty(np.ones(12)))[0], expected.ravel(), atol=1e-3
    )


def test_the_baseline_is_the_source_that_is_best_once_recalibrated():
    rng = np.random.default_rng(0)
    z = 2 * rng.normal(size=3000)
    y = (rng.random(3000) < expit(z)).astype(int)
    scores = expit(np.column_stack([z + rng.normal(size=3000), z / 2 + 3]))
    fitted = StackedFusion(single=True).fit(scores, y)
    assert fitted.selected_.tolist() == [1]
    assert np.abs(fitted.predict_proba(scores)[:, 1] - expit(z)).mean() < 0.02


def test_useless_sources_cost_little():
    scores, y = make_scores(4400, 2)
    noisy = np.column_stack([scores[:, :, 1], np.random.default_rng(1).random((4400, 30))])
    clean, cluttered = (
        log_loss(y[400:], StackedFusion().fit(each[:400], y[:400]).predict_proba(each[400:]))
        for each in (scores, noisy)
    )
    assert cluttered < 1.08 * clean


def test_many_sources_or_classes_use_fewer_features():
    for shape in ((300, 200, 2), (600, 3, 100)):
        scores, y = make_scores(*shape)
        fitted = StackedFusion().fit(scores, y)
        assert log_loss(y, fitted.predict_proba(scores)) < log_loss(y, scores[:, 0])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_step_for_each_fold_comes_near_a_fit_to_its_rows(n_classes):
    scores, y = make_scores(400, 3, n_classes)
    search = StackSearch(sample_of(scores, y, np.ones(400), None))
    train, problem = np.arange(400) >= 80, search._problem
    exact = problem.proba(problem.take(train).solve(search._weights, search._penalty)[0])
    error = np.abs(search.by_fold(train[None])[0] - exact).mean()
    assert error < 0.1 * np.abs(problem.proba(search._weights) - exact).mean()


def test_a_fit_in_batches_agrees_with_one_to_all_rows():
    scores, y = make_scores(60_000, 2)
    sample = sample_of(scores, y, np.ones(len(y)), None)
    search = StackSearch(sample.thinned(500))
    problem = _problem(sample, search._terms)
    exact = problem.proba(problem.solve(search._weights, search._penalty)[0])
    assert 0 < np.abs(search.fit(sample).stack.predict(sample.scores) - exact.T).mean() < 5e-4


def test_rows_beyond_what_memory_holds_all_count(monkeypatch):
    scores, y = make_scores(12_000, 4)
    monkeypatch.setattr("fusewise.methods.stacking._fit._SEARCH_ROWS", 1000)
    whole = StackedFusion().fit(scores, y).predict_proba(scores)
    monkeypatch.setattr("fusewise.methods.stacking._fit._MOST_CELLS", 20_000)
    assert_allclose(StackedFusion().fit(scores, y).predict_proba(scores), whole, atol=1e-9)
