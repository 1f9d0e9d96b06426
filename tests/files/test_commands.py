"""The options for reading, through the commands and to the files that they write."""

import io
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fusewise

Y = np.arange(30) % 2
P = 0.3 * Y + 0.7 * np.random.default_rng(0).random(30)
MEAN = "--method mean --no-verdict"


@pytest.mark.parametrize(
    ("sample", "more", "expected"),
    [
        ("Risk,Id | 0,b | 0,a", "", "Risk,Id\n0.25,b\n0.75,a\n"),
        ("Id,Risk | b,0 | a,0", "--write labels", "Id,Risk\nb,0\na,1\n"),
        ("Id,p_1,p_0 | b,0,0 | a,0,0", "", "Id,p_1,p_0\nb,0.25,0.75\na,0.75,0.25\n"),
    ],
)
def test_results_take_the_form_of_the_sample(write, run, sample, more, expected):
    write("oof_xgb.csv", {"target": Y, "p": P})
    write("best.npy", np.array([0.25, 0.75]))
    more += f" --sample-submission {write('sample.csv', sample)} --pair xgb=best"
    assert run(f"blend --train oof_* --test *.npy -o a.csv --save m.json {MEAN} {more}")[0] == 0
    assert run(f"apply m.js* best.npy -o b.csv {more}")[0] == 0
    assert Path("a.csv").read_text() == Path("b.csv").read_text() == expected
    assert "is also an input" in run(f"apply m.json best.npy -o sample.csv {more}")[1]


def test_files_of_folds_give_the_verdict_its_folds(write):
    for fold in range(3):
        write(f"oof_a_fold{fold}.csv", {"id": range(fold, 30, 3), "p": P[fold::3]})
        write(f"pred_a_fold{fold}.csv", {"id": ["u"], "p": [fold / 4]})
    labels = write("y.csv", {"id": range(30), "target": Y})
    write("oof_b.csv", {"id": range(30), "p": P**2})
    write("pred_b.csv", "id,p | u,.75")
    log = io.StringIO()
    result = fusewise.blend(train="oof_*", labels=labels, test="pred_*", method="mean", log=log)
    assert result.table.rows() == [("u", 0.5)]
    assert "3 folds as given" in log.getvalue()


def test_a_model_file_remembers_a_confidence(write, run):
    write("oof.csv", {"target": Y, "label": (P > 0.5) * 1, "score": np.maximum(P, 1 - P)})
    assert run(f"blend --train oof.csv --confidence score --save m.json {MEAN}")[0] == 0
    assert run(f"apply m.json {write('new.csv', 'id,label,score | u,0,.75')} -o a.csv")[0] == 0
    assert pl.read_csv("a.csv").rows() == [("u", 0.25)]


def test_every_command_finds_the_home_folder(write, run, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(Path("home").resolve()))
    write("home/table.csv", {"target": Y, "x": P})
    assert run("predict-oof ~/tab*.csv --folds 2 --output=~/models")[0] == 0
    assert run(f"blend --train ~/models/oof_* --save ~/m.json {MEAN}")[0] == 0
    assert run("apply ~/m.json ~/models/oof_* -o ~/f.csv")[0] == 0
    assert [path.name for path in Path().iterdir()] == ["home"]
    assert pl.read_csv("home/f.csv").height == 30


def test_a_class_that_the_terminal_cannot_show(write, run, monkeypatch):
    write("a.csv", {"target": np.array(["kot", "łoś"])[Y], "łoś": P, "p_łoś": P**2})
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert run("blend --train a.csv --test a.csv --method mean --write labels -o b.csv")[0] == 0
    assert set(pl.read_csv("b.csv")["target"]) == {"kot", "łoś"}
    assert rb"\u0142o\u015b" in terminal.buffer.getvalue()


def test_a_source_may_score_a_coarse_class(write):
    rng, classes = np.random.default_rng(0), ["car", "person", "truck"]
    y = np.arange(60) % 3
    fine = 0.7 * rng.dirichlet(np.ones(3), 60) + 0.3 * np.eye(3)[y]
    person = 0.6 * rng.random(60) + 0.4 * (y == 1)
    given = {
        "camera": pl.DataFrame(fine, classes, orient="row"),
        "radar": pl.DataFrame({"vehicle": 1 - person, "person": person}),
        "tag": pl.DataFrame(
            {"vehicle": 1.0 * (fine[:, 1] < 0.4), "person": 1.0 * (fine[:, 1] >= 0.4)}
        ),
    }
    expected = fusewise.Predictions(given, coarse={"vehicle": ["car", "truck"]})
    write("s_camera.csv", given["camera"].to_dict())
    write("s_radar.csv", {"prob_Vehicle": 1 - person, "prob_person": person})
    write("s_tag.csv", {"vote": np.where(fine[:, 1] < 0.4, "vehicle", "person")})
    options = {"coarse": "vehicle=car,truck", "method": "evidence", "no_verdict": True}
    labels = write("y.csv", {"target": np.array(classes)[y]})
    result = fusewise.blend(train="s_*", labels=labels, test="s_*", save="m.json", **options)
    fusion = fusewise.EvidenceFusion(random_state=0).fit(expected, np.array(classes)[y])
    assert result.table.columns == classes
    np.testing.assert_allclose(result.table, fusion.predict_proba(expected), atol=1e-6)
    fusewise.apply("m.json", "s_*", output="a.parquet")
    assert pl.read_parquet("a.parquet").equals(result.table)
    alone = fusewise.read_predictions("s_[cr]*", coarse={"vehicle": ["car", "truck"]})
    np.testing.assert_allclose(alone.scores, expected.scores[:, :2])
    with pytest.raises(fusewise.InputError, match='vehicle lists "lorry"'):
        fusewise.blend(train="s_*", labels=labels, coarse="vehicle=car,lorry")
    with pytest.raises(fusewise.InputError, match='hold the coarse class "car"'):
        fusewise.blend(train="s_*", labels=labels, coarse="car=person,truck")
