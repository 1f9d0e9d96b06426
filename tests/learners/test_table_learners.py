"""What all the learners for tables promise."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from fusewise.learners import (
    AutoKernelSVM,
    C45Classifier,
    CARTClassifier,
    CHAIDClassifier,
    PlattSVM,
    QUESTClassifier,
    TableEncoder,
    make_pool,
)
from fusewise.learners._pools import POOLS
from fusewise.learners._svm import _folds
from fusewise.runtime._errors import FusewiseWarning, InputError

UNPRUNED = [
    C45Classifier(),
    CHAIDClassifier(),
    QUESTClassifier(prune_fraction=0),
    CARTClassifier(prune_fraction=0),
]
LEARNERS = [C45Classifier(), CHAIDClassifier(), QUESTClassifier(), AutoKernelSVM()]


def table(n=300, seed=0):
    random = np.random.default_rng(seed)
    colour, size = random.choice(["red", "green", "blue"], n), random.normal(size=n)
    y = np.where(colour == "green", "leaf", np.where(size > 0, "ball", "bead"))
    columns = {
        "colour": [None if random.random() < 0.05 else str(each) for each in colour],
        "size": [None if random.random() < 0.05 else float(each) for each in size],
        "constant": [1.0] * n,
        "empty": [None] * n,
    }
    return pl.DataFrame(columns, schema_overrides={"empty": pl.Float64}), y


@pytest.mark.parametrize(
    "learner",
    [
        *UNPRUNED,
        QUESTClassifier(),
        CARTClassifier(),
        AutoKernelSVM(max_search_rows=30),
        PlattSVM(),
        TableEncoder(),
    ],
    ids=repr,
)
def test_scikit_learn_checks(learner):
    expected = {}
    if isinstance(learner, PlattSVM) or getattr(learner, "prune_fraction", 0):
        reason = "rows are held out at random, and the copies of a row fall on both sides"
        expected["check_sample_weight_equivalence_on_dense_data"] = reason
    check_estimator(learner, expected_failed_checks=expected, on_skip=None)


@pytest.mark.parametrize("pool", POOLS)
def test_every_member_of_a_pool_learns_from_text_and_gaps(pool):
    (X, y), (X_new, y_new) = table(), table(seed=1)
    y[0] = "the only one of its class"
    X_new[0, "colour"] = "never seen"
    for name, member in make_pool(pool):
        proba = clone(member).fit(X, y).predict_proba(X_new)
        assert proba.sum(axis=1) == pytest.approx(1), name
        assert np.mean(np.unique(y)[proba.argmax(axis=1)] == y_new) > 0.65, name


def test_the_papers_pools_are_complete():
    assert [len(make_pool(name)) for name in ("guz2011", "kuznetsov2017")] == [8, 5]
    with pytest.raises(InputError, match=r"Unknown pool .guz.*guz2011"):
        make_pool("guz")


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_every_form_of_a_table_gives_the_same_model(learner):
    X, y = table(120)
    frame = pd.DataFrame(X.to_dict(as_series=False))
    forms = [
        X.cast({"colour": pl.Categorical}),
        frame,
        frame.convert_dtypes(),
        frame.astype({"colour": "category"}),
        frame.convert_dtypes().to_numpy(),
        X.rows(),
    ]
    expected = clone(learner).fit(X, y).predict_proba(X)
    for form in forms:
        assert np.array_equal(clone(learner).fit(form, y).predict_proba(form), expected)


@pytest.mark.parametrize("tree", UNPRUNED, ids=repr)
def test_weights_count_as_repeated_rows_in_any_order(tree):
    X, y = table()
    random = np.random.default_rng(0)
    weight = random.integers(4, size=len(y))
    rows = random.permutation(np.repeat(np.arange(len(y)), weight))
    weighted, repeated = clone(tree).fit(X, y, weight), clone(tree).fit(X[rows], y[rows])
    assert weighted.n_leaves_ > 2
    assert np.allclose(weighted.predict_proba(X), repeated.predict_proba(X))


@pytest.mark.parametrize("tree", UNPRUNED[1:], ids=repr)
def test_a_row_without_a_branch_follows_the_largest(tree):
    fitted = clone(tree).fit([["a"]] * 20 + [["b"]] * 40, [0] * 20 + [1] * 40)
    assert np.allclose(fitted.predict_proba([["b"], ["new"], [None], [""]]), [1 / 42, 41 / 42])


@pytest.mark.parametrize("tree", UNPRUNED, ids=repr)
def test_the_limits_hold(tree):
    X, y = table()
    assert "|" in clone(tree).fit(X, y).export_text()
    assert "|" not in clone(tree).set_params(max_depth=1).fit(X, y).export_text()
    if "min_child" in tree.get_params():
        nodes = clone(tree).set_params(min_child=0.2).fit(X, y).tree_
        assert len(nodes) > 1
        assert min(node.counts.sum() for node in nodes) >= 60


def test_a_category_is_the_same_as_a_number_and_as_text():
    tree = C45Classifier(nominal=[0]).fit([[7], [8]] * 5, ["a", "b"] * 5)
    assert tree.predict([["8"], [8.0], ["7"]]).tolist() == ["b", "b", "a"]


def test_thousands_of_categories_are_bounded():
    X = [[f"name {row}"] for row in range(3000)] + [["common"]] * 300
    tree = CHAIDClassifier().fit(X, [0] * 3000 + [1] * 300)
    assert tree.predict([["common"], ["name 999"]]).tolist() == [1, 0]
    assert TableEncoder().fit_transform(X).shape == (3300, 64)


def test_the_printed_tree_keeps_text_as_text():
    tree = C45Classifier().fit([["a\nb"], ["\x1b[31m"]] * 5, [0, 1] * 5)
    assert tree.export_text().splitlines() == [
        r"x0 = \x1b[31m: 1 (0 wrong of 5)",
        r"x0 = a\nb: 0 (0 wrong of 5)",
    ]


def test_the_encoder_scales_fills_and_marks():
    encoder = TableEncoder().fit([[2, "b"], [4, "a"], [10, "a"], [None, "a"]])
    assert encoder.transform([[6, "b"], [None, "c"]]).tolist() == [[0.5, 0, 1, 0], [0.25, 0, 0, 1]]
    with pytest.raises(InputError, match="Every cell of the table is empty"):
        encoder.fit([[None], [None]])


def test_the_svm_chooses_by_cross_validated_accuracy():
    X, y = make_circles(90, noise=0.15, factor=0.4, random_state=0)
    svm = AutoKernelSVM().fit(X, y)
    random = np.random.RandomState(0)
    random.permutation(90)  # the draw of the sample
    folds, scaled = _folds(y, random), svm.encoder_.transform(X)
    expected = [
        cross_val_score(SVC(**each), scaled, y, cv=folds).mean() for each, _ in svm.candidates_
    ]
    assert [accuracy for _, accuracy in svm.candidates_] == pytest.approx(expected)
    assert svm.best_params_["kernel"] == "rbf"
    assert AutoKernelSVM().fit([[0], [1]] * 9, [0, 1] * 9).best_params_ == {
        "kernel": "linear",
        "C": 1,
    }


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (C45Classifier(max_depth=0), "max_depth is 0"),
        (C45Classifier(confidence=25), r"confidence is 25. Give a number in \[0.001, 1\)"),
        (CHAIDClassifier(min_child=50), "min_child is 50"),
        (CHAIDClassifier(alpha_split=0), "alpha_split is 0"),
        (QUESTClassifier(prune_fraction=1), "prune_fraction is 1"),
        (QUESTClassifier(nominal="size"), "must be a list"),
        (AutoKernelSVM(nominal=["colur"]), "'colur', which is not a column.*\"colour\""),
    ],
    ids=repr,
)
def test_bad_options_are_named(learner, message):
    with pytest.raises(InputError, match=message):
        learner.fit(*table(30))


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_bad_tables_are_named(learner):
    X, y = table(30)
    fitted = clone(learner).fit(X, y)
    with pytest.raises(InputError, match='"size" held numbers in training and now holds text'):
        fitted.predict(X.with_columns(size=pl.lit("big")))
    with pytest.raises(InputError, match='"size" holds infinity'):
        fitted.predict(X.with_columns(size=np.inf))
    with pytest.raises(InputError, match='"size" holds Date'):
        fitted.predict(X.with_columns(size=pl.date(2020, 1, 1)))
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(X[X.columns[::-1]])


def test_labels_follow_the_index_of_the_table():
    table = pd.DataFrame({"x": range(40)}, [f"row {n}" for n in range(40)])
    y = (table["x"] < 10)[::-1]
    with pytest.warns(FusewiseWarning, match="by their index"):
        assert C45Classifier().fit(table, y).score(table, y) == 1
