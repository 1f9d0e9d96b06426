"""The scorecard: its solver, its guarantee, and what it learns."""

import json
import subprocess
import sys
import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, logit

import fusewise
from fusewise import FusewiseWarning, InputError, MonotoneFusion
from fusewise.methods.monotone.scorecard._newton import NodeRegression, log_losses
from fusewise.methods.monotone.scorecard._terms import SourceTerms, intercept_term, pair_term
from tests.samples import log_loss, make_book, make_scores

FALLING = {"bureau": False}


def scorecard(**options):
    return MonotoneFusion(fit_mode="scorecard", **options)


@cache
def fitted():
    book, y = make_book(6000)
    return scorecard(increasing=FALLING).fit(book, y)


def test_the_solver_finds_the_optimum_of_the_dense_problem():
    book, y = make_book(400)
    y, weight = y == 1, np.random.default_rng(0).uniform(0.2, 2, 400)
    sources = [
        SourceTerms(book[name].to_numpy(), name == "pd", y, weight, 0.5)
        for name in book.columns[:2]
    ]
    terms = [intercept_term(400), *(s.curve for s in sources), pair_term(*sources, slice(None))]
    found = NodeRegression(terms, y, weight).fitted([term.centre for term in terms], [2.0] * 4)
    design = np.hstack([np.einsum("ij,ijk->ik", t.shares, t.basis[t.nodes]) for t in terms])
    centre, precision, signed = (
        np.concatenate([getattr(t, name) for t in terms])
        for name in ("centre", "precision", "signed")
    )
    precision[precision == 0] = 2

    def loss(at):
        pull = precision * (at - centre)
        value = weight @ log_losses(design @ at, y) + pull @ (at - centre) / 2
        return value, (weight * (expit(design @ at) - y)) @ design + pull

    best = minimize(loss, centre, jac=True, bounds=[(None if s else 0, None) for s in signed])
    assert loss(np.concatenate(found))[0] == pytest.approx(best.fun, abs=0.05)
    assert np.concatenate(found)[~signed].min() == 0


def test_no_rise_lowers_the_result_by_one_ulp():
    card, rng = fitted(), np.random.default_rng(0)
    assert card.pairs_
    rows = make_book(12, seed=1)[0].to_numpy()
    rows[:3] = np.where(np.eye(3), np.nan, rows[:3])
    for source, (name, curve) in enumerate(card.curves_.items()):
        spots = np.append(curve.scores, rng.uniform(curve.scores[0], curve.scores[-1], 40))
        steps = spots[:, None] + np.spacing(spots)[:, None] * np.arange(-6, 7)
        steps = np.sort(np.append(steps, [-1.7e308, 1.7e308]))
        grid = np.repeat(rows, len(steps), axis=0)
        grid[:, source] = np.tile(steps.clip(0, 1) if name == "pd" else steps, len(rows))
        rises = np.diff(card.predict_proba(grid).reshape(len(rows), -1, 2), axis=1)
        rises *= -1 if name in FALLING else 1
        assert rises[..., 1].min() == 0 == rises[..., 0].max()
        assert rises[..., 1].sum(axis=1).min() > 0


def test_an_absence_says_what_it_said_in_training():
    book, y = make_book(20_000, seed=1)
    absent, risk = book["bureau"].is_nan().to_numpy(), fitted().predict_proba(book)[:, 1]
    assert y[absent].mean() > y.mean() + 0.2
    assert risk[absent].mean() == pytest.approx(y[absent].mean(), abs=0.03)


def test_a_source_that_is_left_out_is_worth_no_points():
    model, rows = fitted()._fusion.model, make_book(2000, seed=1)[0].to_numpy().copy()
    rows[:, 0] = np.nan
    assert model.source_points(rows)[:, 0].mean() > 0.5
    assert not model.without(np.array([True, False, False])).source_points(rows)[:, 0].any()


