"""`fusewise cascade`, and `apply` on the scores heard so far."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import fusewise

COST = "--cost small=1 middle=4 large=20"
SKILL = {"small": 2.2, "middle": 2.5, "large": 3.0}


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    scores = {k: expit(s * (s * (y - 0.5) + rng.normal(size=n_rows))) for k, s in SKILL.items()}
    ids = [f"row{number}" for number in range(n_rows)]
    return pl.DataFrame({"id": ids, **scores, "label": np.array(["no", "yes"])[y]})


@pytest.fixture
def fitted(run):
    """Writes model.json and cascade.json, and gives new rows with the cascade's result on them."""
    rows, new = table(1500, 0), table(400, 1).drop("label")
    rows.write_csv("rows.csv")
    fusewise.save(fusewise.EvidenceFusion().fit(rows[list(SKILL)], rows["label"]), "model.json")
    assert run(f"cascade model.json rows.csv {COST} --save cascade.json").code == 0
    return new, fusewise.load("cascade.json").replay(new[list(SKILL)])


def test_it_prints_reports_and_saves(run, fitted):
    done = run(f"cascade cascade.json rows.csv {COST} --tolerance 0.05 --report page.html --json")
    figures = json.loads(done.out)
    assert figures["order"] == ["small", "middle", "large"]
    assert figures["cost"] < fusewise.load("cascade.json").cost_ < 0.4
    assert figures["accuracy"] > 0.9
    assert "at most 5% of its decisions" in " ".join(done.err.split())
    assert "Best fixed subset" in Path("page.html").read_text(encoding="utf-8")


def test_apply_leads_through_the_sources_file_by_file(run, fitted):
    new, expected = fitted
    wanted = new["id"]
    for turn, name in enumerate(SKILL, 1):
        assert len(wanted) == expected.asked[:, turn - 1].sum()
        new.filter(pl.col("id").is_in(wanted.implode()))["id", name].write_csv(f"{name}.csv")
        done = run("apply cascade.json", *(f"{k}.csv" for k in list(SKILL)[:turn]), "-o", "out.csv")
        out = pl.read_csv("out.csv")
        assert (out["label"].is_null() != out["next_source"].is_null()).all()
        wanted = out.filter(pl.col("next_source").is_not_null())["id"]
        assert ("Ask " in done.out) == (name != "large")
    assert out["label"].to_list() == expected.labels.tolist()


def test_an_empty_cell_is_yet_to_be_asked_unless_it_is_said_to_be(run, fitted):
    new, expected = fitted
    new.with_columns(middle=None, large=None).write_csv("wide.csv")
    is_open = expected.cost > 1
    for options, source in (("--allow-absent", "middle"), ("--asked middle", "large")):
        done = run(f"apply cascade.json wide.csv -o out.csv {options}")
        waits = pl.read_csv("out.csv")["next_source"].to_list()
        assert waits == [source if each else None for each in is_open]
    assert f"passed over in {is_open.sum()} rows" in done.out


def test_apply_takes_a_cascade_and_a_frame(fitted):
    new, expected = fitted
    assert fusewise.apply(fusewise.load("cascade.json"), new, output="out.parquet") == 400
    assert pl.read_parquet("out.parquet")["label"].to_list() == expected.labels.tolist()


def test_apply_loads_no_heavy_library(fitted):
    script = (
        "import sys; from fusewise.cli._app import main\n"
        "assert main(['apply', 'cascade.json', 'rows.csv', '-o', 'out.csv']) == 0\n"
        "assert not {'numba', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("column", "option"), [("patient_id", ""), ("ward", "--group ward")])
def test_groups_count_once(run, fitted, column, option):
    groups = pl.Series(column, [f"p{row // 15}" for row in range(1500)])
    table(1500, 0).with_columns(groups).write_csv("grouped.csv")
    run(f"blend --train grouped.csv --method stacking --no-verdict --save grouped.json {option}")
    for line in (f"model.json grouped.csv {option}", "grouped.json grouped.csv"):
        assert "these give 50 to test on" in " ".join(run(f"cascade {line} {COST}").out.split())
    assert "these give" not in run(f"cascade grouped.json rows.csv {COST}").out


def test_votes(run):
    rng = np.random.default_rng(0)
    words, y = np.array(["bad", "fair", "good"]), rng.integers(3, size=1500)
    cast = np.where(rng.random((5, 1500)) < 0.9, y, rng.integers(3, size=(5, 1500)))
    votes = pl.DataFrame({"id": range(1500), **dict(zip("abcde", words[cast], strict=True))})
    votes.write_csv("votes.csv")
    pl.DataFrame({"id": range(300), "label": words[y[:300]]}).write_csv("gold.csv")
    assert run("consensus votes.csv -o all.csv --save model.json").code == 0
    costs = "--cost a=1 b=2 c=3 d=9 e=9"
    done = run(f"cascade model.json votes.csv {costs} --labels gold.csv --save cascade.json")
    assert "Best single source" in done.out
    votes["id", "a", "b"].write_csv("heard.csv")
    assert run("apply cascade.json heard.csv -o out.csv").code == 0
    out, agree = pl.read_csv("out.csv"), votes["a"] == votes["b"]
    assert out["label"].filter(agree).to_list() == votes["a"].filter(agree).to_list()
    assert set(out["next_source"].filter(~agree)) == {"c"}


def test_bad_input_is_refused(run, fitted):
    fit, apply = "cascade model.json rows.csv", "apply cascade.json rows.csv -o out.csv"
    for line, message in [
        (f"{fit} --cost small=1 middle=4", 'no cost for "large"'),
        (f"{fit} {COST} tiny=1", '"tiny", which is no source'),
        (f"{fit} {COST} small=2", "twice"),
        (f"{fit} --cost small=-1 middle=4 large=20", "0 or more"),
        (f"{fit} --cost small=0,5 middle=4 large=20", "NAME=COST"),
        (f"{fit} --cost 1 4 20", "NAME=COST"),
        (f"{fit} {COST} --tolerance 2", "between 0 and 1"),
        (f"{fit} {COST} --save model.json", "model.json"),
        (f"{apply} --write probabilities", "no probabilities"),
        (f"{apply} --top 2", "no probabilities"),
        (f"{apply} --asked tiny", "--asked"),
        ("apply model.json rows.csv -o out.csv --asked small", "goes with a cascade"),
        ("check cascade.json rows.csv", "holds a cascade"),
    ]:
        done = run(line)
        assert (done.code, message in done.err) == (2, True), (line, done.err)
    assert not Path("out.csv").exists()
