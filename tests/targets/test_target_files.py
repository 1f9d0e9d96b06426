"""Files of amounts, grades and several labels, through the commands."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit, softmax

import fusewise
from fusewise.cli._app import main

LABELS = ["sinus", "AF", "block"]
BLEND = "blend --train oof_a.csv oof_b.csv --labels y.csv --test pred_a.csv pred_b.csv -o out.csv"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, values, columns):
    frame = pl.DataFrame(dict(zip(columns, np.reshape(values, (300, -1)).T, strict=True)))
    frame.with_row_index("id").write_csv(name)


def files(kind):
    """Writes two sources and their truth, and gives both as arrays."""
    rng = np.random.default_rng(0)
    known = rng.normal(size=(300, 3))
    scores = known[:, None] + rng.normal(0, 0.6, (300, 2, 3))
    if kind == "labels":
        scores, y, columns = expit(3 * scores), 1 * (known > 0.3), LABELS
    else:
        scores, y, columns = scores[:, :, 0] + 3, known[:, 0] + 3, ["pred"]
        y = y if kind == "amounts" else y.round().clip(1, 5).astype(int)
    if kind == "shares":
        scores = softmax(-((scores[:, :, None] - np.arange(1, 6)) ** 2), axis=2)
        columns = [f"prob_{grade}" for grade in range(1, 6)]
    for source, name in enumerate("ab"):
        for stage in ("oof", "pred"):
            write(f"{stage}_{name}.csv", scores[:, source], columns)
    write("y.csv", y, LABELS if kind == "labels" else ["truth"])
    return scores, y


def run(words):
    return main(words.split())


def written(name="out.csv"):
    return pl.read_csv(name).drop("id")


@pytest.mark.parametrize(
    ("kind", "options", "family", "columns"),
    [
        ("amounts", "", "RegressionFusion", ["truth"]),
        ("grades", "--metric qwk", "OrdinalFusion", list("12345")),
        ("shares", "--task ordinal", "OrdinalFusion", list("12345")),
        ("labels", "--task multilabel", "MultiLabelFusion", LABELS),
    ],
)
def test_blend_apply_and_check_agree_with_python(kind, options, family, columns, capsys):
    scores, y = files(kind)
    assert run(f"{BLEND} --save model.json {options}") == 0
    said = capsys.readouterr().out
    assert "the task is" in said
    assert "one answer for all" in said
    fusion = getattr(fusewise, family)().fit(scores, y)
    expected = getattr(fusion, "predict_proba", fusion.predict)(scores).reshape(300, -1)
    assert written().columns == columns
    assert np.allclose(written(), expected, atol=1e-6)
    assert run("apply model.json pred_b.csv pred_a.csv -o again.csv") == 0
    assert written("again.csv").equals(written())
    assert run("check model.json pred_a.csv pred_b.csv --labels y.csv") == 0
    assert "→" in capsys.readouterr().out
    given, truth = fusewise.read_predictions(
        "oof_*.csv", labels="y.csv", return_labels=True, task=fusion._task.name
    )
    read = getattr(fusewise, family)().fit(given, truth)
    new = fusewise.read_predictions("pred_*.csv", like=read)
    assert np.allclose(read.predict(new), fusion.predict(scores))
    assert run("explain model.json pred_a.csv pred_b.csv --row 1") == 0
    assert "base_points" in capsys.readouterr().out


def test_amounts_get_intervals_a_report_and_a_light_apply(tmp_path):
    y = files("amounts")[1]
    assert run(f"{BLEND} --write intervals --report page.html --save model.json") == 0
    assert (
        0.88
        < np.mean((written()["low"].to_numpy() < y) & (y < written()["high"].to_numpy()))
        < 0.93
    )
    page = (tmp_path / "page.html").read_text()
    assert "Residuals" in page
    assert "Calibration" not in page
    script = (
        "import sys, fusewise; fusewise.apply('model.json', 'pred_*.csv', output='o.csv')\n"
        "assert not {'sklearn', 'scipy', 'numba'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("spell", [" ".join, "|".join, str, lambda own: str(np.array(own))])
def test_lists_of_labels_are_read_and_written(spell):
    y = files("labels")[1]
    options = f"{BLEND} --task multilabel --metric micro_f1 --write labels --no-verdict"
    assert run(options) == 0
    marks = written().to_numpy()
    write("y.csv", [spell(np.array(LABELS)[row > 0].tolist()) for row in y], ["tags"])
    assert run(options) == 0
    assert written()["tags"].fill_null("").to_list() == [
        " ".join(np.array(LABELS)[row > 0]) for row in marks
    ]


def test_two_labels_as_logits_give_what_their_probabilities_give():
    scores, y = (own[..., :2] for own in files("labels"))
    write("y.csv", y, LABELS[:2])
    for source, name in enumerate("ab"):
        for stage in ("oof", "pred"):
            write(f"{stage}_{name}.csv", logit(scores[:, source]), LABELS[:2])
    assert run(f"{BLEND} --task multilabel --scale logits --save m.json --no-verdict") == 0
    assert run("apply m.json pred_a.csv pred_b.csv -o again.csv") == 0
    expected = fusewise.MultiLabelFusion().fit(scores, y).predict_proba(scores)
    assert np.allclose(written(), expected, atol=1e-6)
    assert written("again.csv").equals(written())


@pytest.mark.parametrize("kind", ["amounts", "grades", "shares", "labels"])
def test_a_failed_source_is_named_and_left_out(kind, capsys):
    files(kind)
    for stage in ("oof", "pred"):
        frame = pl.read_csv(f"{stage}_b.csv")
        frame.write_csv(f"{stage}_c.csv")
    task = {"amounts": "regression", "labels": "multilabel"}.get(kind, "ordinal")
    assert run(f"blend --train oof_* --labels y.csv --task {task} --save m.json --no-verdict") == 0
    frame.with_columns(pl.exclude("id").first()).write_csv("pred_c.csv")
    assert run("apply m.json pred_* -o out.csv --on-fault drop") == 0
    assert '"c" gives the same answer' in " ".join(capsys.readouterr().err.split())
    assert run("apply m.json pred_a.csv pred_b.csv -o without.csv --allow-absent") == 0
    assert written().equals(written("without.csv"))


def test_one_wide_file_holds_the_labels_and_every_source(capsys):
    scores, y = files("labels")
    columns = [f"{source}_{label}" for source in "ab" for label in LABELS]
    write("wide.csv", np.hstack([y, scores.reshape(300, -1)]), LABELS + columns)
    write("scores.csv", scores, columns)
    for files_given in ("wide.csv", "scores.csv --labels y.csv"):
        assert run(f"blend --train {files_given} --target AF") != 0
        assert "multilabel" in capsys.readouterr().err
        found = f"blend --train {files_given} --test wide.csv --task multilabel --no-verdict"
        assert run(f"{found} -o out.csv") == 0
        assert np.allclose(
            written(), fusewise.MultiLabelFusion().fit(scores, y).predict_proba(scores)
        )


def test_grades_as_words_fill_a_sample_submission(capsys):
    scores, y = files("grades")
    words = np.array(["", "bad", "poor", "ok", "good", "top"])
    write("y.csv", words[y], ["truth"])
    write("sample.csv", words[y * 0 + 1], ["quality"])
    options = f"{BLEND} --task ordinal --write labels --sample-submission sample.csv --no-verdict"
    assert run(options) != 0
    assert "--grades" in capsys.readouterr().err
    assert run(f"{options} --grades bad poor ok good top") == 0
    expected = fusewise.OrdinalFusion(grades=words[1:]).fit(scores, words[y]).predict(scores)
    assert written()["quality"].to_list() == expected.tolist()


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("labels", "--target AF", "--task multilabel"),
        ("labels", "", "--task multilabel"),
        ("labels", "--task multilabel --target AF", "leave --target out"),
        ("labels", "--task multilabel --scale ranks", "plain classes only"),
        ("grades", "", "--task ordinal"),
        ("amounts", "--task classes", "--task regression"),
        ("amounts", "--method evidence", "method for amounts"),
        ("amounts", "--metric f1", "metric for amounts"),
        ("amounts", "--top 3", "not amounts"),
        ("shares", "--write intervals", "amounts only"),
    ],
)
def test_what_would_be_misread_is_refused(kind, options, cause, capsys):
    files(kind)
    assert run(f"{BLEND} {options}") != 0
    assert cause in " ".join(capsys.readouterr().err.split())


def test_the_top_classes_are_written_best_first():
    scores, _ = files("shares")
    assert run(f"{BLEND} --method mean --metric map@3 --top 3 --no-verdict") == 0
    best = 1 + np.argsort(-scores.mean(axis=1))[:, :3]
    assert written()["truth"].to_list() == [" ".join(map(str, row)) for row in best]


@pytest.mark.parametrize(
    "form", ["marks", "printed", "tuples", "parquet", "jsonl", "true_", "_true", "beside"]
)
def test_every_form_of_the_same_labels_gives_the_same_result(form):
    y = files("labels")[1]
    options = f"{BLEND} --task multilabel --no-verdict"
    assert run(options) == 0
    expected, lists = written(), [np.array(LABELS)[row > 0].tolist() for row in y]
    frame = pl.DataFrame({"id": range(300), "labels": lists})
    cells = {"marks": y.tolist(), "printed": y, "tuples": map(tuple, lists)}
    if form in cells:
        write("y.csv", list(map(str, cells[form])), ["tags"])
    elif form in ("parquet", "jsonl"):
        (frame.write_parquet if form == "parquet" else frame.write_ndjson)(f"y.{form}")
        options = options.replace("y.csv", f"y.{form}")
    else:
        write(
            "y.csv", y, [f"{name}_true" if form == "_true" else f"true_{name}" for name in LABELS]
        )
        assert run(f"{BLEND} --target {pl.read_csv('y.csv').columns[1]}") == 2
    if form == "beside":
        for name in ("oof_a.csv", "oof_b.csv"):
            pl.read_csv(name).join(pl.read_csv("y.csv"), on="id").write_csv(name)
        options = options.replace("--labels y.csv", "")
    assert run(options) == 0
    assert written().equals(expected)


def test_a_stray_label_and_a_wild_amount_are_named(capsys):
    y = files("labels")[1]
    write("y.csv", ["|".join(np.array(LABELS)[row > 0]) or "No Finding" for row in y], ["tags"])
    assert run(f"{BLEND} --task multilabel") == 2
    assert 'holds the label "No Finding"' in " ".join(capsys.readouterr().err.split())
    scores = files("amounts")[0]
    write("pred_a.csv", np.r_[1e6, scores[1:, 0]], ["pred"])
    assert run(f"{BLEND} --no-verdict") == 0
    assert '"a" have diverged' in " ".join(capsys.readouterr().err.split())


def test_a_metric_for_several_labels_does_not_turn_classes_into_them(capsys):
    files("shares")
    assert run(f"{BLEND} --metric macro_f1 --no-verdict") == 2
    assert "--metric f1" in " ".join(capsys.readouterr().err.split())
    assert run(f"{BLEND} --metric macro_f1 --task multilabel --no-verdict") == 0


def test_whole_amounts_in_one_wide_file_are_pointed_to_their_task():
    scores, y = files("amounts")
    write("wide.csv", 100 * np.column_stack([scores, y.round(1)]).round(3), ["a", "b", "target"])
    pl.read_csv("wide.csv").with_columns(pl.col("target").round()).write_csv("wide.csv")
    with pytest.raises(fusewise.InputError, match="--task regression"):
        fusewise.blend(train="wide.csv")
