"""A new base rate without a refit."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression

from fusewise import (
    AutoFusion,
    FusewiseWarning,
    FusionClassifier,
    InputError,
    MonotoneFusion,
    PoolFusion,
    StackedFusion,
    blend,
)
from fusewise.cli._app import main
from fusewise.core._rules import make_combiner
from tests.export.test_export import in_onnx
from tests.samples import log_loss, saved_and_loaded

NAMES = np.array(["bad", "good", "other"])


def rows(n_rows, shares, seed):
    """Scores that know nothing of the shares, and class codes."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    noise = rng.normal(size=(n_rows, 3, len(shares)))
    return softmax(0.8 * (0.8 * np.eye(len(shares))[y][:, None] + noise), axis=2), y


EVEN, EVEN_Y = rows(1500, [0.5, 0.5], 0)
NEW, NEW_Y = rows(4000, [0.07, 0.93], 1)


def stack(**options):
    return StackedFusion(**options).fit(EVEN, NAMES[EVEN_Y])


@pytest.mark.parametrize("method", ["auto", "evidence", "scorecard", "monotone"])
def test_a_declared_or_fitted_rate_calibrates_a_fit_on_oversampled_rows(method):
    fusion = make_combiner(method).fit(EVEN, NAMES[EVEN_Y])
    before = log_loss(NEW_Y, fusion.predict_proba(NEW))
    for given in ([{"bad": 0.07, "good": 0.93}], [NEW, NAMES[NEW_Y]], [{"bad": "7%"}]):
        proba = fusion.set_prior(*given).predict_proba(NEW)
        assert proba[:, 0].mean() == pytest.approx(0.07, abs=0.01)
        assert log_loss(NEW_Y, proba) < 0.55 * before
    assert_allclose(fusion.class_prior_, [0.07, 0.93])
    for stored in (saved_and_loaded(fusion), pickle.loads(pickle.dumps(fusion))):
        assert_array_equal(stored.predict_proba(NEW), proba)
    assert_array_equal(fusion.predict_proba(NEW[:1]), proba[:1])


def test_it_is_one_offset_that_points_and_exports_follow(tmp_path):
    fusion = stack()
    before, trained = fusion.predict_proba(NEW)[:, 1], fusion.class_prior_[1]
    after = fusion.set_prior({"bad": 0.2}).set_prior({"bad": 0.07}).predict_proba(NEW)
    assert_allclose(logit(after[:, 1]) - logit(before), logit(0.93) - logit(trained))
    reasons = fusion.explain(NEW)
    assert_allclose(reasons.points.sum(axis=1) + reasons.base_points, logit(after[:, 1]))
    assert_allclose(in_onnx(fusion, NEW[:, :, 1], tmp_path)[0], after, atol=1e-9)


@pytest.mark.parametrize(
    "fusion", [AutoFusion(monotone=True), MonotoneFusion(fit_mode="exact")], ids=repr
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_monotone_guarantee_holds_to_the_last_bit(fusion, n_classes):
    scores, y = rows(600, np.full(n_classes, 1 / n_classes), 0)
    before = fusion.fit(scores, y).predict_proba(scores)
    low = fusion.set_prior({0: 0.02, 1: 0.98 if n_classes == 2 else 0.95}).predict_proba(scores)
    assert low[:, 1].mean() > before[:, 1].mean() + 0.2
    for step in (1e-15, 1e-3, 0.3):
        moved, given_up = scores.copy(), step * scores[:, 0, -1]
        moved[:, 0, 0] += given_up
        moved[:, 0, -1] -= given_up
        assert (fusion.predict_proba(moved)[:, 0] >= low[:, 0]).all()


def test_a_stale_cutoff_and_stale_sets_are_not_used():
    held, labels = NEW[:2000], NAMES[NEW_Y[:2000]]
    fusion = stack().set_cutoff(held, labels, precision=0.97).conformalize(held, labels)
    with pytest.warns(FusewiseWarning, match="held for the old base rate only"):
        fusion = saved_and_loaded(fusion.set_prior({"bad": 0.07}).set_prior(held, labels))
    assert fusion.cutoff_ is None
    with pytest.raises(InputError, match="cut-off held for the old base rate"):
        fusion.predict(NEW)
    with pytest.raises(InputError, match="needs calibration"):
        fusion.predict_set(NEW, coverage=0.9)
    assert len(fusion.decide(NEW, costs={("bad", "good"): 5})) == len(fusion.explain(NEW).score)
    assert np.mean(fusion.set_cutoff(held, rate=0.8).predict(held) == "good") == 0.8


def test_labels_tune_a_metrics_threshold_again():
    fusion = stack(metric="balanced_accuracy")
    assert fusion.set_prior(NEW, NAMES[NEW_Y]).threshold_ == pytest.approx(0.93, abs=0.02)


def test_an_ensemble_passes_it_on():
    model = FusionClassifier([("line", LogisticRegression())], combiner="stacking")
    model.fit(EVEN[:, :, 0], EVEN_Y)
    for given in ([{0: 0.07}], [NEW[:, :, 0], NEW_Y]):
        proba = model.set_prior(*given).predict_proba(NEW[:, :, 0])
        assert proba[:, 0].mean() == pytest.approx(0.07, abs=0.01)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"worse": 0.1}], 'names "worse"'),
        ([{"bad": 7}], "between 0 and 1"),
        ([{"bad": 0}], "between 0 and 1"),
        ([{"bad": 0.5, "good": 0.7}], "add up to 1.2"),
        ([{}], "add up to 0"),
        ([NEW], "with their labels"),
        ([0.07], "shares by class"),
        ([NEW[:3], ["good"] * 3], "at least two classes"),
    ],
)
def test_a_prior_that_cannot_be_meant_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        stack().set_prior(*given)


