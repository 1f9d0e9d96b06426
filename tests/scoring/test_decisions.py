from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusewise import FusewiseWarning, InputError, PoolFusion
from fusewise.scoring._metrics import METRICS
from fusewise.scoring._sets import utility_sets
from fusewise.scoring._thresholds import tune_cut
from tests.samples import make_scores

ROWS = [[0.1], [0.45], [0.7], [0.9]]


@pytest.fixture
def as_given():
    return PoolFusion().fit(ROWS, ["bad", "bad", "good", "good"])


@pytest.mark.parametrize(
    "costs",
    [
        [[0, 5], [1, 0]],
        {("bad", "good"): 5},
        pd.DataFrame({"good": {"good": 0, "bad": 5}, "bad": {"good": 1, "bad": 0}}),
    ],
)
def test_costs_are_true_class_by_decided_class(as_given, costs):
    assert as_given.decide(ROWS, costs).tolist() == ["bad", "bad", "bad", "good"]


def test_rows_are_rejected_where_that_is_strictly_cheaper(as_given):
    assert as_given.decide(ROWS, reject_cost=0.3).tolist() == ["bad", None, "good", "good"]


@pytest.mark.parametrize("costs", [[1, 2], [[0, np.nan], [1, 0]], {("bad", "ugly"): 1}, {"bad": 1}])
def test_malformed_costs_are_refused(as_given, costs):
    with pytest.raises(InputError, match="2 × 2 matrix"):
        as_given.decide(ROWS, costs)


@given(st.integers(0, 10_000), st.integers(2, 5))
def test_utility_sets_are_the_best_of_all_sets(seed, n_classes):
    proba = np.random.default_rng(seed).dirichlet(np.full(n_classes, 2))
    sets = [
        list(each) for n in range(1, n_classes + 1) for each in combinations(range(n_classes), n)
    ]
    best = max(sets, key=lambda each: proba[each].sum() * (1.6 / len(each) - 0.6 / len(each) ** 2))
    assert np.flatnonzero(utility_sets(proba[None])).tolist() == best


def test_a_tie_in_utility_goes_to_the_smaller_set():
    assert utility_sets(np.array([[0.35, 0.65], [0.36, 0.64]])).sum(axis=1).tolist() == [1, 2]


@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_conformal_sets_reach_their_coverage_and_little_more(coverage):
    scores, y = make_scores(60_000, 2, 6)
    fitted, covered = PoolFusion(rule="product").fit(scores[:10]), []
    for rows in np.arange(60_000).reshape(-1, 200):
        sets = fitted.conformalize(scores[rows[:99]], y[rows[:99]]).predict_set(
            scores[rows[99:]], coverage
        )
        covered.append(sets[np.arange(101), y[rows[99:]]].mean())
    assert coverage - 0.006 < np.mean(covered) < coverage + 0.02


def test_coverage_needs_enough_rows_that_the_fit_did_not_see():
    scores, y = make_scores(60)
    fitted = PoolFusion(rule="greedy").fit(scores[:50], y[:50])
    with pytest.raises(InputError, match="rows that fit saw"):
        fitted.conformalize(scores[:50], y[:50])
    with pytest.warns(FusewiseWarning, match="at least 19 rows"):
        assert fitted.conformalize(scores[50:], y[50:]).predict_set(scores, 0.95).all()
    with pytest.raises(InputError, match="between 0 and 1"):
        fitted.predict_set(scores, 95)
    with pytest.raises(InputError, match="First call conformalize"):
        fitted.fit(scores, y).predict_set(scores, 0.9)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_tuned_cut_is_close_to_the_best_in_hindsight(metric, n_classes):
    rng = np.random.default_rng(0)
    proba = rng.dirichlet([4, 0.5, 0.3][:n_classes], 20_000)
    y = (proba.cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    cut = tune_cut(proba, y, np.ones(len(y)), METRICS[metric], 1)
    rivals = [proba * [1, boost, boost][:n_classes] for boost in np.geomspace(0.5, 30, 30)]
    best = max(METRICS[metric].score(y, each) for each in rivals)
    assert METRICS[metric].score(y, cut.decided(proba, 1)) > best - 0.005
