from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusewise.learners._isotonic import IsotonicRegressor
from fusewise.learners._monotone import MonotoneClassifier
from fusewise.runtime._errors import InputError
from tests.order import twins


@parametrize_with_checks([MonotoneClassifier(), IsotonicRegressor()])
def test_scikit_learn_contract(estimator, check):
    is_old = sklearn.__version__.startswith("1.6.") and isinstance(estimator, MonotoneClassifier)
    if is_old and "sample_weight_equivalence" in check.func.__name__:
        pytest.skip("scikit-learn 1.6 gives the two fits of a two-class estimator different labels")
    check(estimator)


def assert_certified(model, X, y, weights):
    positive, negative, flow, step = model.certificate_
    assert (X[positive] <= X[negative]).all()
    assert ((y[positive] > step) & (y[negative] <= step) & (flow > 0)).all()
    for each in np.unique(step):
        ends = np.append(positive[step == each], negative[step == each])
        assert (np.bincount(ends, np.tile(flow[step == each], 2), len(y)) <= weights + 1e-9).all()
    assert flow.sum() == pytest.approx(weights @ np.abs(model.predict(X) - y))
    assert flow.sum() == pytest.approx(model.cost_)


@pytest.mark.parametrize("n_columns", [1, 2, 3, 5])
@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 9), (3, 6)])
def test_fit_is_the_lowest_of_the_best_labellings(n_columns, n_classes, n_rows):
    for seed in range(25):
        X, _, rng = twins.tied_sample(seed, n_rows, n_columns)
        y = rng.permutation(np.arange(n_rows) % n_classes)
        weights = rng.integers(1, 2 + seed % 3, n_rows)
        labellings = twins.monotone_labellings(X, n_classes)
        costs = np.abs(labellings - y) @ weights
        model = MonotoneClassifier(class_order=range(n_classes)).fit(X, y, weights)
        assert model.cost_ == costs.min()
        assert (model.predict(X) == labellings[costs == costs.min()].min(axis=0)).all()
        assert_certified(model, X, y, weights)


@pytest.mark.parametrize("n_columns", [1, 2, 3, 8, 20])
def test_errors_equal_the_maximum_matching(n_columns):
    for seed, n_rows in enumerate([17, 33, 100, 257, 520, 600, 1500, 1500]):
        X, y, _ = twins.tied_sample(seed, n_rows, n_columns)
        model = MonotoneClassifier().fit(X, y)
        assert model.n_errors_ == twins.matching_size(X, y)
        assert model.non_monotonicity_ == model.n_errors_ / n_rows
        assert np.array_equal(np.flatnonzero(model.predict(X) != y), model.overruled_)
        assert (model.certificate_.flow == 1).all()


@pytest.mark.parametrize("n_columns", [1, 2, 3, 6])
def test_weighted_cut_agrees_with_a_general_flow_solver(n_columns):
    for seed in range(12):
        X, y, rng = twins.tied_sample(seed, 300, n_columns)
        weights = rng.integers(1, [4, 1000][seed % 2], len(y))
        value, upper = twins.flow_and_upper_set(X, y, weights * np.where(y, 3, 1))
        model = MonotoneClassifier(class_weight={1: 3}).fit(X, y, weights)
        assert model.cost_ == value
        assert (model.predict(X) == upper).all()


@pytest.mark.parametrize("n_columns", [2, 4])
def test_certificate_holds_for_many_rows_with_real_weights(n_columns):
    X, y, rng = twins.tied_sample(5, 30_000, n_columns)
    X, weights = X + rng.random(X.shape), rng.lognormal(sigma=2, size=len(y))
    assert_certified(MonotoneClassifier().fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("n_columns", [1, 2, 7])
def test_margin_is_as_defined_and_never_falls(n_columns):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 1200, n_columns))
    y = X.sum(axis=1) + rng.normal(size=len(X)) > 0
    model = MonotoneClassifier(rescale=False).fit(X, y)
    upper = model.predict(X)
    assert np.array_equal(model.decision_function(new), twins.margin(new, X[upper], X[~upper]))
    model = MonotoneClassifier().fit(X, y)
    for points in (X, new):
        before, after = model.predict_proba(points), model.predict_proba(twins.raised(points, rng))
        assert (after[:, 1] >= before[:, 1]).all()
        assert (before.argmax(axis=1) == model.predict(points)).all()


def test_row_order_units_and_directions_do_not_change_the_model():
    X, y, rng = twins.tied_sample(3, 500, 3)
    new, weights, order = rng.normal(size=(200, 3)), rng.random(500), rng.permutation(500)
    expected = MonotoneClassifier().fit(X, y, weights).decision_function(new)
    units, names = np.array([1024, -1, 0.25]), ["a", "b", "c"]
    for increasing in ([True, False, True], [1, -1, 1], {"b": False}):
        model = MonotoneClassifier(increasing=increasing)
        model.fit(pd.DataFrame(X[order] * units, columns=names), y[order], weights[order])
        margins = model.decision_function(pd.DataFrame(new * units, columns=names))
        assert np.array_equal(margins, expected)


@pytest.mark.parametrize("n_columns", [1, 3])
def test_degenerate_samples(n_columns):
    chain = np.repeat(np.arange(5000.0)[:, None], n_columns, axis=1)
    high = chain[:, 0] >= 2000
    assert MonotoneClassifier().fit(chain, high).n_errors_ == 0
    assert MonotoneClassifier().fit(chain, np.arange(5000) % 2 == 0).n_errors_ == 2500
    for X in (-chain, 0 * chain):
        model = MonotoneClassifier().fit(X, high)
        assert model.n_errors_ == 2000
        assert (model.decision_function(chain) == 1).all()
        assert np.isinf(model.explain(chain[:2]).change_together).all()


