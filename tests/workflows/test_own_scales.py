"""A score on a scale of its own is the same number in files, in Python and in SQL."""

import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fusewise
from fusewise import FusewiseWarning, InputError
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


def test_an_export_warns_of_a_probability_that_the_reader_turned():
    pytest.importorskip("sqlglot")
    safe = {"prob_good": 1 - SCORES[:, 1, 1]}
    with pytest.warns(FusewiseWarning, match='"bureau" gave the other class'):
        fusewise.to_sql(blend(safe, safe, method="stacking").fusion)
    fusion = blend({"score_good": BUREAU}, {"score_good": BUREAU}, method="stacking").fusion
    with warnings.catch_warnings():
        warnings.simplefilter("error", FusewiseWarning)
        fusewise.to_sql(fusion)
