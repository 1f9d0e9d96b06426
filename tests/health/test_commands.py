"""Faults in files: `check`, and `--on-fault` in `apply` and `blend`."""

import io
import json
from pathlib import Path

import polars as pl
import pytest

import fusewise
from fusewise.cli._app import main
from tests.health.faults import broken, split

NAMES = ["a", "b", "c", "d"]
pytestmark = pytest.mark.filterwarnings("always::fusewise.FusewiseWarning")


def table(scores):
    frame = pl.DataFrame(scores[:, :, 1], NAMES, orient="row")
    return frame.with_columns(id="r" + pl.int_range(len(scores)).cast(pl.String))


@pytest.fixture(autouse=True)
def fusion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oof, y, test, y_test = split()
    table(oof).with_columns(target=y).write_csv("oof.csv")
    table(test).write_csv("good.csv")
    table(broken(test, 0, "swapped")).write_csv("bad.csv")
    table(test).select("id", target=y_test).reverse().write_csv("labels.csv")
    options = {"method": "evidence", "no_verdict": True, "save": "m.json"}
    return fusewise.blend(train="oof.csv", **options).fusion


@pytest.fixture(
    params=["apply m.json", "blend --method evidence --no-verdict --train oof.csv --test"]
)
def fuse(request, capsys):
    def run(*words):
        return main([*request.param.split(), *words, "-o", "out.csv"]), capsys.readouterr().err

    return run


def test_warns_by_default_and_changes_nothing(fuse, fusion):
    assert "Warning" not in fuse("good.csv")[1]
    code, said = fuse("bad.csv")
    assert (code, said.count('Warning: "a" says the opposite')) == (0, 1)
    expected = fusion.predict_proba(broken(split()[2], 0, "swapped"))[:, 1]
    assert pl.read_csv("out.csv")["target"].to_numpy() == pytest.approx(expected)


def test_drop_fuses_every_row_without_the_source(fuse, fusion):
    code, said = fuse("bad.csv", "--on-fault", "drop", "--evidence-columns")
    assert (code, "It is left out" in said) == (0, True)
    written, known = (
        pl.read_csv("out.csv", columns=["target", "novelty"]),
        broken(split()[2], 0, "absent"),
    )
    assert written["target"].to_numpy() == pytest.approx(fusion.predict_proba(known)[:, 1])
    assert written["novelty"].to_numpy() == pytest.approx(fusion.novelty(known))


def test_stop_writes_nothing(fuse):
    code, said = fuse("bad.csv", "--on-fault", "stop")
    assert (code, '"a" says the opposite' in said, Path("out.csv").exists()) == (2, True, False)
    assert fuse("good.csv", "--on-fault", "stop")[0] == 0


@pytest.mark.parametrize(
    ("fault", "n_rows", "words"),
    [("stuck", 500, "Every source is"), ("unrelated", 500, "cannot say"), ("stuck", 5, "Too few")],
)
def test_drop_says_when_it_cannot(fuse, fault, n_rows, words):
    table(broken(split()[2][:n_rows], range(4), fault)).write_csv("worse.csv")
    code, said = fuse("worse.csv", "--on-fault", "drop")
    assert (code, words in said, "left out" in said) == (0, True, False)


def test_a_method_that_needs_every_source_says_so_before_reading():
    with pytest.raises(fusewise.InputError, match="needs every source"):
        fusewise.blend(train="labels.csv", test="bad.csv", method="stacking", on_fault="drop")


def test_check_command(capsys):
    assert main(["check", "m.json", "good.csv"]) == 0
    assert "No source is faulty" in capsys.readouterr().out
    extras = ["--labels", "labels.csv", "--json", "--report", "r.html"]
    assert main(["check", "m.json", "bad.csv", *extras]) == 1
    found = json.loads(capsys.readouterr().out)
    assert found["faulty"] == ["a"]
    well = found["sources"]["b"]
    assert well["now"]["log_loss"] == pytest.approx(well["then"]["log_loss"], rel=0.25)
    assert "1 of 4 sources is faulty" in Path("r.html").read_text()


def test_a_model_without_a_summary_still_applies(fusion, capsys):
    oof, y, *_ = split()
    fusewise.save(fusewise.EvidenceFusion().fit(table(oof[:20])[NAMES], y[:20]), "m.json")
    assert main(["apply", "m.json", "bad.csv", "-o", "out.csv", "--on-fault", "stop"]) == 0
    assert "no summary" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["auto", "evidence"])
def test_the_real_mallorn_files_pass_without_a_word(shared, method):
    folder, log = shared / "data/wild/mallorn", io.StringIO()
    files = {"train": f"{folder}/oof_*.csv", "test": f"{folder}/pred_*.csv"}
    health = fusewise.blend(**files, method=method, no_verdict=True, log=log).health
    assert (health.failed, health.shifted, "Shifted" in log.getvalue()) == (False, (), False)
    assert health.result.psi > 1
