"""What the audit repairs and refuses among amounts and grades."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from fusewise import FusewiseWarning, InputError, OrdinalFusion, RegressionFusion, compare
from tests.samples import saved_and_loaded

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")


def prices(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.lognormal(7, 0.5, n_rows)
    return y[:, None] * rng.lognormal(0, [0.15, 0.2, 0.25], (n_rows, 3)), y


(X, Y), (NEW, TRUTH) = prices(500, 0), prices(500, 1)
GRADES = np.digitize(Y, [700, 1100, 1600])
ROW = np.arange(500)


def with_last(scores, values):
    return np.column_stack([scores[:, :-1], np.broadcast_to(values, len(scores))])


@pytest.mark.parametrize(("family", "y"), [(RegressionFusion, Y), (OrdinalFusion, GRADES)])
@pytest.mark.parametrize(
    ("values", "words"),
    [
        (0.0, "is 0 in 100%"),
        (np.where(ROW < 2, 5.0, 0.0), "is 0 in"),
        (1000 + ROW % 5 / 100, "hardly moves"),
        (np.where(ROW < 5, X[:, 2], np.nan), "absent from 99.0%"),
        (1e30 * np.cos(ROW), "diverged"),
        (1e200 * X[:, 2], "diverged"),
    ],
)
def test_a_useless_source_counts_for_nothing_and_is_named(family, y, values, words):
    with pytest.warns(FusewiseWarning, match=f'"source 3" .*{words}.*counts for nothing'):
        fusion = family().fit(with_last(X, values), y)
    assert fusion.weights_[2] == 0
    right = family().fit(X[:, :2], y).predict(NEW[:, :2])
    for each in (fusion, saved_and_loaded(fusion), pickle.loads(pickle.dumps(fusion))):
        assert_allclose(each.predict(NEW), right)


@pytest.mark.parametrize("wild", [1e30, -1e7])
def test_a_number_that_has_diverged_is_absent_in_training_and_in_new_rows(wild):
    def gapped(scores, value):
        return with_last(scores, np.where(ROW % 200 == 7, value, scores[:, 2]))

    right = RegressionFusion().fit(gapped(X, np.nan), Y).predict(gapped(NEW, np.nan))
    with pytest.warns(FusewiseWarning, match='"source 3" have diverged'):
        fusion = RegressionFusion().fit(gapped(X, wild), Y)
    with pytest.warns(FusewiseWarning, match='"source 3" have diverged'):
        assert_allclose(saved_and_loaded(fusion).predict(gapped(NEW, wild)), right)


def test_without_the_truth_the_other_sources_show_what_has_diverged_or_is_reversed():
    wild = with_last(X, np.where(ROW == 7, 1e30, X[:, 2]))
    with pytest.warns(FusewiseWarning, match="diverged"):
        assert RegressionFusion(rule="mean").fit(wild).predict(wild)[7] == pytest.approx(
            X[7, :2].mean()
        )
    with pytest.raises(InputError, match=r'"source 3" fall.*Without labels'):
        RegressionFusion(rule="mean").fit(with_last(X, -X[:, 2]))


def test_sources_that_all_say_nothing_are_refused():
    with pytest.raises(InputError, match="say nothing of the amounts"):
        RegressionFusion().fit(np.ones_like(X), Y)


def test_many_graders_of_a_few_rows_each_all_count():
    rng = np.random.default_rng(0)
    sparse = np.where(
        rng.random((500, 60)) < 0.04, Y[:, None] + rng.normal(0, 99, (500, 60)), np.nan
    )
    assert RegressionFusion(rule="mean").fit(sparse, Y).score(sparse, Y) > 0.8


def test_a_row_that_all_sources_put_far_out_is_followed():
    assert RegressionFusion().fit(X, Y).predict([[1e7] * 3]) == pytest.approx(1e7, rel=0.2)


@pytest.mark.parametrize("code", [-9999, -1, 3333, 99999])
def test_a_code_counts_as_absent(code):
    coded, absent = (with_last(X, np.where(ROW % 10, X[:, 2], each)) for each in (code, np.nan))
    with pytest.warns(FusewiseWarning, match=f"is {code} in 10.0%"):
        fusion = RegressionFusion().fit(coded, Y)
    assert_allclose(fusion.predict(coded), RegressionFusion().fit(absent, Y).predict(absent))


def test_zeros_that_come_true_are_no_code():
    has_any = ROW % 5 > 0
    fusion = RegressionFusion().fit((X + 9000) * has_any[:, None], (Y + 9000) * has_any)
    assert abs(fusion.predict([[0, 0, 0]])[0]) < 50


def test_one_reversed_source_is_turned_round_and_all_are_refused():
    with pytest.warns(FusewiseWarning, match='"source 3" falls.*turned round'):
        fusion = RegressionFusion(rule="mean").fit(with_last(X, -X[:, 2]), Y)
    assert_allclose(fusion.predict(with_last(NEW, -NEW[:, 2])), NEW.mean(axis=1), atol=30)
    with pytest.raises(InputError, match="Check their sign"):
        RegressionFusion().fit(-X, Y)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (Y, "are the true amount"),
        (Y - X[:, 0], "like a residual"),
        (0.7 * Y + 0.3 * X[:, 0] + 20 * np.cos(ROW), "in-sample"),
    ],
)
def test_a_source_made_from_the_truth_is_refused_unless_trusted(values, words):
    with pytest.raises(InputError, match=f'"source 3".*{words}'):
        RegressionFusion().fit(with_last(X, values), Y)
    assert RegressionFusion(trust="source 3").fit(with_last(X, values), Y).weights_[2] > 0.5


@pytest.mark.parametrize(("scores", "y"), [(np.log(X), Y), (X, np.log1p(Y)), (np.log10(X), Y)])
def test_logarithms_on_one_side_are_refused_unless_trusted(scores, y):
    with pytest.raises(InputError, match="logarithms"):
        RegressionFusion().fit(scores, y)
    assert RegressionFusion(trust=True).fit(scores, y).n_features_in_ == 3


@pytest.mark.parametrize("size", [1, 1500])
@pytest.mark.parametrize("bias", [0.4, 1, 2.5])
def test_claims_that_are_mostly_zero_are_fused(size, bias):
    rng = np.random.default_rng(0)
    rate = rng.lognormal(-3, 0.5, 4000)
    y = rng.poisson(rate) * (rng.exponential(size, 4000) if size > 1 else 1)
    scores = bias * size * rate[:, None] * rng.lognormal(0, 0.2, (4000, 3))
    with warnings.catch_warnings(action="ignore"):  # of counts, which may be meant as grades
        fusion = RegressionFusion().fit(scores, y)
    assert fusion.predict(scores).mean() == pytest.approx(y.mean(), 0.3)


def test_other_units_are_learned_but_not_averaged():
    cents = with_last(X, 100 * X[:, 2])
    with pytest.warns(FusewiseWarning, match='"source 3".*other units'):
        assert RegressionFusion().fit(cents, Y).score(cents, Y) > 0.9
    with pytest.raises(InputError, match=r'"source 3".*other units'):
        RegressionFusion(rule="mean").fit(cents, Y)


def test_probabilities_of_grades_in_another_order_are_repaired_or_refused():
    guess = GRADES[:, None, None] + np.random.default_rng(0).normal(0, 0.5, (500, 3, 1))
    sound = softmax(-2 * (guess - np.arange(4)) ** 2, axis=2)
    given = sound.copy()
    given[:, 2] = sound[:, 2, ::-1]
    with pytest.warns(FusewiseWarning, match="turned round"):
        fusion = OrdinalFusion().fit(given, GRADES)
    right = OrdinalFusion().fit(sound, GRADES).predict_proba(sound)
    assert_allclose(fusion.predict_proba(given), right, atol=1e-6)
    given[:, 2] = sound[:, 2, [1, 2, 3, 0]]
    with pytest.raises(InputError, match=r'"source 3".*another order'):
        OrdinalFusion().fit(given, GRADES)


def test_score_follows_the_index_of_y():
    fusion, frame = RegressionFusion().fit(X, Y), pd.DataFrame(NEW, ROW + 5)
    with pytest.warns(FusewiseWarning, match="by their index"):
        assert fusion.score(frame, pd.Series(TRUTH, ROW + 5)[::-1]) == fusion.score(NEW, TRUTH)


def test_training_rows_are_refused_for_intervals():
    fusion = RegressionFusion().fit(X, Y)
    with pytest.raises(InputError, match="rows that fit saw"):
        fusion.conformalize(X[::-2], Y[::-2])
    assert fusion.conformalize(NEW, TRUTH) is fusion


@pytest.mark.parametrize(("task", "y"), [("regression", Y), ("ordinal", GRADES)])
def test_near_copies_stay_in_one_fold(task, y):
    rows = np.repeat(ROW[:300], 4)
    near = X[rows] + np.random.default_rng(0).normal(0, 2, (1200, 3))
    found = compare(near, y[rows], task=task, methods="mean", details=False)
    assert any("nearly so" in note for note in found.notes)


def test_the_source_as_given_is_a_baseline_too():
    def pinball(y, predicted):
        return mean_pinball_loss(y, predicted, alpha=0.9)

    def central(scores):
        return scores.mean(axis=1) - 13

    rng = np.random.default_rng(0)
    middle = rng.normal(50, 10, 600)
    upper, y = middle[:, None] + rng.normal(13, 2, (600, 3)), middle + rng.normal(0, 10, 600)
    options = {"task": "regression", "metric": pinball, "details": False}
    assert compare(upper, y, methods=[central], **options).verdict == "single_is_better"


def test_no_bank_is_repaired_or_refused(shared):
    warnings.filterwarnings("ignore", "In .* the predictions miss the amount")
    for path in shared.glob("banks/targets/*.npz"):
        with np.load(path) as bank:
            family = OrdinalFusion if "essays" in path.name else RegressionFusion
            if bank["oof"].ndim == 2:
                assert family(rule="mean").fit(bank["oof"], bank["y_oof"]).sources_


@pytest.mark.parametrize("n_sources", [2, 3])
@pytest.mark.parametrize("change", [np.log, lambda x: x / 1000, lambda x: 100 * x])
def test_without_the_truth_a_mean_of_other_units_is_refused(change, n_sources):
    given = with_last(X[:, :n_sources], change(X[:, n_sources - 1]))
    with pytest.raises(InputError, match="on another scale"):
        RegressionFusion(rule="mean").fit(given)


def test_without_the_truth_a_constant_source_counts_for_nothing():
    given = with_last(X, 0.0)
    with pytest.warns(FusewiseWarning, match='"source 3" is 0 in 100%'):
        fusion = RegressionFusion(rule="mean").fit(given)
    assert_allclose(fusion.predict(given), X[:, :2].mean(axis=1))


def test_a_regressor_that_overfits_mildly_is_refused_in_sample():
    X, y = make_friedman1(800, noise=6, random_state=0)
    forest = RandomForestRegressor(20, min_samples_leaf=6, random_state=0)
    models = [forest, LinearRegression(), KNeighborsRegressor(20)]
    scores = np.column_stack([cross_val_predict(model, X, y, cv=3) for model in models])
    RegressionFusion().fit(scores, y)
    scores[:, 0] = forest.fit(X, y).predict(X)
    with pytest.raises(InputError, match=r'"source 1".*in-sample'):
        RegressionFusion().fit(scores, y)
