"""`fusewise watch`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fusewise
from fusewise.cli._app import main

pytestmark = pytest.mark.filterwarnings("always::fusewise.FusewiseWarning")


def table(n_rows, seed, strengths):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n_rows)
    seen = np.array(strengths) * (y[:, None] - 0.5) + random.normal(size=(n_rows, 3))
    odds = seen * [2, 1, 0.5]
    frame = pl.DataFrame(1 / (1 + np.exp(-odds)), ["a", "b", "c"], orient="row")
    ids = [f"{row:04}" for row in range(n_rows)]
    return frame.with_columns(id=pl.Series(ids), target=pl.Series(np.where(y, "yes", "no")))


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """Three days of 400 rows, on which the best source has become the worst."""
    monkeypatch.chdir(tmp_path)
    table(1000, 0, (2, 1, 0.5)).write_csv("oof.csv")
    fusewise.blend(train="oof.csv", method="evidence", no_verdict=True, save="m.json")
    rows = table(1200, 1, (0.5, 1, 2))
    for day, part in enumerate(rows.iter_slices(400)):
        part.drop("target").write_csv(f"day{day}.csv")
        part.select("id", "target").reverse().write_csv(f"labels{day}.csv")
    return rows


@pytest.fixture
def watch(capsys):
    def run(words):
        code, said = main(["watch", "m.json", *words.split()]), capsys.readouterr()
        return code, " ".join((said.out + said.err).split())

    return run


def test_runs_give_what_one_watch_gives(watch, rows):
    whole = fusewise.Watch(fusewise.load("m.json"), learn=True, faults=False)
    for day, part in enumerate(rows.iter_slices(400)):
        labels = f"--labels labels{day - 1}.csv" if day else ""
        assert watch(f"day{day}.csv --state s.json -o out.csv --no-faults {labels}")[0] == 0
        expected = whole.update(part["a", "b", "c"], ids=part["id"])[:, 1]
        whole.learn(part["target"], ids=part["id"])
        written = pl.read_csv("out.csv", schema_overrides={"id": pl.String})
        assert written["id"].equals(part["id"])
        assert written["target"].to_numpy() == pytest.approx(expected)
    said = watch("--state s.json --labels labels2.csv --no-faults")[1]
    assert f"1,200 labels, whose loss was {whole.gain:.1%} lower" in said


@pytest.mark.parametrize("has_ids", [True, False])
def test_rows_are_answered_before_their_labels_and_never_learned_twice(watch, rows, has_ids):
    (rows if has_ids else rows.drop("id")).write_csv("all.csv")
    words = "all.csv --labels all.csv --state s.json -o out.csv --no-faults"
    assert watch(words)[0] == 0
    frozen = fusewise.load("m.json").predict_proba(rows["a", "b", "c"])[:, 1]
    assert pl.read_csv("out.csv")["target"].to_numpy() == pytest.approx(frozen)
    state = Path("s.json").read_text()
    code, said = watch(words)
    assert (code, "given before" in said, "from 1,200 labels" in said) == (0, True, True)
    assert Path("s.json").read_text() == state


def test_a_refused_run_leaves_the_state(watch, rows):
    watch("day0.csv --labels labels0.csv --state s.json -o out.csv")
    state = Path("s.json").read_text()
    rows.select("id", target=pl.lit("maybe")).write_csv("strange.csv")
    rows.select("id", target=pl.lit("yes")).write_csv("changed.csv")
    rows.select("target").write_csv("bare.csv")
    for name, words in (("strange", "maybe"), ("changed", "two different"), ("bare", "no rows")):
        code, said = watch(f"day1.csv --labels {name}.csv --state s.json -o new.csv")
        assert (code, words in said, Path("new.csv").exists()) == (2, True, False)
    fusewise.blend(train="oof.csv", method="mean", no_verdict=True, save="m.json")
    assert "other answers" in watch("day1.csv --state s.json -o new.csv")[1]
    assert Path("s.json").read_text() == state


@pytest.mark.parametrize("text", ["my own notes", json.dumps({"mine": 1})])
def test_a_file_that_is_no_state_is_not_replaced(watch, text):
    Path("s.json").write_text(text)
    code, said = watch("day0.csv --state s.json -o out.csv")
    assert (code, "not the state" in said, Path("s.json").read_text()) == (2, True, text)


def test_labels_may_come_twice_and_write_their_dates_otherwise(watch, rows):
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 2, 3), eager=True)
    day = rows[:400].with_columns(id=days)
    day.drop("target").write_csv("day.csv")
    labels = day.select(pl.col("id").dt.strftime("%Y/%-m/%-d"), "target")
    labels[:300].vstack(labels[:5]).write_csv("early.csv")
    labels[300:].write_csv("late.csv")
    assert "from 300 labels" in watch("day.csv --state s.json -o out.csv --labels early.csv")[1]
    assert "from 400 labels" in watch("--state s.json --labels late.csv")[1]


def test_a_replay_says_whether_learning_would_have_helped(watch, rows):
    rows.write_csv("drifted.csv")
    table(1200, 2, (2, 1, 0.5)).write_csv("steady.csv")
    assert "would have helped" in watch("drifted.csv --delay 50 --no-faults -o out.csv")[1]
    answers = pl.read_csv("out.csv")["target"].to_numpy()
    frozen = fusewise.load("m.json").predict_proba(rows["a", "b", "c"])[:, 1]
    assert np.flatnonzero(~np.isclose(answers, frozen))[0] == 50 + 20  # the shortest run
    assert "no clear difference" in watch("steady.csv --delay 50")[1]
    assert "shorter --delay" in watch("steady.csv --delay 1150")[1]


def test_a_model_that_cannot_learn_is_still_watched(watch, rows):
    graded = rows.with_columns(target=(pl.mean_horizontal("a", "b", "c") * 3).round().cast(int))
    graded.write_csv("graded.csv")
    fusewise.blend(train="graded.csv", task="ordinal", no_verdict=True, save="m.json", trust=True)
    code, said = watch("day0.csv --state s.json -o out.csv")
    assert (code, "only faults" in said) == (0, True)
    written = pl.read_csv("out.csv").drop("id").to_numpy()
    assert written.sum(axis=1) == pytest.approx(np.ones(400))
    assert "not grades" in watch("--state s.json --labels graded.csv")[1]


def test_ids_of_labels_are_not_taken_for_the_numbers_of_rows_that_have_none(watch, rows):
    rows.drop("id", "target").write_csv("bare.csv")
    rows.select("target").with_row_index("id", 1).write_csv("labels.csv")
    assert "1,200 labels" in watch("bare.csv --labels labels.csv --state s.json -o out.csv")[1]
    learned = json.loads(Path("s.json").read_text())["learning"]["labels"]
    assert [label for _, label in learned] == (rows["target"] == "yes").to_list()
    code, said = watch("--labels labels.csv --state s.json")
    assert (code, "name no rows" in said) == (2, True)


def test_rows_are_answered_though_no_label_has_come(watch, rows):
    rows.select("id", target=pl.lit(None)).write_csv("blank.csv")
    code, said = watch("day0.csv --labels blank.csv --state s.json -o out.csv")
    assert (code, "from 0 labels" in said) == (0, True)


def test_a_cascade_is_refused(watch, rows):
    cascade = fusewise.Cascade(fusewise.load("m.json"), cost=[1, 2, 3]).fit(rows["a", "b", "c"])
    fusewise.save(cascade, "m.json")
    code, said = watch("day0.csv --state s.json -o out.csv")
    assert (code, "this Cascade is none" in said) == (2, True)
