"""Today's blend against yesterday's, its own out-of-fold file, and the few sources that count."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import fusewise
from fusewise import InputError
from fusewise.cli._app import main

TASKS = {
    "two": {},
    "three": {},
    "amounts": {"task": "regression"},
    "grades": {"task": "ordinal"},
    "labels": {"task": "multilabel"},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(kind="two", n_rows=600):
    """A training and a test file for each of four models. "new" knows what the others do not."""
    rng = np.random.default_rng(0)
    for part, count in (("oof", n_rows), ("pred", 80)):
        old, fresh, luck = rng.normal(size=(3, count, 3))
        level = old + fresh + 0.7 * luck
        truth = {
            "two": {"target": 1 * (level[:, 0] > 0)},
            "three": {"target": np.array(["x", "y", "z"])[level.argmax(axis=1)]},
            "amounts": {"target": level[:, 0]},
            "grades": {"target": np.digitize(level[:, 0], [-1, 1])},
            "labels": dict(zip("xyz", 1 * (level.T > 0), strict=True)),
        }[kind]
        for name, known in {"first": old, "second": old, "weak": 0.2 * old, "new": fresh}.items():
            said = known + 0.4 * rng.normal(size=known.shape)
            if kind in ("three", "labels"):
                chances = softmax(said, axis=1) if kind == "three" else expit(said)
                scores = dict(zip(["prob_x", "prob_y", "prob_z"], chances.T, strict=True))
            else:
                scores = {"score": expit(said[:, 0]) if kind == "two" else said[:, 0]}
            ids = {"id": [f"{part}-{row}" for row in range(count)]}
            columns = ids | (truth if part == "oof" else {}) | scores
            pl.DataFrame(columns).write_csv(f"{part}_{name}.csv")


def test_the_gain_over_a_saved_model_is_paired_in_the_same_folds(capsys):
    write()
    fusewise.blend(
        train=["oof_first.csv", "oof_second.csv"], save="models/old.json", no_verdict=True
    )
    assert main(["blend", "--train", "oof_*.csv", "--compare", "models/old.json", "--json"]) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    gain, scores = (
        found["gains_over_saved"]["old.json"],
        {m["name"]: m["score"] for m in found["methods"]},
    )
    assert gain["low"] > 0.05
    assert gain["estimate"] == pytest.approx(scores["old.json"] - scores["auto"])
    assert "this blend is better" in " ".join(printed.err.split())


@pytest.mark.parametrize("kind", TASKS)
def test_a_model_gains_nothing_over_itself_and_may_be_saved_over(kind):
    write(kind, 300)
    options = {"train": "oof_*.csv", "save": "model.json", "max_sources": 2, **TASKS[kind]}
    fusewise.blend(**options, no_verdict=True)
    gain = fusewise.blend(**options, compare=Path("model.json")).comparison.gains_over_saved
    assert gain["model.json"].low <= 0 <= gain["model.json"].high


def test_a_saved_model_that_cannot_be_refitted_is_refused():
    write()
    fusewise.blend(train="oof_*.csv", save="all.json", no_verdict=True)
    with pytest.raises(InputError, match=r'all\.json fuses "new", "weak", which the training'):
        fusewise.blend(train=["oof_first.csv", "oof_second.csv"], compare="all.json")
    write("amounts")
    with pytest.raises(InputError, match="same task"):
        fusewise.blend(train="oof_*.csv", compare="all.json", task="regression")


@pytest.mark.parametrize("kind", TASKS)
def test_the_out_of_fold_file_is_a_source_that_scores_as_the_verdict_said(kind):
    write(kind, 300)
    files = {"train": "oof_*.csv", "test": "pred_*.csv", **TASKS[kind]}
    first = fusewise.blend(**files, oof="oof_blend.csv", output="pred_blend.csv")
    second = fusewise.blend(**files, method="mean")
    (source,) = (each for each in second.comparison.sources if each.name == "blend")
    assert source.score == pytest.approx(
        first.comparison.score, rel=0.1 if kind == "grades" else 1e-9
    )
    assert not second.health.faulty


def test_rows_that_no_fold_tests_stay_empty():
    write(n_rows=300)
    pl.read_csv("oof_new.csv").with_row_index("day").write_csv("oof_new.csv")
    fusewise.blend(train="oof_*.csv", time="day", oof="blend.csv", no_verdict=True)
    table = pl.read_csv("blend.csv")
    assert table.columns == ["id", "target", "prob_1"]
    assert table["prob_1"].is_null().to_list() == [True] * 50 + [False] * 250


def test_a_blend_of_few_sources_is_applied_to_those_files_or_to_all(capsys):
    write()
    line = "blend --train oof_*.csv --test pred_*.csv --max-sources 2 -o a.csv --save m.json"
    assert main([*line.split(), "--report", "page.html"]) == 0
    kept = fusewise.load("m.json").sources_
    assert "new" in kept
    assert len(kept) == 2
    assert "How much each source counts: " in capsys.readouterr().out
    for files in ("pred_*.csv", [f"pred_{name}.csv" for name in kept]):
        fusewise.apply("m.json", files, output="b.csv")
        assert Path("b.csv").read_bytes() == Path("a.csv").read_bytes()
    with pytest.raises(InputError, match="takes no --max-sources"):
        fusewise.blend(train="oof_*.csv", method="mean", max_sources=2)
