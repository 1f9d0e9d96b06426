"""Models in and one model out, for amounts, grades and several labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusewise import (
    FusewiseWarning,
    FusionClassifier,
    FusionRegressor,
    InputError,
    MultiLabelFusion,
    OrdinalFusion,
    RegressionFusion,
)

X, AMOUNTS = make_friedman1(900, 5, noise=1, random_state=0)
WORDS = ["low", "mid", "high", "top"]
GRADES = np.array(WORDS)[np.digitize(AMOUNTS, [10, 14, 19])]
MARKS = 1 * (X[:, :3] + np.random.default_rng(0).normal(0, 0.2, (900, 3)) > 0.6)
REGRESSORS = [("line", LinearRegression()), ("knn", KNeighborsRegressor())]
CLASSIFIERS = [("bayes", GaussianNB()), ("near", KNeighborsClassifier(15))]
ENSEMBLES = {
    "amounts": (FusionRegressor(REGRESSORS), AMOUNTS),
    "classes": (FusionClassifier(CLASSIFIERS, combiner="stacking"), GRADES),
    "grades": (FusionClassifier(CLASSIFIERS, combiner=OrdinalFusion(grades=WORDS)), GRADES),
    "labels": (FusionClassifier(CLASSIFIERS), MARKS),
}


@parametrize_with_checks(
    [FusionRegressor([REGRESSORS[0], ("tree", DecisionTreeRegressor(random_state=0))], cv=3)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_regressor_learns_out_of_fold_beats_its_members_and_covers():
    folds = KFold(4, shuffle=True, random_state=0)
    model = FusionRegressor(REGRESSORS, cv=folds).fit(X[:400], AMOUNTS[:400])
    expected = [cross_val_predict(m, X[:400], AMOUNTS[:400], cv=folds) for _, m in REGRESSORS]
    assert_allclose(model.oof_predictions_.scores[:, :, -1].T, expected)
    new, truth = X[400:], AMOUNTS[400:]
    assert model.score(new, truth) > max(each.score(new, truth) for each in model.estimators_)
    assert_allclose(model.transform(new).T, [each.predict(new) for each in model.estimators_])
    low, high = model.predict_interval(new, 0.8).T
    assert 0.75 < np.mean((low <= truth) & (truth <= high)) < 0.87
    low, high = model.conformalize(new, truth).predict_interval(new, 0.8).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.8, abs=0.005)
    with pytest.raises(InputError, match="trained on, so the intervals"):
        model.conformalize(X[:200], AMOUNTS[:200])


@pytest.mark.parametrize("members", [CLASSIFIERS, REGRESSORS, [CLASSIFIERS[0], REGRESSORS[1]]])
def test_grades_come_from_classifiers_regressors_or_both(members):
    model = FusionClassifier(members, combiner=OrdinalFusion(grades=WORDS))
    model.fit(X[:600], GRADES[:600])
    assert model.classes_.tolist() == sorted(WORDS)
    assert model.score(X[600:], GRADES[600:]) > 0.55
    assert get_scorer("roc_auc_ovr")(model, X[600:], GRADES[600:]) > 0.8
    assert model.transform(X[:2]).shape == (2, len(model.get_feature_names_out()))
    assert not hasattr(model, "set_cutoff")


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize(
    "member", [KNeighborsClassifier(15), LogisticRegression(), RidgeClassifier()], ids=repr
)
def test_several_labels_need_no_wrapper(member, n_labels):
    marks = pd.DataFrame(MARKS, columns=["x", "c", "a"]).iloc[:, :n_labels]
    model = FusionClassifier([("only", member), CLASSIFIERS[0]]).fit(X[:600], marks[:600])
    assert model.combiner_.labels_.tolist() == marks.columns.tolist()
    assert np.mean(model.predict(X[600:]) == marks[600:]) > 0.8
    assert get_scorer("roc_auc")(model, X[600:], marks[600:]) > 0.88
    assert model.transform(X[:2]).shape == (2, 2 * n_labels)


def test_a_label_may_be_missing_from_a_fold():
    marks = np.column_stack([MARKS, np.arange(900) == 0])
    model = FusionClassifier(CLASSIFIERS, combiner=MultiLabelFusion(metric="micro_f1"))
    assert_array_equal(model.fit(X, marks).oof_predictions_.scores[0, :, 3], 0)


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_check_finds_rows_on_which_the_model_fails(kind):
    model, y = ENSEMBLES[kind]
    model.fit(X[:500], y[:500])
    assert not model.check(X[500:], y[500:]).faulty
    assert set(model.check(np.full((400, 5), 0.5)).faulty) == set(model.named_estimators_)


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_a_pickle_names_no_private_module_and_holds_rows_only_if_asked(kind):
    model, y = ENSEMBLES[kind]
    content = pickle.dumps(model.set_params(keep_rows=False).fit(X, y))
    assert b"fusewise." not in content
    assert b"_bunch" not in content
    assert_array_equal(pickle.loads(content).predict(X), model.predict(X))
    assert not hasattr(pickle.loads(content), "oof_predictions_")
    content = pickle.dumps(model.set_params(keep_rows=True))
    assert b"fusewise." not in content
    assert_array_equal(pickle.loads(content).oof_predictions_.scores, model.oof_predictions_.scores)


def test_a_frozen_regressor_stays_as_it_is():
    fitted = LinearRegression().fit(X[:100], AMOUNTS[:100])
    model = FusionRegressor([("old", FrozenEstimator(fitted))], combiner="mean")
    assert_allclose(model.fit(X[100:], AMOUNTS[100:]).predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (FusionRegressor(CLASSIFIERS), AMOUNTS, "is a classifier"),
        (FusionRegressor(REGRESSORS), GRADES, "holds no amounts"),
        (FusionRegressor(REGRESSORS, combiner="evidence"), AMOUNTS, "method for amounts"),
        (FusionClassifier(REGRESSORS, combiner=RegressionFusion()), AMOUNTS, "FusionRegressor"),
        (FusionClassifier(CLASSIFIERS, combiner=MultiLabelFusion()), GRADES, "rows × labels"),
        (FusionClassifier(CLASSIFIERS, combiner=OrdinalFusion()), GRADES, "no order"),
    ],
)
def test_a_target_that_does_not_suit_is_named(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_score_follows_the_index_as_fit_does(kind):
    model, y = ENSEMBLES[kind]
    index = [f"row {n}" for n in range(300)]
    frame, truth = pd.DataFrame(X[:300], index), pd.DataFrame(y[:300], index).squeeze()
    with pytest.warns(FusewiseWarning, match="by their index"):
        found = model.fit(frame, truth).score(frame, truth[::-1])
    assert found == model.score(frame, truth)
    assert model.importance_.sum() == pytest.approx(1)


def test_a_member_that_is_not_kept_has_no_importance():
    model = FusionRegressor(REGRESSORS).set_params(combiner__max_sources=1).fit(X, AMOUNTS)
    assert model.importance_.tolist() == [0, 1]


@pytest.mark.parametrize("name", ["auto", "mean"])
def test_a_search_reaches_the_combiner_of_several_labels(name):
    model = FusionClassifier(CLASSIFIERS, combiner=name).set_params(combiner__metric="macro_f1")
    combiner = clone(model).fit(X[:200], MARKS[:200]).combiner_
    assert combiner.get_params() == MultiLabelFusion(rule=name, metric="macro_f1").get_params()


@pytest.mark.parametrize("form", ["ordered", "halves", "digits"])
def test_grades_count_alike_however_they_are_given(form):
    places = np.digitize(AMOUNTS[:300], [10, 14, 19])
    y = {
        "ordered": pd.Categorical(GRADES[:300], WORDS, ordered=True),
        "halves": places / 2,
        "digits": places.astype(str),
    }[form]
    model = FusionClassifier(CLASSIFIERS, combiner=OrdinalFusion(), cv=KFold(3))
    by_place = model.fit(X[:300], places).score(X[:300], places)
    assert model.fit(X[:300], y).score(X[:300], y) == by_place


def test_a_frozen_member_may_know_a_grade_that_the_rows_lack():
    frozen = FrozenEstimator(GaussianNB().fit(X[:400], GRADES[:400]))
    rows = 400 + np.flatnonzero(GRADES[400:] != "top")
    model = FusionClassifier([("old", frozen)], combiner=OrdinalFusion(grades=WORDS))
    with pytest.warns(FusewiseWarning, match='No row has the grade "top"'):
        assert model.fit(X[rows], GRADES[rows]).score(X[rows], GRADES[rows]) > 0.5


def test_intervals_stay_above_zero_where_a_member_does_not():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3000, 2))
    prices = np.exp(features @ [1, 0.6] + rng.normal(0, 0.3, 3000))
    model = FusionRegressor(REGRESSORS[:1]).fit(features[:1000], prices[:1000])
    low, high = model.predict_interval(features[1000:]).T
    assert model.predict(features).min() < 0 == low.min()
    assert (high > low).all()
    assert 0.87 < np.mean((low <= prices[1000:]) & (prices[1000:] <= high)) < 0.93


@pytest.mark.parametrize(
    ("model", "y", "remedy"),
    [
        (FusionClassifier(CLASSIFIERS), AMOUNTS, "use FusionRegressor"),
        (FusionClassifier(CLASSIFIERS), [["a"], ["a", "b"]] * 450, "MultiLabelBinarizer"),
        (FusionRegressor(REGRESSORS), MARKS, "a model for each target"),
        (FusionRegressor(REGRESSORS, combiner=GaussianNB()), AMOUNTS, "GaussianNB to amounts"),
    ],
)
def test_another_kind_of_target_is_refused_with_the_remedy(model, y, remedy):
    with pytest.raises(InputError, match=remedy):
        model.fit(X, y)


@pytest.mark.parametrize("call", ["set_prior", "set_cutoff", "predict_set"])
@pytest.mark.parametrize("model", [FusionRegressor(REGRESSORS), OrdinalFusion()], ids=repr)
def test_a_call_of_classes_is_refused_for_other_targets(model, call):
    assert not hasattr(model, call)
    with pytest.raises(InputError, match=f"{call} serves plain classes only"):
        getattr(model, call)(X)
