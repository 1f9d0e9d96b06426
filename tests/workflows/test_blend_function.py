"""`fusewise.blend` and `fusewise.apply` do what the commands do."""

import json
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fusewise
from fusewise.cli._app import main
from fusewise.runtime._progress import progress
from fusewise.workflows import _compare
from tests.samples import make_scores, saved_and_loaded

SCORES, Y = make_scores(150)
FILES = {"train": "train.csv", "test": "test.csv"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = dict(zip("abc", SCORES[:, :, 1].T, strict=True))
    pl.DataFrame({"id": range(150), "target": Y, **columns}).write_csv("train.csv")
    pl.DataFrame({"id": range(150), **columns}).write_csv("test.csv")


def test_the_functions_and_the_command_agree(capsys):
    result = fusewise.blend(**FILES, method="stacking", metric="mcc", output="a.csv", save="m.json")
    assert fusewise.apply(result.fusion, "test.csv", output="b.csv") == 150
    assert capsys.readouterr().out == ""
    line = "blend --train train.csv --test test.csv --method stacking --metric mcc -o c.csv --json"
    assert main(line.split()) == 0
    assert json.loads(capsys.readouterr().out) == result.to_dict()
    assert len({Path(name).read_bytes() for name in ("a.csv", "b.csv", "c.csv")}) == 1
    with pytest.raises(TypeError, match='no option "tarjet"'):
        fusewise.blend(**FILES, tarjet="y")


def test_an_interrupted_verdict_loses_neither_the_output_nor_the_model(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(_compare, "compare_rows", interrupt)
    line = "blend --train train.csv --test test.csv --method mean -o a.csv --save m.json"
    assert main(line.split()) == 130
    assert_allclose(
        pl.read_csv("a.csv")["target"], fusewise.load("m.json").predict_proba(SCORES)[:, 1]
    )
    assert main([*line.split(), "--no-verdict"]) == 0
    assert main([*line.split(), "--no-verdict", "--report", "r.html"]) == 2


def test_a_step_that_reports_nothing_still_shows_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr("fusewise.runtime._progress._SECONDS_TO_FIRST_LINE", 0.0)
    told = ""
    with fusewise.show_progress(), progress("Thinking"):
        for _ in range(2000):
            if told := told + capsys.readouterr().err:
                break
            time.sleep(0.01)
    assert told.startswith("Thinking")


def test_a_mean_takes_the_users_weights(capsys):
    line = "blend --train train.csv --test test.csv -o a.csv --source-weights c=1 a=3 b=0"
    assert main(line.split()) == 0
    expected = SCORES[:, :, 1] @ [0.75, 0, 0.25]
    assert_allclose(pl.read_csv("a.csv")["target"], expected)
    assert "with weighted-mean" in " ".join(capsys.readouterr().out.split())
    fusion = saved_and_loaded(fusewise.PoolFusion(weights=np.array([3, 0, 1])).fit(SCORES))
    assert_allclose(fusion.predict_proba(SCORES)[:, 1], expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("a=1 b=1", "Give a number for each source"),
        ("a=1 b=-1 c=1", "none negative"),
        ("a=1 a=2", "each source once"),
        ("3 1 1", "as in xgb=3"),
        ("a=1 b=1 c=1 --method median", "takes no weights"),
        ("a=1 b=1 c=1 --method auto", "takes no --source-weights"),
    ],
)
def test_unusable_weights_are_refused(capsys, options, cause):
    assert main(f"blend --train train.csv --source-weights {options}".split()) == 2
    assert cause in capsys.readouterr().err
