"""`check --labels` and the holdout of `blend`, from files."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import fusewise
from fusewise.cli._app import main
from tests.report.test_outcomes import amounts, grades, labels, two_classes
from tests.report.test_validation import words


def table(make, n_rows, seed, **options):
    scores, y = make(n_rows, seed, **options)
    columns = {"id": [f"{seed}-{row:03}" for row in range(n_rows)]}
    if y.ndim == 1:
        return pl.DataFrame(columns | scores | {"target": y})
    columns |= {
        f"{source}_{label}": scores[source][:, k]
        for source in scores
        for k, label in enumerate("xyz")
    }
    return pl.DataFrame(columns | {label: y[:, k] for k, label in enumerate("xyz")})


def run(capsys, line, code=0):
    assert main(line.split()) == code
    out, err = capsys.readouterr()
    return json.loads(out) if "--json" in line else " ".join((out + err).split())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    table(two_classes, 1000, 0).write_csv(folder / "train.csv")
    fusewise.blend(
        train=folder / "train.csv", method="stacking", no_verdict=True, save=folder / "m.json"
    )
    return folder


@pytest.fixture
def new(trained, tmp_path, monkeypatch):
    """New rows with their months and labels, and in new.csv without the labels."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    rows = table(two_classes, 900, 1).with_columns(month=np.repeat([202501, 202502, 202503], 300))
    rows.drop("target").write_csv("new.csv")
    return rows


@pytest.mark.parametrize(
    "form", ["rows missing", "cells empty", "strangers", "in the file", "by position"]
)
def test_labels_for_some_rows_by_month(new, capsys, form):
    known, line = new[:450], "check m.json new.csv --by month --json"
    blanked = new.with_columns(target=pl.when(pl.int_range(900) < 450).then("target"))
    if form == "in the file":
        blanked.write_csv("new.csv")
    else:
        line += " --labels y.csv"
        given = {
            "rows missing": known.reverse()["id", "target"],
            "cells empty": blanked["id", "target"],
            "strangers": pl.concat(
                [table(two_classes, 50, 2)["id", "target"], known["id", "target"]]
            ),
            "by position": blanked["month", "target"],
        }
        given[form].write_csv("y.csv", null_value="NA" if form == "by position" else "")
    found = run(capsys, line)
    risk = fusewise.load("m.json").predict_proba(known["a", "b"])[:, 1]
    assert (found["rows"], found["outcomes"]["labelled"]) == (900, 450)
    assert found["outcomes"]["score"]["estimate"] == pytest.approx(log_loss(known["target"], risk))
    assert found["outcomes"]["breakdowns"][0]["unlabelled"] == {"202502": 150, "202503": 300}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda y: pl.concat([y, y[:1].with_columns(target=1 - pl.col("target"))]),
            "is duplicated",
        ),
        (lambda y: y.with_columns(id="other " + pl.col("id")), "shares no id"),
        (lambda y: y.with_columns(target=None), "has no label"),
        (lambda y: y.with_columns(target=pl.lit("fraud")), '"fraud"'),
    ],
)
def test_labels_that_cannot_be_used_are_refused(new, capsys, spoil, message):
    spoil(new["id", "target"]).write_csv("y.csv")
    assert message in run(capsys, "check m.json new.csv --labels y.csv", 2)


def test_subgroups_need_labels_and_a_column(new, capsys):
    assert "--labels" in run(capsys, "check m.json new.csv --by month", 2)
    new["id", "target"].write_csv("y.csv")
    assert '"sex"' in run(capsys, "check m.json new.csv --labels y.csv --by sex", 2)


def test_a_risen_rate_fails_and_a_challenger_of_other_sources_is_judged(new, capsys):
    table(two_classes, 2000, 2, shift=0.7).drop("b").write_csv("oof_a.csv")
    run(capsys, "blend --train oof_a.csv --method stacking --no-verdict --save next.json")
    table(two_classes, 900, 1, shift=0.7)["id", "target"].write_csv("y.csv")
    for source in "ab":
        new.select("id", source).sample(fraction=1, shuffle=True, seed=ord(source)).write_csv(
            f"{source}.csv"
        )
    found = run(capsys, "check m.json b.csv a.csv --labels y.csv --compare next.json --json", 1)
    assert found["outcomes"]["overall"]["is_off"]
    assert found["outcomes"]["challenger"]["verdict"] == "better"
    assert found["outcomes"]["challenger"]["gini_gain"]["high"] < 0


@pytest.mark.parametrize(
    ("task", "make"), [("regression", amounts), ("ordinal", grades), ("multilabel", labels)]
)
def test_every_task_has_outcomes_and_a_holdout(tmp_path, monkeypatch, capsys, task, make):
    monkeypatch.chdir(tmp_path)
    train, test = (
        table(make, 600, seed).with_columns(site=np.tile(["n", "s"], 300)) for seed in (0, 1)
    )
    train.write_csv("train.csv")
    test.write_csv("test.csv")
    blended = run(
        capsys,
        f"blend --train train.csv --test test.csv --task {task} --method mean --by site "
        "--save m.json --json",
    )
    assert blended["validation"]["breakdowns"][-1]["title"] == "site"
    test[:400].drop("^[ab](_.)?$").write_csv("y.csv")
    line = "check m.json test.csv --labels y.csv --by site --compare m.json --json"
    found = run(capsys, line)["outcomes"]
    assert [each["rows"] for each in found["breakdowns"][-1]["subgroups"]] == [200, 200]
    assert found["challenger"]["verdict"] == "no_clear_difference"
    whole = run(capsys, "check m.json test.csv --labels test.csv --json")["outcomes"]
    assert blended["holdout"]["score"] == pytest.approx(whole["score"])


def test_the_report_has_the_holdout_and_the_command(new, capsys, tmp_path):
    new.write_csv("test.csv")
    line = f"blend --train {tmp_path}/train.csv --test test.csv --method stacking --seed 3"
    said = run(capsys, f"{line} --report r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    for text in (said, words(page)):
        assert f'900 labelled test rows, the share of "1" is {new["target"].mean():.1%}' in text
    assert "Seed 3 Command fusewise blend --train train.csv --test test.csv" in words(page)
    assert str(tmp_path) not in page


@pytest.mark.parametrize(
    "column", [pl.lit(0), pl.lit(-1), pl.lit(None), (pl.col("a") > 0.5).cast(int)], ids=str
)
def test_placeholders_and_decisions_are_no_holdout(new, capsys, column):
    new.with_columns(target=column).write_csv("test.csv")
    found = run(capsys, "blend --train train.csv --test test.csv --method mean --no-verdict --json")
    assert "holdout" not in found


def test_training_rows_are_no_holdout(new, capsys):
    said = run(capsys, "blend --train train.csv --test train.csv --method stacking --no-verdict")
    assert "no holdout" in said
