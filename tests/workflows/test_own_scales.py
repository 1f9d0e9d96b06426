"""A score on a scale of its own is the same number in files, in Python and in SQL."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fusewise
from fusewise import InputError
from tests.samples import make_scores

pytestmark = pytest.mark.filterwarnings("ignore:.*is no probability")

SCORES, Y = make_scores(200)
RISK, BUREAU = SCORES[:, 0, 1], 850 - 550 * SCORES[:, 1, 1]
TARGET = np.where(Y, "bad", "good")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(start, source, **columns):
    pl.DataFrame({"id": range(200), **columns}).write_csv(f"{start}_{source}.csv")


def blend(train, test, **options):
    write("oof", "model", prob_bad=RISK, target=TARGET)
    write("pred", "model", prob_bad=RISK)
    write("oof", "bureau", **train)
    write("pred", "bureau", **test)
    files = {"train": "oof_*.csv", "test": "pred_*.csv"}
    return fusewise.blend(**files, positive="bad", no_verdict=True, **options)


@pytest.mark.parametrize(
    "options", [{"method": "stacking"}, {"method": "scorecard", "decreasing": "bureau"}]
)
def test_a_name_for_the_other_class_changes_nothing(options):
    plain = blend({"score": BUREAU}, {"score": BUREAU}, **options).table["target"]
    named = blend({"score_good": BUREAU}, {"score_good": BUREAU}, **options)
    assert_allclose(named.table["target"], plain)
    in_python = named.fusion.predict_proba(pl.DataFrame({"bureau": BUREAU, "model": RISK}))
    assert_allclose(in_python[:, 0], plain)
    fusewise.apply(named.fusion, "pred_*.csv", output="again.csv")
    assert_allclose(pl.read_csv("again.csv")["target"], plain)


def test_the_other_class_at_test_time_is_refused():
    with pytest.raises(InputError, match=r'"bad" where training had "good".*cannot be turned'):
        blend({"score_good": BUREAU}, {"score_bad": 1150 - BUREAU}, method="stacking")


@pytest.mark.parametrize(
    ("column", "values", "options"),
    [
        ("prob_good", 1 - SCORES[:, 1, 1], {}),
        ("logit_good", np.log(SCORES[:, 1, 0] / SCORES[:, 1, 1]), {"scale": "logits"}),
        ("score_good", BUREAU, {}),
    ],
)
def test_exports_take_a_column_of_the_other_class_as_it_was_in_training(column, values, options):
    duckdb, runtime = pytest.importorskip("duckdb"), pytest.importorskip("onnxruntime")
    result = blend({column: values}, {column: values}, method="stacking", **options)
    expected, given = result.table[:, -1], {"model": RISK, "bureau": values}
    database = duckdb.connect().register("scores", given)
    found = database.sql(fusewise.to_sql(result.fusion)).fetchnumpy()["probability"]
    assert_allclose(found, expected, atol=1e-9)
    fusewise.to_onnx(result.fusion, "model.onnx")
    scores = np.column_stack([given[name] for name in result.fusion.sources_])
    found = runtime.InferenceSession("model.onnx").run(None, {"scores": scores})[0]
    assert_allclose(found[:, 0], expected, atol=1e-9)
