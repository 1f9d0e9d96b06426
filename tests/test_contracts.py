"""scikit-learn's contract, on the estimators that fuse scores."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import estimator_checks, get_tags

import fusewise
from fusewise import InputError, MultiLabelFusion, OrdinalFusion, RegressionFusion

pytestmark = pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")


class OfTwoClasses:
    """The checks give rows × columns, which are scores of two classes. More need a third axis."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class Auto(OfTwoClasses, fusewise.AutoFusion): ...


class Evidence(OfTwoClasses, fusewise.EvidenceFusion): ...


class Monotone(OfTwoClasses, fusewise.MonotoneFusion): ...


class Pool(OfTwoClasses, fusewise.PoolFusion): ...


class Stacked(OfTwoClasses, fusewise.StackedFusion): ...


class Vote(OfTwoClasses, fusewise.VoteFusion): ...


WORDING = "It is refused, in words about sources and scores."
EXPECTED = {
    "check_n_features_in_after_fitting": WORDING,
    "check_estimators_empty_data_messages": WORDING,
    "check_fit2d_predict1d": WORDING,
    "check_classifier_not_supporting_multiclass": WORDING,
    "check_dtype_object": "It is refused with an InputError, not a TypeError.",
    "check_supervised_y_2d": "A y of one column is taken without a warning.",
    "check_sample_weight_equivalence_on_dense_data": "Only the ratios of weights matter.",
    "check_sample_weight_equivalence_on_sparse_data": "Sparse scores are refused.",
}
OF_GRADES = {
    "check_classifiers_classes": "Words have no order unless they are given as grades.",
    "check_classifiers_regression_target": WORDING,
    "check_classifiers_train": "Its three blobs lie in no order.",
    "check_classifiers_one_label": WORDING,
    "check_classifiers_one_label_sample_weights": WORDING,
}
OF_MONOTONE = {"check_classifiers_train": "One of its features falls, and is not declared to."}
# The checks make up features that the audit would take for leaked or reversed scores.
ESTIMATORS = [
    Auto(trust=True),
    Evidence(trust=True),
    Monotone(trust=True),
    Monotone(fit_mode="scorecard", trust=True),
    Pool(trust=True),
    Stacked(trust=True),
    Vote(trust=True),
    RegressionFusion(trust=True),
    OrdinalFusion(grades=(0, 1, 2, 3), trust=True),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_checks(estimator):
    expected = EXPECTED | (OF_GRADES if isinstance(estimator, OrdinalFusion) else {})
    expected |= OF_MONOTONE if isinstance(estimator, Monotone) else {}
    if estimator.takes().unlabelled:
        expected["check_requires_y_none"] = "A rule that learns nothing needs no y."
    results = estimator_checks.check_estimator(
        estimator, expected_failed_checks=expected, on_fail=None, on_skip=None
    )
    failed = {r["check_name"]: str(r["exception"]) for r in results if r["status"] == "failed"}
    assert failed == {}
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    "estimator",
    [MultiLabelFusion(), fusewise.ConsensusFusion(), fusewise.RuleFusion(np.mean)],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_checks_that_need_no_table_of_features(estimator, check):
    """The other checks cannot make rows × sources × labels, votes, or the input of any rule."""
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def labelled(n_labels):
    rng = np.random.default_rng(0)
    y = 1 * (rng.random((200, n_labels)) < 0.4)
    return expit(2 * y[:, None] - 1 + rng.normal(size=(200, 2, n_labels))), y


@pytest.mark.parametrize("n_labels", [2, 3])
def test_scorers_and_searches_take_several_labels(n_labels):
    scores, y = labelled(n_labels)
    search = GridSearchCV(MultiLabelFusion(), {"rule": ["mean", "auto"]}, scoring="roc_auc", cv=2)
    fusion = search.fit(scores, y).best_estimator_
    area = roc_auc_score(y, fusion.predict_proba(scores))
    assert get_scorer("roc_auc")(fusion, scores, y) == area
    assert fusion.labels_.tolist() == list(range(n_labels))
    assert get_tags(fusion).classifier_tags.multi_label


def test_a_list_of_arrays_is_one_source_of_several_labels():
    X, y = make_multilabel_classification(200, n_classes=3, random_state=0)
    models = {f"near {k}": KNeighborsClassifier(k).fit(X[:100], y[:100]) for k in (5, 15)}
    lists = {name: model.predict_proba(X[100:]) for name, model in models.items()}
    tables = {name: np.array(each)[:, :, 1].T for name, each in lists.items()}
    found, right = (MultiLabelFusion().fit(s, y[100:]).predict_proba(s) for s in (lists, tables))
    assert np.array_equal(found, right)
    lists["near 5"][1] = np.ones((100, 1))
    with pytest.raises(InputError, match="only one value"):
        MultiLabelFusion().fit(lists, y[100:])


def test_scorers_judge_grades_as_words_as_they_do_numbers():
    rng = np.random.default_rng(0)
    level, words = rng.normal(size=240), np.array(["poor", "fair", "good"])
    scores, grade = level[:, None] + rng.normal(size=(240, 2)), np.digitize(level, [-0.5, 0.5])
    for scoring in ("roc_auc_ovr", "neg_log_loss"):
        by_number, by_word = (
            cross_val_score(OrdinalFusion(grades=grades), scores, y, scoring=scoring, cv=KFold(2))
            for grades, y in ((None, grade), (words, words[grade]))
        )
        assert by_word == pytest.approx(by_number)
    assert OrdinalFusion(grades=words).fit(scores, words[grade]).grades_.tolist() == list(words)


@pytest.mark.parametrize("family", [fusewise.AutoFusion, OrdinalFusion, RegressionFusion])
def test_scores_are_not_routed_as_metadata(family):
    routing = family().get_metadata_routing()
    assert set(routing.fit.requests) == {"sample_weight", "groups"}
    assert not routing.predict.requests
    assert not routing.predict_proba.requests