def test_a_fit_without_labels_has_no_rate_to_move_from():
    with pytest.raises(InputError, match="the fit had no labels"):
        PoolFusion().fit(EVEN).set_prior({0: 0.07})
    proba = PoolFusion().fit(EVEN).set_prior(NEW, NEW_Y).predict_proba(NEW)
    assert proba[:, 0].mean() == pytest.approx(np.mean(NEW_Y == 0), abs=1e-3)


def test_the_commands_take_it(tmp_path, monkeypatch, capsys):
    duckdb = pytest.importorskip("duckdb")
    monkeypatch.chdir(tmp_path)
    even, new = (pl.DataFrame(each[:, :, 1], schema=list("abc")) for each in (EVEN, NEW[:500]))
    even.with_columns(target=NAMES[EVEN_Y]).write_csv("oof.csv")
    new.write_csv("new.csv")
    blend = "blend --train oof.csv --method stacking --no-verdict --positive good"
    prior = "--prior bad=0.07"
    for line in (
        f"{blend} --cutoff recall=0.9 --save plain.json",
        f"{blend} {prior} --save moved.json --test new.csv -o 1.csv",
        "apply moved.json new.csv -o 2.csv",
        f"apply plain.json new.csv {prior} good=0.93 -o 3.csv",
        f"export plain.json --to sql {prior} -o 4.sql",
    ):
        assert main(line.split()) == 0
    expected = stack().set_prior({"bad": 0.07}).predict_proba(NEW[:500])[:, 1]
    for name in ("1.csv", "2.csv", "3.csv"):
        assert_allclose(pl.read_csv(name)[:, -1], expected, atol=1e-6)
    database = duckdb.connect().register("scores", {c.name: c.to_numpy() for c in new})
    found = database.sql((tmp_path / "4.sql").read_text()).fetchnumpy()
    assert_allclose(found["probability"], expected, atol=1e-6)
    assert "decision" not in found
    assert main(f"apply plain.json new.csv {prior} --write labels -o 5.csv".split()) == 2
    assert "cut-off held for the old base rate only, so" in capsys.readouterr().err
    assert main(f"{blend} {prior} --cutoff recall=0.9".split()) == 2


def test_a_model_with_a_voided_cutoff_can_be_checked_and_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, scores, y in (("oof", EVEN, EVEN_Y), ("new", NEW, NEW_Y)):
        table = pl.DataFrame(scores[:, :, 1], schema=list("abc"))
        table.with_columns(target=y).write_csv(f"{name}.csv")
    options = {"method": "scorecard", "metric": "f1", "prior": {0: 0.07}, "compare": ["mean"]}
    card = blend(train="oof.csv", test="new.csv", save="m.json", report="r.html", **options).fusion
    assert f"starts at {card.explain(NEW[:1]).base_points[0]:.4f}" in Path("r.html").read_text(
        "utf-8"
    )
    assert main(["check", "m.json", "new.csv", "--labels", "new.csv", "--compare", "m.json"]) == 0