def test_gaps_of_any_size_keep_their_side():
    X = np.array([-1.7e308, 0, 5e-324, 1.7e308])[:, None]
    for y in ([0, 0, 1, 1], [0, 1, 1, 1]):
        assert MonotoneClassifier().fit(X, y).predict_proba(X).argmax(axis=1).tolist() == y


def test_ordered_classes_by_name_never_fall():
    X, _, rng = twins.tied_sample(1, 400, 3)
    names = np.array(["low", "fair", "high"])
    levels = np.digitize(X.sum(axis=1) / X.std() + rng.normal(size=400), [-1, 1])
    model = MonotoneClassifier(class_order=["none", *names]).fit(X, names[levels])
    coded = MonotoneClassifier(class_order=[0, 1, 2]).fit(X, levels)
    new = rng.normal(size=X.shape) * X.std()
    assert (model.predict(new) == names[coded.predict(new)]).all()
    assert (coded.predict(twins.raised(new, rng)) >= coded.predict(new)).all()
    assert not hasattr(model, "predict_proba")


def test_explanation_names_true_bounds_and_least_changes():
    rng = np.random.default_rng(0)
    signs = np.array([1, -1, 1])
    X, new = rng.normal(size=(300, 3)) * [1, 50, 1], rng.normal(size=(60, 3)) * [1, 50, 1]
    y = np.digitize(X @ [1, -0.02, 1] + rng.normal(size=300), [-1, 1])
    model = MonotoneClassifier(increasing=signs, class_order=[0, 1, 2]).fit(X, y)
    level, below, above, together, alone = model.explain(new)
    for cases, side in ((below, 1), (above, -1)):
        named = cases >= 0
        assert named.sum() > 10
        assert (side * signs * (new[named] - X[cases[named]]) >= 0).all()
        assert (model.predict(X[cases[named]]) == level[named]).all()
    for change in (together, np.where([0, 1, 0], alone, 0)):
        can = np.isfinite(change).all(axis=1)
        assert can.sum() > 10
        assert (model.predict(new[can] + change[can]) != level[can]).all()
        assert (model.predict(new[can] + change[can] * 0.9999) == level[can]).all()


def test_a_class_that_is_absent_or_never_predicted():
    model = MonotoneClassifier(class_order=[0, 1, 2, 3], class_weight={3: 9})
    model.fit([[0], [1], [2], [3], [4], [5]], [0, 0, 2, 1, 1, 1])
    assert model.explain([[0], [5]]).change_alone[:, 0] == pytest.approx([1.5, -3.5], rel=1e-5)


@pytest.mark.parametrize("name", ["esl", "lev"])
def test_real_ordered_classes(shared, name):
    table = pd.read_csv(shared / f"data/extra/{name}.csv.gz")
    y, X = table.pop("target").to_numpy(), table.to_numpy()
    y = y - y.min()
    model = MonotoneClassifier(class_order=np.unique(y)).fit(X, y)
    assert model.cost_ == sum(twins.matching_size(X, y > step) for step in range(y.max()))
    assert_certified(model, X, y, np.ones(len(y)))


@pytest.mark.parametrize(("labels", "bound"), [("00001111", 2 / 7), ("00010111", 4 / 7)])
def test_error_bound_on_a_chain(labels, bound):
    X = np.arange(8)[:, None]
    assert MonotoneClassifier().error_bound(X, list(labels), 6) == pytest.approx(bound)


def test_error_bound_holds_over_all_splits():
    rng = np.random.default_rng(0)
    X, y = np.arange(9)[:, None] + rng.integers(0, 3, (9, 2)), np.array([0, 0, 0, 1, 0, 1, 1, 1, 1])
    errors = []
    for test in map(list, combinations(range(9), 2)):
        model = MonotoneClassifier().fit(np.delete(X, test, axis=0), np.delete(y, test))
        errors.append(1 - model.score(X[test], y[test]))
    assert 0 < np.mean(errors) <= MonotoneClassifier().error_bound(X, y, 7) < 1


@pytest.mark.parametrize(
    ("options", "data", "words"),
    [
        ({}, {"X": [[0, 1], [2, np.nan], [3, 3]]}, "NaN in row 2, column 2"),
        ({}, {"X": [[0, 1], [2, 2], [-np.inf, 3]]}, "infinite in row 3, column 1"),
        ({}, {"sample_weight": [1, -1, 1]}, "-1 in row 2"),
        ({}, {"y": [0, 1, 2]}, "Give class_order"),
        ({}, {"y": [1, 1, 1]}, "one class only"),
        ({"class_order": ["a", "c"]}, {"y": ["a", "b", "c"]}, "misses 'b'"),
        ({"class_order": [0, 1, 0]}, {}, "repeats"),
        ({"class_order": {0, 1}}, {}, "Give a list"),
        ({"increasing": [1, 0]}, {}, "needs a direction"),
        ({"increasing": [True]}, {}, "1 values, but X has 2"),
        ({"increasing": {"age": False}}, {}, 'names "age"'),
        ({"class_weight": {0: -1}}, {}, "at least 0"),
        ({"class_weight": {"1": 2}}, {}, "names '1'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, data, words):
    with pytest.raises(InputError, match=words):
        MonotoneClassifier(**options).fit(**{"X": np.eye(3, 2), "y": [0, 1, 1], **data})
