import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fusewise.core._table import METHODS
from tests.samples import make_scores

BOTH = "blend --train oof_*.csv --test pred_*.csv"


@pytest.fixture
def files(run):
    scores, y = make_scores(340, 3)
    ids = [f"{row:04}" for row in range(340)]
    for source, name in enumerate("abc"):
        table = pl.DataFrame({"id": ids, "target": y, name: scores[:, source, 1]})
        table[:300].write_csv(f"oof_{name}.csv")
        table[300:].drop("target").write_csv(f"pred_{name}.csv")
    return scores[300:, :, 1]


def read(path):
    return pl.read_csv(path, infer_schema=False)


def test_the_default_blend_gives_a_verdict_and_a_model_that_apply_repeats(run, files):
    done = run(f"{BOTH} -o fused.csv --save model.json --json")
    outcome = json.loads(done.out)
    assert outcome["verdict"] == "fusion_helps"
    assert sum(outcome["chosen"].values()) == pytest.approx(1)
    assert "oof_a.csv" in done.err
    assert read("fused.csv")["id"].to_list() == read("pred_a.csv")["id"].to_list()
    assert run("apply model.json pred_c.csv pred_a.csv pred_b.csv -o again.csv").code == 0
    assert Path("again.csv").read_bytes() == Path("fused.csv").read_bytes()


@pytest.mark.parametrize("method", ["evidence", "monotone-exact", "weighted-majority-vote"])
def test_shuffling_any_file_changes_neither_results_nor_figures(run, files, method):
    before = run(f"{BOTH} -o before.csv --json --method", method).out
    for seed, path in enumerate(Path().glob("*_?.csv")):
        read(path).sample(fraction=1, shuffle=True, seed=seed).write_csv(path)
    after = run(f"{BOTH} -o after.csv --json --method", method).out
    assert read("after.csv").sort("id").equals(read("before.csv"))
    assert json.loads(after)["score"] == pytest.approx(json.loads(before)["score"], abs=1e-12)


def test_test_files_alone_are_averaged(run, files):
    assert "no verdict" in run("blend --test pred_*.csv -o fused.csv").out
    assert run("blend --test pred_*.csv").out == Path("fused.csv").read_text()
    assert_allclose(pl.read_csv("fused.csv").to_series(1), files.mean(axis=1))


def test_labels_follow_the_tuned_threshold(run, files):
    line = f"{BOTH} --method stacking --metric f1"
    threshold = json.loads(run(line, "-o", "proba.csv", "--json").out)["threshold"]
    run(line, "-o", "labels.csv", "--write", "labels")
    proba, labels = (pl.read_csv(name).to_series(1) for name in ("proba.csv", "labels.csv"))
    assert labels.to_list() == (proba > threshold).cast(int).to_list()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("blend", "There is no input"),
        (f"{BOTH} -o kept.csv --method best", "Unknown method 'best'"),
        (f"{BOTH} -o kept.csv --metric auc", "roc_auc"),
        (f"{BOTH} -o kept.csv --seed -1", "seed"),
        (f"{BOTH} -o kept.csv --method mean --monotone", "no monotone guarantee"),
        (f"{BOTH} -o kept.csv --method mean --evidence-columns", "needs an evidence model"),
        (f"{BOTH} -o pred_a.csv", "input"),
        ("blend --train oof_*.csv -o kept.csv", "--test"),
        ("blend --test pred_*.csv -o kept.csv --method auto", "learns from labels"),
        ("blend --test pred_*.csv -o kept.csv --report r.html", "needs labelled rows"),
        ("blend --train oof_*.csv --test pred_a.csv -o kept.csv", '"b"'),
    ],
)
def test_bad_requests_exit_with_one_message_and_touch_nothing(run, files, line, message):
    Path("kept.csv").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(line)
    assert (done.code, done.err.count("Error:")) == (2, 1)
    assert message in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_methods_lists_the_whole_table(run):
    assert set(METHODS) <= set(run("methods").out.split())


def test_the_exact_fit_makes_its_130_errors_on_a_real_competition(run, shared):
    train = sorted((shared / "data/wild/mallorn").glob("oof_*.csv"))
    done = run(
        "blend --method monotone-exact --write labels -o fused.csv --train",
        *train,
        "--test",
        *train,
    )
    assert "130 errors on 3,043" in done.out
    assert (
        np.sum(
            pl.read_csv("fused.csv")["target"].to_numpy()
            != pl.read_csv(train[0])["target"].to_numpy()
        )
        == 130
    )
