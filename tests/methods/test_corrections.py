"""The default's corrections: for sources that interact, and for context."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, RepeatedKFold

import fusewise
from fusewise import AutoFusion, FusewiseWarning, InputError, Predictions, StackedFusion
from fusewise.methods.auto._corrections import Kernel, levels
from fusewise.methods.auto._ridge import Ridge
from fusewise.methods.auto._trial import Trial
from tests.samples import log_loss, make_scores, sample_of

SITES = np.array(["east", "north", "west"], object)


def specialists(n_rows, n_classes=2, seed=0):
    """Three sources, each informed at its own site and as sure of itself elsewhere."""
    rng = np.random.default_rng(seed)
    y, site = rng.integers(n_classes, size=n_rows), rng.integers(3, size=n_rows)
    said = np.where(
        site[:, None] == np.arange(3), y[:, None], rng.integers(n_classes, size=(n_rows, 3))
    )
    return (
        softmax(2.5 * np.eye(n_classes)[said] + rng.normal(size=(n_rows, 3, n_classes)), 2),
        y,
        site,
    )


def exclusive(n_rows, seed=0):
    """The label says whether two sources agree, which no sum of their scores can tell."""
    rng = np.random.default_rng(seed)
    scores = rng.random((n_rows, 2))
    return scores, ((scores > 0.5).sum(axis=1) == 1) ^ (rng.random(n_rows) < 0.1) * 1


def loss_with(context_of, n_classes=2, n_rows=900, **options):
    """The fit, and its loss on new rows relative to that of a fit without context."""
    (scores, y, site), (new, truth, new_site) = (
        specialists(n_rows, n_classes),
        specialists(2000, n_classes, 1),
    )
    fitted = AutoFusion(**options).fit(Predictions(scores, context=context_of(site)), y)
    found = fitted.predict_proba(Predictions(new, context=context_of(new_site)))
    blind = AutoFusion().fit(scores, y).predict_proba(new)
    return fitted, log_loss(truth, found) / log_loss(truth, blind)


def test_ridge_finds_scikit_learns_solution_for_each_fold():
    rng = np.random.default_rng(0)
    X, y, trains = rng.normal(size=(90, 4)), rng.integers(3, size=90), rng.random((2, 90)) < 0.7
    ridge = Ridge(X, np.empty((0, 3, 90)), np.eye(4), y, np.ones(90), np.full((3, 90), 1 / 3))
    found = ridge.solve(ridge.zeros(2), 2.0, np.zeros((2, 3, 90)), trains)
    for weights, train in zip(found, trains, strict=True):
        twin = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(X[train], y[train])
        assert_allclose(weights, twin.coef_, atol=0.01)


def test_the_gradient_with_gates_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    X, gated, y = rng.normal(size=(40, 2)), rng.normal(size=(2, 3, 40)), rng.integers(3, size=40)
    logs, weight, at = rng.normal(size=(1, 3, 40)), rng.random(40), rng.normal(size=(5, 2))

    def loss(flat):
        outputs = flat.reshape(5, 2) @ X.T
        shifted = logs[0] + outputs[:3] + (outputs[3:, None] * gated).sum(axis=0)
        return -weight @ np.log(softmax(shifted, axis=0)[y, np.arange(40)])

    ridge = Ridge(X, gated, np.eye(2), y, weight, softmax(logs[0], axis=0))
    value, gradient = ridge.loss(at[None], logs, np.ones((1, 40), bool))
    assert value == pytest.approx(loss(at), rel=1e-5)
    assert_allclose(gradient.ravel(), approx_fprime(at.ravel(), loss), atol=1e-3)


def test_the_kernel_is_the_sum_of_its_bumps():
    rng = np.random.default_rng(0)
    odds, centres, weights = (rng.normal(size=shape) for shape in [(7, 2, 3), (5, 2, 3), (3, 5)])
    squares = np.square(odds[:, None] - centres).sum(axis=(2, 3))
    found = Kernel(centres=centres, width=0.5, weights=weights).shift(odds, None)
    assert_allclose(found, (1 + squares / 0.25) ** -0.5 @ weights.T)


def test_a_number_is_shared_between_its_knots_and_a_category_is_not():
    values, knots = np.array([-9, 1, 4, np.nan]), np.array([0.0, 4.0])
    assert levels(values, knots, True).tolist() == [
        [1, 0, 0],
        [0.75, 0.25, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]
    assert levels(values, knots, False).argmax(axis=1).tolist() == [2, 2, 1, 2]


def test_repeated_folds_and_uneven_weights_add_no_evidence():
    scores, y = make_scores(200)

    def gain(cv, weight=None):
        trial = Trial.of(sample_of(scores, y, weight), cv, 0)
        old = np.full((len(trial.trains), 2, 200), 0.25)
        return trial.gain(old, old * (1 + np.eye(2)[trial.sample.y].T)) / np.log(2)

    for cv in (5, RepeatedKFold(n_splits=3, n_repeats=3, random_state=0), LeaveOneOut()):
        assert gain(cv) == pytest.approx(200)
    assert gain(5, np.where(np.arange(200) < 20, 1, 1e-9)) == pytest.approx(20)


def test_interaction_is_corrected_only_where_there_is_some():
    fitted, (new, y) = AutoFusion().fit(*exclusive(1000)), exclusive(3000, 1)
    assert "corrected for interaction" in fitted.summary_
    assert log_loss(y, fitted.predict_proba(new)) < 0.45  # 0.33 at best, and 0.69 by any sum
    assert_allclose(fitted.explain(new[:9])["uncorrected"], 0.5, atol=0.1)
    assert not any(AutoFusion().fit(*make_scores(600, seed=seed)).interaction_ for seed in range(5))


def test_groups_are_not_memorised():
    rng = np.random.default_rng(0)
    groups = np.arange(3000) // 75  # too large to be found as near copies
    scores = rng.uniform(0.1, 0.9, (40, 3))[groups] + rng.normal(0, 0.002, (3000, 3))
    y = rng.integers(2, size=40)[groups]
    assert AutoFusion().fit(scores, y).interaction_
    assert not AutoFusion().fit(scores, y, groups=groups).interaction_


def test_repeated_rows_are_not_memorised():
    for seed in range(3):
        scores, y = make_scores(150, seed=seed)
        assert not AutoFusion().fit(scores.repeat(10, axis=0), y.repeat(10)).interaction_


def test_boldness_gains_nothing_from_a_few_rows_without_an_error():
    trial = Trial.of(sample_of(*make_scores(100)), 5, 0)
    truth = np.tile(np.eye(2)[trial.sample.y].T, (5, 1, 1))
    assert trial.gain(np.abs(truth - 0.02), np.abs(truth - 1e-4)) < 0


def test_the_model_holds_no_training_row():
    scores, y = exclusive(600)
    model = AutoFusion().fit(scores, y)._fusion.model
    rows = model.standard.of(Predictions(scores).scores)
    assert np.abs(rows[:, None] - model.kernel.centres).max(axis=(2, 3)).min() > 5e-4


@pytest.mark.parametrize(
    ("context_of", "n_classes"),
    [
        (lambda site: {"site": SITES[site]}, 2),
        (lambda site: {"site": SITES[site]}, 4),
        (lambda site: {"site": site + np.linspace(0, 0.99, len(site))}, 2),
        (lambda site: {"site": site + 3 * (np.arange(len(site)) % 8)}, 2),
        (lambda site: {"site": np.where(site == 0, np.nan, site)}, 2),
        (lambda site: {"site": np.where(site == 0, None, SITES[site])}, 2),
    ],
    ids=["category", "4 classes", "number", "code", "missing number", "missing category"],
)
def test_context_tells_whom_to_believe(context_of, n_classes):
    fitted, ratio = loss_with(context_of, n_classes)
    assert fitted.context_ == ("site",)
    assert ratio < 0.6


def test_useless_columns_are_passed_over_and_named():
    def context_of(site):
        noise = np.random.default_rng(5).random((2, len(site)))
        return {"noise": noise[0], "site": SITES[site], "coin": np.where(noise[1] < 0.5, "H", "T")}

    fitted, _ = loss_with(context_of)
    assert fitted.context_ == ("site",)
    assert 'no gain from "noise" and "coin"' in fitted.summary_


def test_beyond_the_rows_of_the_search_the_threshold_too_knows_the_context():
    fitted, ratio = loss_with(lambda site: {"site": SITES[site]}, n_rows=12_000, metric="f1")
    assert ratio < 0.6
    assert 0.2 < fitted.threshold_ < 0.6


@cache
def full_model(n_classes):
    """With a gate and a kernel, and a first source that is sometimes absent."""
    scores, y, site = specialists(1500, n_classes)
    y = np.where(scores[:, 1:, : n_classes // 2].sum(axis=2).min(axis=1) > 0.5, 1, y)
    scores[::7, 0] = np.nan
    given = Predictions(scores, context={"site": SITES[site]})
    fitted = AutoFusion().fit(given, y)
    assert (fitted.interaction_, fitted.context_) == (True, ("site",))
    return given, y, fitted


@pytest.mark.parametrize("n_classes", [2, 9])
def test_a_corrected_row_is_the_same_in_any_batch_and_from_a_file(n_classes, tmp_path):
    given, _, fitted = full_model(n_classes)
    proba = fitted.predict_proba(given)
    for rows in (slice(0, 1), slice(17, 18), slice(3, 700), slice(None, None, -1), slice(0)):
        assert_array_equal(fitted.predict_proba(given[rows]), proba[rows])
    fusewise.save(fitted, tmp_path / "model.json")
    loaded = fusewise.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(given), proba)
    assert loaded.summary_ == fitted.summary_
    assert_array_equal(loaded.explain(given[:3])["probability"], proba[:3])


def test_the_order_of_rows_does_not_matter_where_only_their_context_differs():
    scores, y, site = specialists(600)
    votes, order = (scores[:, :, 1] > 0.5) * 1.0, np.random.default_rng(0).permutation(600)
    given = Predictions(votes, context={"site": site})
    first, second = (AutoFusion().fit(given[rows], y[rows]) for rows in (slice(None), order))
    assert first.context_
    assert_array_equal(first.predict_proba(given), second.predict_proba(given))


def test_a_file_whose_gate_reads_no_column_is_refused(tmp_path):
    path = tmp_path / "model.json"
    fusewise.save(full_model(2)[2], path)
    content = json.loads(path.read_text())
    content["state"]["model"]["gates"][0]["column"], content["checksum"] = 1, None
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        fusewise.load(path)


def test_only_absences_that_training_had_are_corrected():
    given, _, fitted = full_model(2)
    for source, is_corrected in ((0, True), (1, False)):
        rows = Predictions(given[1:7])
        rows.scores = np.where(np.arange(3)[:, None] == source, np.nan, rows.scores)
        reasons = fitted.explain(rows)
        assert np.array_equal(reasons["probability"], reasons["uncorrected"]) != is_corrected


def test_a_source_that_failed_is_not_taken_for_one_that_is_absent():
    given, _, fitted = full_model(2)
    model, left_out, rows = fitted._fusion.model, np.arange(3) == 0, given[::7]
    found = model.without(left_out).predict_in(rows.scores, fitted._fusion.context(rows))
    assert_array_equal(found, model.base._evidence.without(left_out).predict(rows.scores))


def test_a_new_category_gets_the_answer_without_context():
    scores, y, site = specialists(900)
    fitted = AutoFusion().fit(Predictions(scores, context={"site": SITES[site]}), y)
    new = Predictions(scores[:2], context={"site": ["south", "east"]})
    reasons = fitted.explain(new)
    assert_allclose(reasons["probability"][0], reasons["uncorrected"][0], atol=1e-6)
    with pytest.warns(FusewiseWarning, match='"site".*"east"'):
        fitted.predict_proba(new[:1])
    with pytest.raises(InputError, match='context "site"'):
        fitted.predict_proba(scores)


@pytest.mark.parametrize("combiner", [StackedFusion(), AutoFusion(monotone=True)])
def test_other_methods_say_that_they_leave_the_context_unused(combiner):
    scores, y, site = specialists(100)
    with pytest.warns(FusewiseWarning, match='does not use the context "site"'):
        found = combiner.fit(Predictions(scores, context={"site": site}), y).predict_proba(scores)
    assert_array_equal(found, combiner.fit(scores, y).predict_proba(scores))
