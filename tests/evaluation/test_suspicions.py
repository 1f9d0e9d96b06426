import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from fusewise import Predictions, compare
from fusewise.core._sample import make_sample
from fusewise.core._suspicions import suspicions
from fusewise.tasks._classes import Classes
from tests.evaluation.workloads import class_views, views


def suspected(scores, y, pos_label=None):
    task, given, codes = Classes.settle(scores, y, pos_label=pos_label)
    layout = task.layout
    return suspicions(make_sample(task, given, codes), layout, layout.known[:, 0], False)


def test_an_in_sample_booster_that_is_far_from_perfect_is_warned_of():
    X, y = make_classification(2000, flip_y=0.5, class_sep=0.7, random_state=0)
    models = {
        "booster": HistGradientBoostingClassifier(max_iter=15),
        "linear": LogisticRegression(),
    }
    scores = {name: model.fit(X, y).predict_proba(X) for name, model in models.items()}
    found = compare(scores, y, methods="mean", details=False)
    assert 0.85 < found.sources[0].metrics["roc_auc"] < 0.95
    assert found.warnings == suspected(scores, y)
    assert '"booster" are far ahead' in found.warnings[0]


def test_sources_that_are_all_in_sample_are_warned_of():
    X, y = make_classification(600, flip_y=0.25, random_state=0)
    models = [
        RandomForestClassifier(30, random_state=0),
        HistGradientBoostingClassifier(max_iter=30),
    ]
    (warning,) = suspected(np.stack([m.fit(X, y).predict_proba(X) for m in models], axis=1), y)
    assert "in-sample" in warning


def test_a_source_that_is_only_far_ahead_or_only_modest_is_not_suspect():
    scores, y = views(3000, noise=np.array([0, 8, 8]))
    assert suspected(scores, y) == []
    scores, y = views(3000, noise=np.array([0, 1, 1]))
    assert suspected(expit(logit(scores) / 4), y) == []


def test_columns_that_score_the_first_class_call_for_pos_label():
    scores, y = views()
    labels = np.where(y, "fraud", "legit")
    (warning,) = compare(scores, labels, methods="mean", details=False).warnings
    assert 'pos_label="fraud"' in warning
    assert suspected(scores, labels) == [warning]
    assert suspected(scores, labels, "fraud") == []
    assert 'pos_label="legit"' in suspected(1 - scores, labels, "fraud")[0]


def test_one_reversed_source_is_named():
    scores, y = views()
    (warning,) = suspected({"a": scores[:, 0], "b": 1 - scores[:, 1]}, y)
    assert 'of "b" fall' in warning


def test_a_source_that_is_declared_to_fall_may():
    scores, y = views()
    scores = {"a": scores[:, 0], "b": 1 - scores[:, 1]}
    assert compare(scores, y, methods="auto", increasing={"b": False}, cv=2).warnings == []


@pytest.mark.parametrize("order", [[1, 2, 3, 0], [0, 1, 3, 2]])
def test_permuted_columns_are_named_with_their_real_order(order):
    scores, y = class_views(classes=4)
    names = np.array(list("abcd"))
    (warning,) = suspected({"good": scores[:, 0], "mixed": scores[:, 1, order]}, names[y])
    assert 'of "mixed" seem permuted' in warning
    assert '"{}", "{}", "{}" and "{}"'.format(*names[order]) in warning
    assert suspected(Predictions(scores[:, :, order], classes=names[order]), names[y]) == []


def test_noise_is_not_suspect():
    for rng in map(np.random.default_rng, range(20)):
        classes = rng.integers(2, 12)
        assert suspected(rng.dirichlet(np.ones(classes), (200, 6)), np.arange(200) % classes) == []


def test_no_bank_is_suspect(shared):
    folders = ["predictions", "banks/views", "banks/regions", "banks/real"]
    for path in (path for folder in folders for path in (shared / folder).glob("*.0.npz")):
        with np.load(path) as bank:
            assert suspected(bank["oof"], bank["y_oof"]) == [], path
