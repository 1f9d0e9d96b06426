"""Exports of amounts, grades and labels, and reasons in SQL."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import fusewise
from fusewise import (
    EvidenceFusion,
    InputError,
    MonotoneFusion,
    MultiLabelFusion,
    OrdinalFusion,
    RegressionFusion,
    StackedFusion,
    to_sql,
)
from tests.export.test_export import in_onnx, in_sql, nullable
from tests.samples import make_book

pytestmark = pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")

RULES = ["auto", "mean", "recalibrated", "best-single"]
WORDS = ["low", "never", "mid", "high"]


@cache
def problem(form):
    """Scores with gaps, in one row of every source, and the truth."""
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(400, 3 if form == "labels" else 1))
    scores = amounts[:, None] + rng.normal(size=(400, 3, amounts.shape[1])) * [[0.4], [0.6], [0.9]]
    scores[rng.random((400, 3)) < 0.2] = scores[0] = np.nan
    if form == "labels":
        return expit(2 * scores), 1 * (amounts > 0.3)
    if form == "amounts":
        return 50 + 10 * scores[:, :, 0], 50 + 10 * amounts[:, 0]
    grades = np.array(WORDS)[[0, 2, 3]][np.digitize(amounts[:, 0], [-0.5, 0.5])]
    if form == "grades":
        return 1.5 + scores[:, :, 0], grades
    return softmax(-((1.5 + 1.4 * scores - np.arange(4)) ** 2), axis=2), grades


def in_both(database, fitted, scores, folder):
    names, rows = in_sql(database, fitted, nullable(scores))
    return dict(zip(names, zip(*rows, strict=True), strict=True)), in_onnx(fitted, scores, folder)


@pytest.mark.parametrize(
    "fusion",
    [*(RegressionFusion(rule=rule) for rule in RULES), RegressionFusion(metric="pinball@0.9")],
    ids=repr,
)
def test_amounts(database, fusion, tmp_path):
    scores, y = problem("amounts")
    table, (found,) = in_both(database, fusion.fit(scores, y), scores, tmp_path)
    assert_allclose([table["prediction"], found], [fusion.predict(scores)] * 2, rtol=1e-11)


def test_the_audits_repairs_are_made(database, tmp_path):
    scores, y = problem("amounts")
    scores = np.column_stack([scores[:, 0], -scores[:, 1], scores[:, 2], np.full(400, 3.0)])
    scores[10:50, 2] = -9999
    fusion = RegressionFusion().fit(scores, y)
    assert len(fusion._fusion.repairs.steps) == 3
    scores[1:9] = [[1e30, -50, 48, 7]] * 4 + [[1e9, -1e9, 1e9, 7]] * 4
    table, (found,) = in_both(database, fusion, scores, tmp_path)
    assert_allclose([table["prediction"], found], [fusion.predict(scores)] * 2, rtol=1e-11)
    assert 40 < found[1] < 60


@pytest.mark.parametrize(("rule", "labelled"), [("auto", True), ("best-single", True), ("mean", 0)])
def test_grades(database, rule, labelled, tmp_path):
    scores, y = problem("grades")
    fusion = OrdinalFusion(rule=rule, grades=WORDS).fit(scores, y if labelled else None)
    table, (proba, decision, blended) = in_both(database, fusion, scores, tmp_path)
    assert_array_equal(table["prediction"], fusion.predict(scores))
    assert_array_equal(fusion.classes_[decision.astype(int)], fusion.predict(scores))
    assert_allclose([table["blended"], blended], [fusion.explain(scores).blended] * 2, atol=1e-9)
    assert_allclose(proba, fusion.predict_proba(scores), atol=1e-9)


@pytest.mark.parametrize(("rule", "labelled"), [("auto", True), ("mean", True), ("mean", False)])
def test_probabilities_of_grades(rule, labelled, tmp_path):
    scores, y = problem("by grade")
    fusion = OrdinalFusion(rule=rule, grades=WORDS).fit(scores, y if labelled else None)
    proba, decision, _ = in_onnx(fusion, scores, tmp_path)
    assert_allclose(proba, fusion.predict_proba(scores), atol=1e-9)
    assert_array_equal(fusion.classes_[decision.astype(int)], fusion.predict(scores))


def shortfall(y, grades):
    return np.mean(np.where(grades < y, 5, 1) * np.abs(grades - y))


@pytest.mark.parametrize(("form", "metric"), [("grades", shortfall), ("by grade", "qwk")])
def test_a_grade_follows_the_blended_score_that_its_points_add_up_to(form, metric, tmp_path):
    scores, y = problem(form)
    fusion = OrdinalFusion(metric=metric, grades=WORDS).fit(scores, y)
    found = fusion.explain(scores)
    assert_allclose(found.points.sum(axis=1) + found.base_points, found.blended)
    assert_allclose(in_onnx(fusion, scores, tmp_path)[2], found.blended, atol=1e-9)
    seen = np.delete(WORDS, 1)
    assert_array_equal(seen[np.searchsorted(fusion.cuts_, found.blended)], found.prediction)


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize("rule", RULES[:3])
def test_labels(rule, n_labels, tmp_path):
    scores, y = (each[..., :n_labels] for each in problem("labels"))
    fusion = MultiLabelFusion(rule=rule, metric="macro_f1").fit(scores, y)
    proba, decision = in_onnx(fusion, scores, tmp_path)
    assert_allclose(proba, fusion.predict_proba(scores), atol=1e-9)
    assert_array_equal(decision, fusion.predict(scores))
    with pytest.raises(InputError, match="export the model to ONNX"):
        to_sql(fusion)


@cache
def explained(kind):
    if kind in ("amounts", "pinball", "grades"):
        scores, y = problem("grades" if kind == "grades" else "amounts")
        scores = pl.DataFrame(scores, schema=["bureau", "pd", "margin"])
    else:
        scores, y = make_book(1500)
    if kind == "stacking":
        scores = scores.fill_nan(600)
    fusion = {
        "scorecard": MonotoneFusion(fit_mode="scorecard", increasing={"bureau": False}),
        "stacking": StackedFusion(),
        "evidence": EvidenceFusion(),
        "amounts": RegressionFusion(),
        "pinball": RegressionFusion(metric="pinball@0.9"),
        "grades": OrdinalFusion(grades=WORDS),
    }[kind]
    return fusion.fit(scores, y), scores[:200]


@pytest.mark.parametrize(
    "kind", ["scorecard", "stacking", "evidence", "amounts", "pinball", "grades"]
)
def test_sql_gives_the_reasons_that_apply_gives(database, kind, tmp_path):
    fusion, scores = explained(kind)
    scores.fill_nan(None).with_row_index("id").write_csv(tmp_path / "new.csv")
    options = {"reasons": 2, "allow_absent": True, "on_fault": "warn"}
    fusewise.apply(fusion, tmp_path / "new.csv", output=tmp_path / "out.csv", **options)
    written = pl.read_csv(tmp_path / "out.csv")
    query = to_sql(fusion, dialect=database.dialect, reasons=2)
    names, rows = database.run(query, scores.columns, nullable(scores.to_numpy()))
    found = pl.DataFrame(rows, schema=names, orient="row", infer_schema_length=None)
    for rank in (1, 2):
        assert found[f"reason_{rank}"].to_list() == written[f"reason_{rank}"].to_list()
        assert_allclose(found[f"points_{rank}"], written[f"points_{rank}"], atol=1e-8)
    if kind in ("scorecard", "evidence"):
        is_absent = scores["bureau"].is_nan()
        assert "bureau (absent)" in found["reason_1"].filter(is_absent)
        assert "bureau" not in found["reason_1"].filter(is_absent)
        assert "bureau" in found["reason_1"].filter(~is_absent)