@pytest.mark.parametrize("source", range(3))
def test_the_mean_risk_survives_the_loss_of_a_source(source):
    (book, y), is_out = make_book(6000), np.arange(3) == source
    rows = np.where(is_out, np.nan, book.to_numpy())
    risk = expit(fitted()._fusion.model.without(is_out).log_odds(rows))
    assert risk.mean() == pytest.approx(y.mean(), abs=0.01)
    if source:  # which was never absent in training
        reasons = fitted().explain(rows)
        assert_allclose(reasons.probability[:, 1], risk)
        assert_allclose(expit(reasons.points.sum(axis=1) + reasons.base_points), risk)
        assert not reasons.points[:, source].any()


def test_only_the_pairs_that_help_are_kept():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(6000, 6))
    both = rng.random(6000) < expit(2.5 * z[:, [1, 4]].min(axis=1) + z[:, 0] + z[:, 2])
    assert scorecard().fit(z, both).pairs_ == [("source 2", "source 5")]
    assert scorecard().fit(z, rng.random(6000) < expit(z.sum(axis=1) / 2)).pairs_ == []


def test_curves_are_in_the_units_of_the_scores():
    curve = fitted().curves_["bureau"]
    assert (np.diff(curve.scores) > 0).all()
    assert (np.diff(curve.points) <= 1e-12).all()
    assert 300 <= curve.scores[0] < curve.scores[-1] <= 850
    assert curve.points[0] > 0 > curve.points[-1]
    assert curve.absent > 0.5


@pytest.mark.parametrize(
    "change", [lambda x: x * 1e-30 + 2e-23, lambda x: x * 1e120, lambda x: x - 1e7]
)
def test_the_unit_of_a_score_does_not_matter(change):
    book, y = make_book(1500)
    book = book.with_columns(margin=pl.col("margin") * 1e6)
    expected = scorecard(increasing=FALLING).fit(book, y).predict_proba(book)
    changed = book.with_columns(margin=change(pl.col("margin")))
    found = scorecard(increasing=FALLING).fit(changed, y).predict_proba(changed)
    assert log_loss(y, found) == pytest.approx(log_loss(y, expected), abs=0.004)


def test_a_heavy_tail_and_a_sentinel_cost_little():
    (book, y), (new, truth) = make_book(6000), make_book(6000, seed=1)

    def skewed(rows):
        wild = np.where(np.arange(6000) % 500, np.exp(3 * rows["margin"].to_numpy()), 1e12)
        return rows.with_columns(margin=wild)

    proba = scorecard(increasing=FALLING).fit(skewed(book), y).predict_proba(skewed(new))
    assert log_loss(truth, proba) < log_loss(truth, fitted().predict_proba(new)) + 0.006


def test_weights_count_as_copies_do():
    book, y = make_book(3000)
    weighted = scorecard(increasing=FALLING).fit(book, y, 1 + 3 * y).predict_proba(book)[:, 1]
    assert np.average(weighted, weights=1 + 3 * y) == pytest.approx(
        np.average(y, weights=1 + 3 * y), abs=1e-3
    )


def test_groups_keep_near_copies_of_a_row_from_vouching_for_each_other():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 4))
    y, rows = rng.random(300) < expit(z.sum(axis=1) / 2), np.arange(300).repeat(10)
    near = z[rows] + rng.normal(0, 0.01, (3000, 4))
    grouped, found, fooled = (
        len(scorecard().fit(near, y[rows], groups=g).pairs_) for g in (rows, None, np.arange(3000))
    )
    assert max(grouped, found) < 3 < fooled


@pytest.mark.filterwarnings("ignore:.*separate the classes")
def test_sources_without_information_and_tiny_samples_are_fitted():
    book, y = make_book(300)
    book = book.with_columns(
        never=pl.lit(np.nan),
        constant=7.0,
        flag=pl.Series(y * 1.0),
        rare=pl.Series([5.0] + [np.nan] * 299),
    )
    card = scorecard(increasing=FALLING, trust="flag").fit(book, y)
    assert (card.predict(book) == y).all()
    assert np.abs(card.explain(book.with_columns(never=0.3)).points[:, 3:5]).max() < 1e-9
    assert np.diff(scorecard().fit([[3.0], [9.0]], [0, 1]).predict_proba([[3.0], [9.0]])[:, 1]) > 0


