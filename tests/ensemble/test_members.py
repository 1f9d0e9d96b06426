"""What reaches members, and what they need: arguments of fit, frozen models, other libraries."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, early_stopping
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from fusewise import FusewiseWarning, FusionClassifier, InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, Y = make_classification(240, 6, n_informative=4, n_classes=3, class_sep=2, random_state=0)
WORDS = np.array(["eggs", "ham", "spam"])[Y]
ROWS = np.arange(240)
WEIGHT, GROUPS = 1.5 + (Y == 0), ROWS // 8
NUMBERED = np.column_stack([ROWS, X])


def fusion(*members, **options):
    named = [(f"m{place}", member) for place, member in enumerate(members)]
    return FusionClassifier(named, **{"combiner": "mean", "cv": 3, **options})


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.fixture(params=[False, True], ids=["plain", "routed"])
def either_way(request):
    with config_context(enable_metadata_routing=request.param):
        yield


class Witness(ClassifierMixin, BaseEstimator):
    """Keeps its arguments, and fails unless `rows` are those in the first column."""

    def fit(self, X, y, sample_weight=None, rows=None, note=None, X_val=None):
        assert X_val is None or len(X_val) == 240
        if rows is not None:
            assert_array_equal(rows, X[:, 0])
        self.weight_, self.rows_, self.note_ = sample_weight, rows, note
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))


class Served:
    """A model that can only answer, as one behind a service does."""

    def __init__(self, answer):
        self.predict_proba = answer


@pytest.mark.parametrize("rows", [ROWS, ROWS.tolist(), pd.Series(ROWS)], ids=type)
def test_named_arguments_reach_their_member_and_are_cut_with_the_rows(either_way, rows):
    model = fusion(Witness(), Witness(), "drop")
    model.fit(NUMBERED, Y, m0__rows=rows, m0__note=["whole"], m0__X_val=X, m2__note="unused")
    assert [member.note_ for member in model.estimators_] == [["whole"], None]
    assert_array_equal(model.estimators_[0].rows_, ROWS)


def test_a_members_own_weights_replace_the_shared_ones():
    model = fusion(Witness(), make_pipeline(Witness()))
    model.fit(X, Y, WEIGHT, m1__witness__sample_weight=ROWS)
    assert_array_equal(model.estimators_[0].weight_, WEIGHT)
    assert_array_equal(model.estimators_[1][-1].weight_, ROWS)


def test_weights_reach_the_members_of_a_member():
    model = fusion(VotingClassifier([("inner", Witness())], voting="soft")).fit(X, Y, WEIGHT)
    assert_array_equal(model.estimators_[0].estimators_[0].weight_, WEIGHT)


@pytest.mark.parametrize("name", ["eval_set", "trees__note", "combiner__note"])
def test_an_argument_for_nobody_is_refused(either_way, name):
    with pytest.raises(InputError, match=f'"{name}".*as in m0__'):
        fusion(Witness()).fit(X, Y, **{name: 1})


def test_the_router_decides_who_gets_what(routing):
    members = [
        Witness().set_fit_request(sample_weight=True, rows=True),
        Witness().set_fit_request(sample_weight=False, rows=False),
        make_pipeline(Witness().set_fit_request(sample_weight="other", rows=False)),
    ]
    given = {"sample_weight": WEIGHT, "rows": ROWS, "other": ROWS + 1}
    found = cross_validate(
        make_pipeline(fusion(*members)),
        NUMBERED,
        Y,
        params=given,
        cv=[(ROWS[:200], ROWS[200:])],
        scoring=lambda model, X, y: 0,
        return_estimator=True,
    )
    first, second, third = found["estimator"][0][-1].estimators_
    assert_array_equal(first.weight_, WEIGHT[:200])
    assert_array_equal(first.rows_, ROWS[:200])
    assert second.weight_ is second.rows_ is None
    assert_array_equal(third[-1].weight_, ROWS[:200] + 1)


def test_unrequested_weights_are_given_with_a_warning_and_anything_else_is_refused(routing):
    with pytest.warns(FusewiseWarning, match='"m0". Call set_fit_request'):
        model = fusion(Witness()).fit(X, Y, WEIGHT)
    assert_array_equal(model.estimators_[0].weight_, WEIGHT)
    with pytest.warns(FusewiseWarning, match="take no sample weights"):
        fusion(make_pipeline(StandardScaler(), KNeighborsClassifier())).fit(X, Y, WEIGHT)
    with pytest.raises(UnsetMetadataPassedError, match='Member "m0"'):
        fusion(Witness()).fit(X, Y, note=1)


def test_the_ensemble_can_decline_weights_and_keeps_that_when_cloned(routing):
    model = make_pipeline(
        StandardScaler().set_fit_request(sample_weight=True),
        fusion(Witness()).set_fit_request(sample_weight=False),
    )
    assert clone(model).fit(X, Y, sample_weight=WEIGHT)[-1].estimators_[0].weight_ is None


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups", "m0__note"])
def test_an_index_in_another_order_is_aligned(name):
    table = pd.DataFrame(X, index=ROWS + 1000)
    columns = {"y": Y, "sample_weight": WEIGHT, "groups": GROUPS, "m0__note": ROWS}
    given = {key: pd.Series(value, table.index) for key, value in columns.items()}
    model = fusion(Witness()).fit(table, **given)
    expected = model.predict_proba(table), model.estimators_[0].note_
    with pytest.warns(FusewiseWarning, match=f"rows of {name} are put in the order of X"):
        model.fit(table, **given | {name: given[name][::-1]})
    assert_array_equal(model.predict_proba(table), expected[0])
    assert_array_equal(model.estimators_[0].note_, expected[1])


def search(cv):
    return GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1.0]}, cv=cv)


def test_a_search_splits_by_the_groups_of_its_own_rows(either_way):
    model = fusion(search(GroupKFold(3)), search(2), search(KFold(2))).fit(X, Y, groups=GROUPS)
    alone = search(GroupKFold(3)).fit(X, Y, groups=GROUPS)
    key = "split0_test_score"
    assert_array_equal(model.estimators_[0].cv_results_[key], alone.cv_results_[key])
    assert isinstance(model.estimators_[0].cv, GroupKFold)


@pytest.mark.parametrize(
    "member",
    [
        make_pipeline(StandardScaler(), search(GroupKFold(2))),
        CalibratedClassifierCV(GaussianNB(), cv=GroupKFold(2)),
        make_pipeline(RFECV(LogisticRegression(), step=3, cv=GroupKFold(2)), GaussianNB()),
        fusion(search(GroupKFold(2)), cv=GroupKFold(2)),
    ],
    ids=["piped", "calibrated", "selector", "nested"],
)
def test_groups_reach_every_kind_of_inner_split(either_way, member):
    assert fusion(member, cv=2).fit(X, WORDS, groups=GROUPS).score(X, WORDS) > 0.7


@pytest.mark.filterwarnings("ignore:.*eval_set.*")
@pytest.mark.parametrize("labels", [WORDS, Y + 1, np.where(ROWS % 200 == 0, "beans", WORDS)])
def test_boosters_stop_early_on_rows_with_the_users_labels(labels):
    options = {"n_estimators": 300, "learning_rate": 0.5}
    model = fusion(
        XGBClassifier(early_stopping_rounds=2, **options), LGBMClassifier(verbose=-1, **options)
    )
    watched = [(X[180:], labels[180:])]
    model.fit(
        X[:180],
        labels[:180],
        m0__eval_set=watched,
        m0__verbose=False,
        m1__eval_set=watched,
        m1__callbacks=[early_stopping(2, verbose=False)],
    )
    assert 1 < model.estimators_[0].best_iteration < 50
    assert 1 < model.estimators_[1].best_iteration_ < 50
    with pytest.raises(InputError, match=r'"m0".*eval_set has labels that y does not hold'):
        model.fit(X, labels, m0__eval_set=[(X, Y)])


def test_catboost_fits_with_lists_among_its_parameters(either_way):
    table = pd.DataFrame({"x": X[:, 0], "c": np.where(ROWS % 9 == 0, "?", WORDS)})
    cat = CatBoostClassifier(
        5, cat_features=["c"], verbose=0, allow_writing_files=False, thread_count=1
    )
    model = fusion(cat, make_pipeline(cat), GridSearchCV(cat, {"depth": [2]}, cv=2), cv=2)
    assert clone(model).fit(table, WORDS, m0__eval_set=(table, WORDS)).score(table, WORDS) > 0.85
    heavy = fusion(cat, cv=2).fit(table, WORDS, np.where(Y == 0, 1e3, 0.5))
    assert (heavy.predict(table[table["c"] == "?"]) == "eggs").all()
    assert not cat.is_fitted()
    tuned = GridSearchCV(fusion(cat, cv=2), {"m0__depth": [2]}, cv=2).fit(table, WORDS)
    assert tuned.best_estimator_.estimators_[0].get_params()["depth"] == 2


@pytest.mark.parametrize("freeze", [FrozenEstimator, lambda model: model], ids=["wrapped", "bare"])
@pytest.mark.parametrize("others", [[], [GaussianNB()]], ids=["alone", "mixed"])
def test_a_frozen_model_needs_only_predict_proba(either_way, freeze, others):
    fitted = LogisticRegression().fit(X[:100], WORDS[:100])
    model = clone(fusion(freeze(Served(fitted.predict_proba)), *others)).fit(X[100:], WORDS[100:])
    again = pickle.loads(pickle.dumps(model))
    assert_allclose(again.predict_members(X).scores[:, 0], fitted.predict_proba(X))
    assert "Served" in repr(model)


def test_answers_may_be_one_column_or_columns_named_by_class():
    labels = np.where(Y == 0, "yes", "no")
    proba = LogisticRegression().fit(X, labels).predict_proba
    answers = [
        lambda X: proba(X)[:, 1],
        lambda X: proba(X)[:, 1:],
        lambda X: pd.DataFrame(proba(X)[:, ::-1], columns=["yes", "no"]),
    ]
    scores = fusion(*map(Served, answers)).fit(X, labels).predict_members(X).scores
    assert_allclose(scores, np.stack([proba(X)] * 3, axis=1), atol=1e-12)


@pytest.mark.parametrize("combiner", ["auto", "stacking", "evidence"])
@pytest.mark.parametrize("labels", [WORDS, Y], ids=["words", "numbers"])
def test_a_frozen_model_may_know_classes_that_the_rows_lack(labels, combiner):
    old = [each.fit(X[:100], labels[:100]) for each in (LogisticRegression(), SVC())]
    held = (ROWS >= 100) & (Y != 1)
    model = fusion(*map(FrozenEstimator, old), XGBClassifier(n_estimators=3), combiner=combiner)
    with pytest.raises(InputError, match="expect rows of the class"):
        model.fit(X[held], labels[held])
    model.set_params(trust=True).fit(X[held], labels[held])
    assert_array_equal(model.classes_, np.unique(labels))
    assert_allclose(model.predict_members(X).scores[:, 0], old[0].predict_proba(X))
    assert model.score(X[held], labels[held]) > 0.85
    assert (model.predict_proba(X)[Y == 1, 1] > 0).all()


@pytest.mark.parametrize("combiner", ["auto", "stacking"])
def test_frozen_members_on_their_own_training_rows_are_refused(combiner):
    X, y = make_classification(1000, 10, flip_y=0.3, random_state=0)
    old = (LogisticRegression(), RandomForestClassifier(20, random_state=0))
    model = fusion(
        *(FrozenEstimator(each.fit(X[:500], y[:500])) for each in old), combiner=combiner
    )
    model.fit(X[500:], y[500:])
    with pytest.raises(InputError, match=r"m1.*in-sample.*trust=\['m1'\]"):
        model.fit(X[:500], y[:500])
    beside_others = fusion(GaussianNB(), model.estimators[1][1], combiner=combiner)
    with pytest.raises(InputError, match="in-sample"):
        beside_others.fit(X[:500], y[:500])
    assert beside_others.set_params(trust=["m1"]).fit(X[:500], y[:500]).score(X, y) > 0.7


def test_members_fitted_here_may_be_perfect():
    table = np.column_stack([X, Y])
    model = fusion(RandomForestClassifier(5, max_features=None), KNeighborsClassifier())
    assert model.fit(table, Y).score(table, Y) == 1


def test_whole_weights_and_a_shuffled_frame_are_ordinary_input():
    table = pd.DataFrame(X).assign(y=WORDS, weight=1 + ROWS % 4).sample(frac=1, random_state=0)
    features = table.drop(columns=["y", "weight"])
    model = fusion(LogisticRegression(), GaussianNB(), combiner="auto")
    assert model.fit(features, table["y"], table["weight"]).score(features, table["y"]) > 0.8


def test_labels_in_another_coding_are_not_taken_for_further_classes():
    with pytest.raises(InputError, match=r'"m0".*numbered in the same way'):
        fusion(FrozenEstimator(GaussianNB().fit(X, Y))).fit(X, Y + 1)
    model = fusion(FrozenEstimator(GaussianNB().fit(X, WORDS)), combiner="evidence")
    with pytest.raises(InputError, match='know "spam", which y lacks, and y holds "Spam"'):
        model.fit(X, np.where(Y == 2, "Spam", WORDS))


def test_a_member_that_never_answers_is_named():
    with pytest.warns(FusewiseWarning, match='"m1" gave NaN for every held-out row'):
        fusion(GaussianNB(), Served(lambda X: np.full((len(X), 3), np.nan))).fit(X, Y)


def test_a_parameter_that_a_member_lacks_names_the_member():
    with pytest.raises(InputError, match=r'"m1".*Invalid parameter'):
        fusion(SVC(), GaussianNB()).set_params(m0__C=2, m1__C=2)


class Meddler(GaussianNB):
    def __init__(self, sizes=()):
        self.sizes = [*sizes, 1]


@pytest.mark.parametrize(
    "member",
    [
        None,
        "dorp",
        GaussianNB,
        Meddler(),
        LinearRegression(),
        StandardScaler(),
        make_pipeline(),
        search(GroupKFold(2)),
        FrozenEstimator(GaussianNB()),
        FrozenEstimator(object()),
        Served(lambda X: np.full((5, 3), 1 / 3)),
        Served(lambda X: np.full((len(X), 4), 1 / 4)),
        Served(lambda X: X[:, :3]),
        Served(lambda X: None),
    ],
    ids=lambda member: type(member).__name__,
)
def test_any_fault_of_a_member_names_it(either_way, member):
    with pytest.raises(InputError, match='"m1"'):
        fusion(GaussianNB(), member).fit(X, Y)
