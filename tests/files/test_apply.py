"""`apply` writes what `blend` would, in parts, and `explain` finds one row."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

from fusewise import EvidenceFusion, PoolFusion, save
from fusewise.core._rules import make_combiner
from fusewise.core._table import METHODS
from fusewise.files.tables import _reading
from tests.samples import named_problem as problem


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(_reading, "_PART_BYTES", 800)
    monkeypatch.setattr(_reading, "_SMALLEST_PART", 800)


@pytest.fixture
def wide(write):
    """A saved evidence model, and the file of scores with what the model makes of them."""
    scores, y = problem(300, 2, 0)
    lone = {name: own[:, 1] for name, own in scores.items()}
    combiner = EvidenceFusion().fit(lone, y)
    save(combiner, "model.json")
    frame = pl.DataFrame({"id": [f"{n:04}" for n in range(300)], **lone})
    frame.write_parquet("wide.parquet")
    return frame, combiner, lone


def split(frame, change):
    for name in ("forest", "knn", "svm"):
        own = frame.select("id", p=name)
        (change(own) if name == "knn" else own).write_parquet(f"pred_{name}.parquet")


@pytest.mark.parametrize(
    "change",
    [
        lambda own: own,
        pl.DataFrame.reverse,
        lambda own: pl.concat([own[:170], own[170:].reverse()]),
    ],
)
def test_files_in_any_order_give_one_result(run, wide, small_parts, change):
    frame, combiner, lone = wide
    split(frame, change)
    assert run("apply model.json pred_*.parquet -o a.csv")[0] == 0
    assert run("apply model.json wide.parquet -o b.csv")[0] == 0
    expected = frame.select("id", prob_bee=combiner.predict_proba(lone)[:, 1]).write_csv()
    assert Path("a.csv").read_text() == Path("b.csv").read_text() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda own: own[:299], 'missing 1 of the ids in pred_forest.parquet (first: "0299"'),
        (lambda own: own.with_columns(pl.col("p").shift(-1)), 'row 300, column "p": the cell is'),
        (lambda own: own.drop("id")[:299], "its 299 rows cannot be matched by position to the 300"),
    ],
)
def test_a_late_fault_leaves_no_output(run, wide, small_parts, change, message):
    split(wide[0], change)
    code, printed = run("apply model.json pred_*.parquet -o a.csv")
    assert (code, list(Path().glob("*a.csv*"))) == (2, [])
    assert message in printed


def test_a_duplicate_is_found_however_far_from_its_twin(run, wide, small_parts):
    pl.concat([wide[0], wide[0][3]]).write_parquet("wide.parquet")
    code, printed = run("apply model.json wide.parquet -o a.csv")
    assert code == 2
    assert 'row 301: the id "0003" is duplicated (first on row 4)' in printed


def test_labels_and_evidence_columns(run, wide):
    _, combiner, lone = wide
    run("apply model.json wide.parquet -o a.parquet --write labels --evidence-columns")
    table, sets = pl.read_parquet("a.parquet"), combiner.predict_set(lone)
    assert table.columns == ["id", "label", "ignorance", "conflict", "plausible", "novelty"]
    assert table["label"].to_list() == combiner.decide(lone).tolist()
    assert (table["conflict"].to_numpy() == combiner.predict_mass(lone).conflict).all()
    assert table["plausible"].to_list() == ["|".join(combiner.classes_[row]) for row in sets]


@pytest.mark.parametrize("written", ["", "--write labels"])
def test_apply_remembers_how_blend_read_its_files(run, write, written):
    scores, y = problem(60, 2, 0)
    for name, own in scores.items():
        columns = {"key": np.arange(60), "site": np.arange(60) % 9, name: logit(own[:, 0])}
        write(f"oof_{name}.csv", {**columns, "truth": y})
        write(f"pred_{name}.csv", {**columns, name: columns[name] / 2})
    options = "--id key --target truth --group site --scale logits --positive ant --method evidence"
    line = f"blend --train oof_*.csv --test pred_*.csv -o a.csv --save model.json {options}"
    assert run(f"{line} {written}")[0] == 0
    assert run(f"apply model.json pred_*.csv -o b.csv {written}")[0] == 0
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert Path("a.csv").read_text().startswith("key,truth\n")


def test_classes_that_are_numbers_match_their_columns(run, write):
    save(PoolFusion().fit({"a": np.eye(3)}, [1, 2, 10]), "model.json")
    run(f"apply model.json {write('a.csv', 'id,10,1,2 | x,0.5,0.125,0.375')} -o b.csv")
    assert Path("b.csv").read_text() == "id,1,2,10\nx,0.125,0.375,0.5\n"
    assert "needs an evidence model" in run("apply model.json a.csv -o b.csv --evidence-columns")[1]


def test_explain_finds_its_row(run, wide, small_parts):
    _, combiner, lone = wide
    code, printed = run("explain model.json wide.parquet --row 0207")
    assert code == 0
    assert "Row 0207" in printed
    assert f"bee {combiner.predict_proba(lone)[207, 1]:.4g}" in printed
    assert 'has no row "207"' in run("explain model.json wide.parquet --row 207")[1]


def test_a_file_that_ends_early_is_absent_from_the_rest(run, wide, small_parts):
    frame, combiner, lone = wide
    split(frame, lambda own: own[:250])
    assert run("apply model.json pred_*.parquet -o a.parquet --allow-absent")[0] == 0
    lone["knn"][250:] = np.nan
    assert (
        pl.read_parquet("a.parquet")["prob_bee"].to_numpy() == combiner.predict_proba(lone)[:, 1]
    ).all()


def test_arrays_follow_the_classes_in_order_of_value(run, write):
    y = np.arange(44) % 11
    write("oof.npy", 0.45 * np.eye(11)[y] + 0.05)
    line = f"blend --train oof.npy --labels {write('y.npy', y)} --method mean --save model.json"
    assert run(f"{line} --trust oof")[0] == 0
    assert run("apply model.json oof.npy -o a.csv --write labels")[0] == 0
    assert pl.read_csv("a.csv")["label"].to_list() == y.tolist()


LIGHT = [name for name in METHODS if not name.startswith(("monotone", "plain-"))]


def test_models_of_arrays_are_applied_without_the_heavy_libraries(wide):
    for method in LIGHT:
        save(make_combiner(method).fit(*problem(60, 2, 0)), f"{method}.json")
    program = f"""
import sys
from fusewise.cli._app import main
for method in {LIGHT}:
    more = " --write labels" + " --evidence-columns" * (method in ("auto", "evidence"))
    assert main(f"apply {{method}}.json wide.parquet -o a.csv{{more}}".split()) == 0
    assert not {{"sklearn", "scipy", "numba"}} & set(sys.modules), method
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