def test_the_first_class_can_be_the_positive_one():
    book, y = make_book(6000)
    card = scorecard(increasing=FALLING, pos_label="bad").fit(book, np.where(y, "bad", "good"))
    assert np.abs(card.predict_proba(book)[:, 0] - fitted().predict_proba(book)[:, 1]).mean() < 0.01
    reasons = card.explain(book)
    assert_allclose(
        reasons.points.sum(axis=1) + reasons.base_points,
        logit(reasons.probability[:, 0]),
        atol=1e-8,
    )


def test_a_contradicted_direction_is_kept_flattened_and_warned_of():
    book, y = make_book(3000)
    with pytest.warns(FusewiseWarning, match=r"\"bureau\" .* less likely.*\{'bureau': False\}"):
        card = scorecard(increasing={"bureau": True}).fit(book, y)
    assert np.diff(card.curves_["bureau"].points).min() + 1e-12 >= 0
    assert np.ptp(card.curves_["bureau"].points) < 0.1
    with warnings.catch_warnings(action="error"):
        scorecard(increasing=FALLING).fit(book, y)


def test_a_score_beyond_the_training_range_counts_as_its_end_and_is_marked():
    highest = fitted().curves_["bureau"].scores[-1]
    reasons = fitted().explain([[highest, 0.1, 0.0], [1e9, 0.1, 0.0], [np.nan, 0.1, -99.0]])
    assert_array_equal(reasons.probability[0], reasons.probability[1])
    assert reasons.beyond_range.tolist() == [
        [False] * 3,
        [True, False, False],
        [False, False, True],
    ]
    with pytest.raises(InputError, match='"pd" at row 1 is 7'):
        fitted().predict_proba([[700, 7, 0.0]])


def test_more_than_two_classes_are_refused():
    with pytest.raises(InputError, match=r'two classes.*"monotone"'):
        scorecard().fit(*make_scores(n_classes=3))


def test_the_model_file_opens_with_numpy_alone(tmp_path):
    fusewise.save(fitted(), path := tmp_path / "card.json")
    assert fusewise.load(path).pairs_ == fitted().pairs_
    script = (
        "import sys; from fusewise.files.model._opening import open_model\n"
        f"open_model({json.dumps(str(path))})\n"
        "assert not {'numba', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_loan_book(shared, tmp_path):
    book = pl.read_csv(shared / "data/extra/loan_book.csv.gz")
    scores, y = book["bureau", "pd", "points"], book["target"].to_numpy()
    card = scorecard(increasing={"bureau": False, "points": False}).fit(scores[:20_000], y[:20_000])
    proba, truth = card.predict_proba(scores[20_000:]), y[20_000:]
    absent = scores[20_000:]["bureau"].is_null().to_numpy()
    assert log_loss(truth, proba) < 0.281
    assert proba[absent, 1].mean() == pytest.approx(truth[absent].mean(), abs=0.02)
    fusewise.save(card, tmp_path / "card.json")
    assert (tmp_path / "card.json").stat().st_size < 20_000


def test_many_sources_in_sweeps_come_near_one_fit_to_all(monkeypatch):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1500, 1)) + rng.normal(size=(1500, 32))
    y = rng.random(1500) < expit(2 * (z[:, 0] > 0) + z[:, 1:9].mean(axis=1) - 1)
    in_sweeps = scorecard().fit(z, y).predict_proba(z)
    monkeypatch.setattr("fusewise.methods.monotone.scorecard._newton._MOST_AT_ONCE", 99)
    assert np.abs(scorecard().fit(z, y).predict_proba(z) - in_sweeps).mean() < 0.005


def test_more_than_a_thousand_sources_are_refused():
    scores, y = make_scores(40, 1001)
    with pytest.raises(InputError, match="at most 1,000 sources"):
        scorecard().fit(scores, y)
