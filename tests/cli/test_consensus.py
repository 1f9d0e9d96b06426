"""`fusewise consensus`, its verdict and its report."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fusewise
from fusewise.evaluation._results import Gain
from fusewise.evaluation.consensus._results import GoldScore
from fusewise.evaluation.consensus._verdict import judge_consensus
from tests.methods.test_consensus import first, panel

CLASSES = np.array(["<b>no", "yes"])


@pytest.fixture
def files(run):
    labels, y = panel([0.85, 0.8, 0.8, 0.55, 0.55], 600)
    wide = pl.DataFrame(CLASSES[labels[:, [0, 1, 2, 3, 4, 4]]], schema=[*"abcde", "<i>copy"])
    wide = wide.with_columns(id=pl.Series([f"{n:04}" for n in range(600)]))
    wide.write_csv("wide.csv")
    wide.unpivot(index="id", variable_name="source", value_name="label").write_csv("long.csv")
    wide.select("id", label=CLASSES[y]).write_csv("gold.csv")
    wide.with_columns(gold=CLASSES[y]).write_csv("both.csv")
    return CLASSES[y]


def test_with_gold_it_judges_writes_reports_and_saves(run, files):
    done = run("consensus long.csv --gold gold.csv -o out.csv --report r.html --save m.json --json")
    found, table = json.loads(done.out), pl.read_csv("out.csv", infer_schema=False)
    assert found["verdict"] == "fusion_helps"
    assert table.columns == ["id", "label", "confidence", "votes", "gold"]
    assert table["id"][7] == "0007"
    assert table["label"].to_list() == table["gold"].to_list() == files.tolist()
    assert found["best_source"] == "a"
    assert 'the best source ("a")' in found["sentence"]
    wide = pl.read_csv("wide.csv")
    assert found["sources"][0]["gold_accuracy"] == np.mean(wide["a"].to_numpy() == files)
    assert found["classes"][1]["share"] == pytest.approx(np.mean(files == "yes"))
    assert [(c["name"], c["original"]) for c in found["near_copies"]] == [("<i>copy", "e")]
    page = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;copy" in page
    assert "<i>copy" not in page
    assert "<b>no" not in page

    assert run("apply m.json wide.csv -o new.csv --write labels").code == 0
    new = pl.read_csv("new.csv", infer_schema=False)
    assert abs((new["label"] == table["gold"]).mean() - found["scores"][0]["accuracy"]) < 0.02
    assert new["label"][7] in run("explain m.json long.csv --row 0007").out.split("Row")[1][:30]
    assert json.loads(run("consensus both.csv --json").out) == found
    assert json.loads(run("consensus long.csv --gold out.csv --json").out) == found


def test_without_gold_nothing_is_verified(run, files):
    done = run("consensus wide.csv -o out.csv --report r.html --json")
    found, table = json.loads(done.out), pl.read_csv("out.csv")
    assert (found["verdict"], found["classes"][0]["low"]) == ("not_verified", None)
    assert "Nothing was verified" in done.err
    assert "estimated without gold" in Path("r.html").read_text(encoding="utf-8")
    assert found["label_next"][0]["confidence"] == table["confidence"].min()
    assert "cannot check it" in run("consensus wide.csv --gold out.csv").err


def test_picked_gold_corrects_labels_but_gives_no_verdict_or_share():
    labels, y = panel([0.8] * 5, 1000)
    unsure = np.argsort(np.abs(labels.mean(axis=1) - 0.5))[:100]
    found = fusewise.consensus(labels, gold=dict(zip(unsure, y[unsure], strict=True)))
    assert (found.summary.verdict, found.summary.classes[0].share) == ("not_verified", None)
    assert "no random sample" in " ".join(str(found).split())
    assert found.table["label"].cast(int).gather(unsure).to_list() == y[unsure].tolist()


def test_the_verdict_claims_no_gain_among_equal_judges_or_over_a_perfect_one():
    for seed in range(8):
        labels, y = panel([0.75] * 5, 300, seed=seed)
        assert fusewise.consensus(labels, gold=first(y, 100)).summary.verdict == "no_clear_gain"
    labels, y = panel([1, 0.6, 0.6, 0.6], 300)
    found = fusewise.consensus(labels, gold=y)
    assert found.summary.scores[2].accuracy == 1
    assert "above the majority vote but within chance of the best" in " ".join(str(found).split())


@pytest.mark.parametrize(
    ("gains", "n_gold", "verdict"),
    [
        ((0.1, 0.1), 50, "fusion_helps"),
        ((0.1, 0.1), 19, "no_clear_gain"),
        ((-0.1, 0.1), 50, "majority_is_better"),
        ((-0.1, -0.2), 50, "single_is_better"),
    ],
)
def test_a_clear_loss_names_the_better_baseline(gains, n_gold, verdict):
    scores = [
        GoldScore("", 0.7 - gain, Gain(gain, gain - 0.05, gain + 0.05)) for gain in (0, *gains)
    ]
    assert judge_consensus(scores, n_gold, 3) == verdict


def test_abstentions_and_columns_are_remembered(run):
    labels, _ = panel([0.8] * 3, 100, gaps=0.2)
    wide = pl.DataFrame(np.array(["a", "b", "skip"])[labels]).with_row_index("x")
    wide.unpivot(index="x").write_csv("votes.csv")
    options = "--columns x variable value --abstain skip --rules *_2 --probabilities"
    assert "1 read as a rule" in run(f"consensus votes.csv -o a.csv --save m.json {options}").out
    assert run("apply m.json votes.csv -o b.csv").code == 0
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert pl.read_csv("a.csv")["votes"].to_list() == (labels >= 0).sum(axis=1).tolist()


def test_blend_points_to_consensus(run, files):
    assert "fusewise consensus long.csv" in run("blend --train long.csv --labels gold.csv").err
    labels, y = panel([0.8] * 3, 100, gaps=0.2)
    pl.DataFrame(labels).with_columns(target=y).write_csv("train.csv")
    pl.DataFrame(labels).write_csv("test.csv")
    assert "fusewise consensus train.csv --abstain=-1" in run("blend --train train.csv").err
    assert "fusewise consensus test.csv --abstain=-1" in run("blend --test test.csv").err
    assert run("consensus train.csv --abstain=-1").code == 0
