"""The commands that start from a table of features."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier

from fusewise.evaluation import _benchmark
from fusewise.learners._pools import POOLS


def write_table(path, n_rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    codes = np.arange(n_rows) % len(classes)
    pl.DataFrame(
        {
            "customer_id": [f"{row:03}" for row in range(n_rows)],
            "size": pl.Series(2 * codes + rng.normal(size=n_rows)).scatter([1, 5], None),
            "colour": rng.choice(["red", "green", ""], n_rows),
            "outcome": np.array(classes)[codes],
        }
    ).write_csv(path)


@pytest.mark.parametrize("classes", [["0", "1"], ["stays", "leaves"], ["1", "2"], ["a", "b", "c"]])
def test_blend_reads_what_predict_oof_writes(run, classes):
    write_table("train.csv", 60, classes)
    write_table("test.csv", 30, classes, seed=1)
    assert run("predict-oof train.csv --target outcome --test test.csv --folds 2 -o p").code == 0
    done = run(
        "blend --train p/oof_*.csv --test p/pred_*.csv --method greedy",
        "--write",
        "labels",
        "-o",
        "out.csv",
        "--json",
    )
    assert len(json.loads(done.out)["sources"]) == 4
    fused, truth = (pl.read_csv(name, infer_schema=False) for name in ("out.csv", "test.csv"))
    assert fused.to_series(0).to_list() == truth["customer_id"].to_list()
    assert (fused.to_series(1) == truth["outcome"]).mean() > 0.6


@pytest.mark.parametrize(("target", "message"), [("result", '"size", "colour"'), ("size", "size")])
def test_a_wrong_target_is_refused(run, target, message):
    write_table("train.csv", 60, ["a", "b"])
    done = run("predict-oof train.csv -o p --target", target)
    assert (done.code, message in done.err, Path("p").exists()) == (2, True, False)


def test_an_interrupted_benchmark_resumes_to_the_unbroken_result(run, monkeypatch):
    write_table("first.csv", 60, ["a", "b"])
    write_table("[bold].csv", 60, ["a", "b", "c"])
    line = "benchmark first.csv [bold].csv --target outcome --splits 1 --folds 2"
    line += " --methods mean greedy min"
    unbroken = run(line, "-o", "unbroken")
    assert "[bold]" in unbroken.out
    assert "Friedman" in unbroken.out

    calls, real = [], _benchmark.clone

    def interrupting(*arguments, **options):
        calls.append(arguments)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(_benchmark, "clone", interrupting)
    assert run(line, "-o", "resumed", "--resume", "kept").code == 130
    assert not Path("resumed").exists()
    assert run(line, "-o", "resumed", "--resume", "kept").code == 0
    assert len(calls) == 7
    for name in ("scores.csv", "tests.csv", "ranks.png"):
        assert Path("resumed", name).read_bytes() == Path("unbroken", name).read_bytes()


def test_the_order_of_a_tables_columns_changes_no_prediction(run):
    write_table("a.csv", 40, ["0", "1"])
    pl.read_csv("a.csv", infer_schema=False)[:, ::-1].write_csv("b.csv")
    for name in "ab":
        assert run(f"predict-oof {name}.csv --target outcome --folds 2 -o {name}").code == 0
    first, second = ([p.read_text() for p in sorted(Path(name).glob("*.csv"))] for name in "ab")
    assert first == second


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("demo out", "fused.csv"),
        ("demo out", "pred_knn.csv"),
        ("predict-oof t.csv --target outcome -o out", "oof_forest.csv"),
        ("predict-oof t.csv --target outcome -o out", "pred_forest.csv"),
        ("benchmark t.csv --target outcome -o out", "scores.csv"),
        ("reproduce guz2011 --data-dir sets --datasets t -o out", "guz2011-t-curves.png"),
    ],
)
def test_a_name_that_a_command_chooses_never_replaces_the_users_file(run, line, name):
    for folder in ("out", "sets"):
        Path(folder).mkdir()
    write_table("t.csv", 60, ["a", "b"])
    pl.read_csv("t.csv").rename({"outcome": "target"}).write_csv("sets/t.csv")
    Path("out", name).write_text("mine")
    done = run(line)
    assert (done.code, name in done.err) == (2, True)
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {name: "mine"}


def test_a_rerun_replaces_its_own_files_and_removes_those_that_no_longer_match(run, monkeypatch):
    for pool in ("fast", "guz2011"):
        monkeypatch.setitem(POOLS, pool, lambda seed, pool=pool: [(pool, DummyClassifier())])

    def files_after(options):
        assert run(f"predict-oof t.csv --target outcome -o out {options}").code == 0
        return sorted(path.stem for path in Path("out").glob("*.csv"))

    write_table("t.csv", 60, ["a", "b"])
    assert files_after("--test t.csv") == ["oof_fast", "pred_fast"]
    assert len(files_after("--test t.csv --pool guz2011")) == 4
    write_table("t.csv", 60, ["b", "a"])
    Path("out/pred_guz2011.csv").write_text("edited")
    assert files_after("") == ["oof_fast", "pred_guz2011"]


@pytest.mark.parametrize(
    ("options", "written", "least"),
    [
        ("--target price", "price", 0.8),
        ("--target stars --task ordinal", "stars", 0.7),
        ("--target size --grades small medium large", "stars", 0.7),
        ("--target cheap --target tall", "tall", 0.7),
        ("--target tags --task multilabel", "tall", 0.7),
    ],
)
def test_the_next_command_that_is_printed_fuses_other_targets(run, options, written, least):
    u, v = np.random.default_rng(0).normal(size=(2, 120))
    stars = np.digitize(u, [-0.5, 0.5])
    truth = pl.DataFrame(
        {
            "price": 100 + 10 * u + v,
            "stars": stars + 1,
            "size": np.array(["small", "medium", "large"])[stars],
            "cheap": 1 * (u < 0),
            "tall": 1 * (v > 0),
            "tags": np.char.add(np.where(u < 0, "cheap ", ""), np.where(v > 0, "tall", "")),
        }
    )
    noisy = pl.DataFrame(np.random.default_rng(1).normal([u, v], 0.3).T, schema=["u", "v"])
    noisy.hstack(truth[[c for c in truth.columns if c in options.split()]]).write_csv("t.csv")
    done = run(f"predict-oof t.csv --test t.csv --folds 2 -o p {options}")
    assert run(done.out.split("fusewise ")[-1], "--no-verdict").code == 0
    fused = pl.read_csv("fused.csv").drop("id")
    column = {"price": fused.columns[0], "tall": "tall"}.get(written, fused.columns[-1])
    assert np.corrcoef(fused[column], truth[written])[0, 1] > least
