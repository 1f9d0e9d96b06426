import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier

from fusewise import EvidenceFusion, FusewiseWarning, FusionClassifier, InputError

X, Y = make_classification(240, 6, n_informative=4, n_classes=3, class_sep=2, random_state=0)
WORDS = np.array(["eggs", "ham", "spam"])[Y]


def plain():
    return [("linear", LogisticRegression()), ("bayes", GaussianNB())]


def fusion(members, **options):
    return FusionClassifier(members, **{"combiner": "evidence", "cv": 3, **options})


class Labeller(ClassifierMixin, BaseEstimator):
    """Has `predict` alone, and remembers what it was given."""

    def fit(self, X, y):
        self.given_, self.classes_ = X, np.unique(y)
        self.tree_ = DecisionTreeClassifier(random_state=0).fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)


@parametrize_with_checks(
    [fusion([("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(random_state=0))])]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_combiner_learns_from_out_of_fold_predictions():
    folds = KFold(4, shuffle=True, random_state=0)
    model = FusionClassifier(plain(), cv=folds).fit(X, WORDS)
    for source, (_, member) in enumerate(plain()):
        expected = cross_val_predict(member, X, WORDS, cv=folds, method="predict_proba")
        assert_allclose(model.oof_predictions_.scores[:, source], expected)
        assert_allclose(
            model.predict_members(X).scores[:, source], member.fit(X, WORDS).predict_proba(X)
        )
    assert model.score(X, WORDS) > 0.8


def test_sets_decisions_masses_and_reasons_come_from_the_combiner():
    model = fusion(plain()).fit(X[:150], WORDS[:150]).conformalize(X[150:], WORDS[150:])
    assert model.predict_set(X[150:], 0.9)[np.arange(90), Y[150:]].mean() >= 0.9
    assert 0 < model.decide(X, reject_cost=0.1).mask.sum() < len(X)
    assert_array_equal(model.explain(X)["prediction"], model.predict(X))
    assert model.predict_mass(X).belief.shape == (240, 3)
    assert not hasattr(fusion(plain(), combiner="mean"), "predict_mass")


@pytest.mark.parametrize("combiner", ["evidence", EvidenceFusion()])
def test_a_search_reaches_members_and_the_combiner_inside_a_pipeline(combiner):
    grid = {"linear__tol": [1e-3], "combiner__rule": ["yager"], "bayes": ["drop"]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), fusion(plain(), combiner=combiner)),
        {f"fusionclassifier__{name}": values for name, values in grid.items()},
        cv=2,
    )
    best = search.fit(X, Y).best_estimator_[-1]
    assert [member.tol for member in best.estimators_] == [1e-3]
    assert best.combiner_.rule == "yager"


@pytest.mark.parametrize("labels", [WORDS, Y + 1])
@pytest.mark.parametrize("others", [[], plain()])
def test_fitted_members_stay_as_they_are(labels, others):
    fitted = LogisticRegression().fit(X[:100], labels[:100])
    before = fitted.predict_proba(X[100:])
    model = fusion([("old", FrozenEstimator(fitted)), *others]).fit(X[100:], labels[100:])
    assert_allclose(model.oof_predictions_.scores[:, 0], before)
    assert model.score(X, labels) > 0.75


def test_members_see_the_users_own_labels():
    weighted = LogisticRegression(class_weight={"spam": 3})
    model = fusion([("linear", weighted)]).fit(X, WORDS)
    assert_allclose(model.estimators_[0].coef_, weighted.fit(X, WORDS).coef_)


def test_members_that_each_know_two_classes_make_a_model_of_three():
    members = [
        (f"no_{word}", FrozenEstimator(SVC().fit(X[word != WORDS], WORDS[word != WORDS])))
        for word in np.unique(WORDS)
    ]
    model = FusionClassifier(members).fit(X, WORDS)
    assert_array_equal(model.oof_predictions_.known, ~np.eye(3, dtype=bool))
    assert model.score(X, WORDS) > 0.9


def test_a_rare_class_may_be_missing_from_a_fold():
    labels = np.where(np.arange(240) == 0, "beans", WORDS)
    model = fusion([*plain(), ("xgboost", XGBClassifier(n_estimators=5))]).fit(X, labels)
    assert model.predict_proba(X).shape == (240, 4)
    assert model.score(X, labels) > 0.8


@pytest.mark.parametrize("labels", [WORDS, Y == 0])
@pytest.mark.parametrize(
    "member",
    [
        RidgeClassifier(),
        SVC(decision_function_shape="ovo"),
        Labeller(),
        LGBMClassifier(n_estimators=10, verbose=-1),
        XGBClassifier(n_estimators=10),
    ],
    ids=lambda member: type(member).__name__,
)
def test_any_kind_of_classifier_can_be_a_member(member, labels):
    assert fusion([("only", member)]).fit(X, labels).score(X, labels) > 0.75


def test_time_order_leaves_the_first_rows_to_the_members():
    model = fusion(plain(), cv=TimeSeriesSplit(3)).fit(X, Y)
    assert_array_equal(model.oof_predictions_.ids, np.arange(60, 240))


def test_groups_keep_copies_of_a_row_in_one_fold():
    rows, noise = np.arange(240) // 3, np.random.default_rng(0).integers(2, size=80)
    model = fusion([("knn", KNeighborsClassifier(1))]).fit(X[rows], noise[rows], groups=rows)
    assert (model.oof_predictions_.scores[:, 0].argmax(axis=1) == noise[rows]).mean() < 0.7


def test_weights_reach_pipelines_and_members_without_them_are_named():
    weight = 1.0 + 4 * (Y == 0)
    members = [
        ("piped", make_pipeline("passthrough", LogisticRegression())),
        ("knn", KNeighborsClassifier()),
    ]
    with pytest.warns(FusewiseWarning, match='"knn"'):
        model = fusion(members).fit(X, Y, weight)
    assert_allclose(model.estimators_[0][-1].coef_, LogisticRegression().fit(X, Y, weight).coef_)
    assert model.combiner_.class_prior_[0] > 0.7


@pytest.mark.parametrize(
    "table", [pd.DataFrame(X, index=-np.arange(240)), pl.DataFrame(X), sparse.csr_array(X)]
)
def test_tables_reach_the_members_untouched(table):
    model = fusion([("labeller", Labeller())]).fit(table, Y)
    assert model.estimators_[0].given_ is table
    assert_allclose(
        model.predict_proba(table), fusion([("labeller", Labeller())]).fit(X, Y).predict_proba(X)
    )


def test_lists_of_text_reach_the_members():
    texts = [f"some {word}" for word in WORDS]
    model = fusion([("words", make_pipeline(CountVectorizer(), MultinomialNB()))]).fit(texts, Y)
    assert_array_equal(model.predict(["more spam", "eggs"]), [2, 0])


def test_jobs_do_not_change_the_result():
    serial, parallel = (fusion(plain(), n_jobs=n).fit(X, Y).predict_proba(X) for n in (1, 2))
    assert_array_equal(serial, parallel)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fusion([("bayes", MultinomialNB())]), 'Member "bayes" failed on fold 1 of 3: .*Negative'),
        (fusion([GaussianNB()]), "list of named models"),
        (fusion([("a", GaussianNB()), ("a", SVC())]), "given twice"),
        (fusion([("cv", GaussianNB())]), "Rename it"),
        (fusion(plain(), combiner="best"), "Unknown method"),
        (fusion(plain(), cv="prefit"), "FrozenEstimator"),
        (
            fusion([("old", FrozenEstimator(GaussianNB().fit(X, WORDS)))]),
            "labels that y does not hold",
        ),
    ],
)
def test_faults_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, Y)
