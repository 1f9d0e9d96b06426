from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from fusewise import FusewiseWarning, InputError, PoolFusion, VoteFusion
from tests.samples import log_loss, make_scores


def with_accuracies(accuracies, n_classes):
    y = np.arange(100) % n_classes
    right = np.arange(100)[:, None] < np.round(100 * np.array(accuracies))
    return np.eye(n_classes)[np.where(right, y[:, None], (y[:, None] + 1) % n_classes)], y


@pytest.mark.parametrize(
    ("weighting", "n_classes", "weights"),
    [
        ("plurality", 2, [0.25] * 4),
        ("accuracy", 2, [0.315789, 0.280702, 0.245614, 0.157895]),
        ("rescaled", 2, [0.444444, 0.333333, 0.222222, 0]),
        ("rescaled", 3, [0.373626, 0.307692, 0.241758, 0.076923]),
        ("best-worst", 2, [0.428571, 0.333333, 0.238095, 0]),
        ("quadratic-best-worst", 2, [0.522581, 0.316129, 0.161290, 0]),
        ("weighted-majority", 2, np.array([2.197225, 1.386294, 0.847298, 0]) / 4.430817),
        ("weighted-majority", 3, [0.412749, 0.296947, 0.219978, 0.070326]),
    ],
)
def test_weights_of_a_worked_example(weighting, n_classes, weights):
    fitted = VoteFusion(weighting=weighting).fit(*with_accuracies([0.9, 0.8, 0.7, 0.45], n_classes))
    assert_allclose(fitted.weights_, weights, atol=1e-6)


def test_weighted_majority_with_the_prior_is_the_posterior_of_independent_sources():
    accuracies = np.array([0.9, 0.6, 0.45])
    fitted = VoteFusion(weighting="weighted-majority", use_prior=True)
    fitted.fit(*with_accuracies(accuracies, 3))
    votes = np.array(list(product(range(3), repeat=3)))
    is_right = votes[:, :, None] == np.arange(3)
    joint = np.where(is_right, accuracies[:, None], (1 - accuracies[:, None]) / 2).prod(axis=1)
    joint *= [0.34, 0.33, 0.33]
    assert_allclose(fitted.predict_proba(np.eye(3)[votes]), joint / joint.sum(axis=1)[:, None])


def test_hard_and_soft_votes_can_disagree():
    row = [[0.6, 0.6, 0.0]]
    assert_allclose(VoteFusion().fit(row).predict_proba(row), [[1 / 3, 2 / 3]])
    assert_allclose(VoteFusion(soft=True).fit(row).predict_proba(row), [[0.6, 0.4]])


def test_a_tie_up_to_rounding_goes_to_the_first_class():
    fitted = VoteFusion(weighting="accuracy", trust=True).fit(*with_accuracies([0.3, 0.1, 0.2], 2))
    assert fitted.predict([[0.0, 1.0, 1.0]]) == [0]


def test_sources_at_chance_fall_back_to_plurality_with_a_warning():
    with pytest.warns(FusewiseWarning, match="better than chance"):
        fitted = VoteFusion(weighting="rescaled").fit(*with_accuracies([0.5, 0.3], 2))
    assert_allclose(fitted.weights_, 0.5)


@pytest.mark.parametrize("rule", ["mean", "max", "min", "median", "product"])
def test_fixed_pools_pass_over_absent_sources(rule):
    scores = make_scores(50, 4, 3)[0]
    scores[::3, 1] = np.nan
    pooled = getattr(np, f"nan{rule.removesuffix('uct')}")(scores, axis=1)
    expected = pooled / pooled.sum(axis=1, keepdims=True)
    assert_allclose(PoolFusion(rule=rule).fit(scores).predict_proba(scores), expected)


def test_rank_is_the_mean_rank_on_any_scale():
    logits = np.random.default_rng(0).normal(size=(40, 3)).round(1) * [1, 100, 0.01]
    proba = PoolFusion(rule="rank").fit(logits).predict_proba(logits)
    assert_allclose(proba[:, 1], (rankdata(logits, axis=0).mean(axis=1) - 0.5) / 40)


def test_best_single_falls_back_on_the_next_best():
    scores, y = make_scores(400, 3)
    fitted = PoolFusion(rule="best-single").fit(scores[:, ::-1], y)
    assert_array_equal(fitted.weights_, [0, 0, 1])
    assert_allclose(fitted.predict_proba([[0.1, 0.2, 0.3], [0.1, 0.2, np.nan]])[:, 1], [0.3, 0.2])


def test_greedy_agrees_with_plain_ensemble_selection():
    scores, y = make_scores(200, 5, 3)
    drawn, rounds = [], []
    for _ in range(25):
        losses = [log_loss(y, scores[:, [*drawn, k]].mean(axis=1)) for k in range(5)]
        drawn.append(int(np.argmin(losses)))
        rounds.append(min(losses))
    kept = drawn[: np.argmin(np.round(rounds, 12)) + 1]
    fitted = PoolFusion(rule="greedy").fit(scores, y)
    assert_allclose(fitted.weights_, np.bincount(kept, minlength=5) / len(kept))


@pytest.mark.parametrize(
    ("combiner", "message"),
    [
        (VoteFusion(weighting="loud"), "Unknown weighting 'loud'.*plurality"),
        (VoteFusion(use_prior=True), "needs weighting"),
        (PoolFusion(rule="mode"), "Unknown rule"),
        (PoolFusion(n_rounds=0), "at least 1"),
        (PoolFusion(rule="greedy"), "learns from labels"),
    ],
)
def test_bad_options_are_refused(combiner, message):
    with pytest.raises(InputError, match=message):
        combiner.fit(make_scores()[0])


@pytest.mark.parametrize("family", [PoolFusion, VoteFusion])
def test_score_takes_x_by_name_and_refuses_another_order(family):
    scores, y = pd.DataFrame({"a": [0.2, 0.9, 0.8], "b": [0.1, 0.7, 0.6]}), pd.Series([0, 1, 1])
    fitted = family().fit(scores, y)
    assert fitted.score(X=scores, y=y) == 1
    with pytest.raises(InputError, match="by position"):
        fitted.score(scores, y[::-1])


def test_greedy_finds_the_few_good_sources_from_a_shortlist(monkeypatch):
    monkeypatch.setattr("fusewise.methods.pools._fit._CELLS_OF_A_ROUND", 0)
    rng = np.random.default_rng(0)
    scores = rng.random((3000, 40))
    y = scores[:, [7, 21, 33]].sum(axis=1) + 0.1 * rng.normal(size=3000) > 1.5
    weights = PoolFusion(rule="greedy", metric="roc_auc").fit(scores, y).weights_
    assert weights[[7, 21, 33]] == pytest.approx(1 / 3, abs=0.05)
