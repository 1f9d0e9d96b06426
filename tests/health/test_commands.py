"""Faults in files: `check`, and `--on-fault` in `apply` and `blend`."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fusewise
from fusewise.cli._app import main
from fusewise.files.sources._stream import Stream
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


@pytest.mark.parametrize("options", [["--trust"], ["--trust", "a"], ["--on-fault", "warn"]])
def test_a_source_that_is_trusted_is_used(fuse, fusion, options):
    assert fuse("bad.csv", *options)[0] == 0
    expected = fusion.predict_proba(broken(split()[2], 0, "swapped"))[:, 1]
    assert pl.read_csv("out.csv")["target"].to_numpy() == pytest.approx(expected)


def test_trust_in_no_source_of_the_model_is_refused(fuse):
    code, said = fuse("good.csv", "--trust", "z")
    assert (code, 'trust names "z"' in said) == (2, True)


@pytest.mark.parametrize("options", [[], ["--trust", "b"], ["--on-fault", "drop"]])
def test_every_row_is_fused_without_a_failed_source(fuse, fusion, options):
    assert "Warning" not in fuse("good.csv", *options)[1]
    code, said = fuse("bad.csv", "--evidence-columns", *options)
    assert (code, said.count('"a" says the opposite'), "It is left out" in said) == (0, 1, True)
    written = pl.read_csv("out.csv", columns=["target", "novelty"])
    known = broken(split()[2], 0, "absent")
    assert written["target"].to_numpy() == pytest.approx(fusion.predict_proba(known)[:, 1])
    assert written["novelty"].to_numpy() == pytest.approx(fusion.novelty(known))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_only_a_file_with_a_fault_is_read_twice(monkeypatch, name):
    passes, read = [], Stream.__iter__
    monkeypatch.setattr(Stream, "__iter__", lambda stream: passes.append(1) or read(stream))
    fusewise.apply("m.json", "good.csv", output=name)
    assert len(passes) == 1
    with pytest.warns(fusewise.FusewiseWarning, match="left out"):
        assert fusewise.apply("m.json", "bad.csv", output=name) == 1200
    assert len(passes) == 3


def test_standard_output_gets_no_wrong_row(capfd):
    assert main(["apply", "m.json", "bad.csv", "-o", "/dev/stdout", "--on-fault", "stop"]) == 2
    assert capfd.readouterr().out == ""
    assert main(["apply", "m.json", "bad.csv", "-o", "/dev/stdout"]) == 0
    printed = capfd.readouterr().out
    main(["apply", "m.json", "bad.csv", "-o", "out.csv"])
    assert printed == Path("out.csv").read_text()


def test_a_source_that_is_often_absent_is_still_heard_where_it_answers(fuse, fusion):
    scores = split()[2]
    scores[400:, 0] = np.nan
    table(scores).fill_nan(None).write_csv("gaps.csv")
    code, said = fuse("gaps.csv", "--allow-absent")
    assert (code, "Those rows are fused without it" in said) == (0, True)
    written = pl.read_csv("out.csv")["target"].to_numpy()
    assert written == pytest.approx(fusion.predict_proba(scores)[:, 1])


@pytest.mark.parametrize(
    ("options", "words"),
    [({"cutoff": "recall=0.9"}, "cut-off was chosen"), ({"method": "stacking"}, "every source")],
)
def test_a_model_that_cannot_do_without_the_source_stops(options, words):
    fusewise.blend(train="oof.csv", no_verdict=True, save="other.json", **options)
    with pytest.raises(fusewise.InputError, match=words):
        fusewise.apply("other.json", "bad.csv", output="out.csv")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [(np.log, "logarithms"), (lambda x: x / 1000, "factor"), (lambda x: x * 2.2, "factor")],
)
def test_amounts_on_another_scale_stop(change, cause):
    random = np.random.default_rng(0)
    y = np.exp(random.normal(7.5, 0.6, 1000))
    scores = y[:, None] * np.exp(random.normal(0, 0.2, (1000, 3)))
    fusion = fusewise.RegressionFusion().fit(scores[:500], y[:500])
    pl.DataFrame(1.2 * scores[500:], orient="row").write_csv("dearer.csv")
    assert fusewise.apply(fusion, "dearer.csv", output="fine.csv") == 500
    pl.DataFrame(change(scores[500:]), orient="row").write_csv("new.csv")
    with pytest.raises(fusewise.InputError, match=cause):
        fusewise.apply(fusion, "new.csv", output="out.csv")
    assert fusewise.apply(fusion, "new.csv", output="out.csv", trust=True) == 500


def test_stop_writes_nothing(fuse):
    code, said = fuse("bad.csv", "--on-fault", "stop")
    assert (code, '"a" says the opposite' in said, Path("out.csv").exists()) == (2, True, False)
    assert fuse("good.csv", "--on-fault", "stop")[0] == 0


@pytest.mark.parametrize(("fault", "words"), [("stuck", "No source is"), ("unrelated", "culprit")])
def test_stops_where_the_result_cannot_be_trusted(fuse, fault, words):
    table(broken(split()[2][:500], range(4), fault)).write_csv("worse.csv")
    code, said = fuse("worse.csv")
    assert (code, words in said, Path("out.csv").exists()) == (2, True, False)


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


def test_check_fails_a_model_that_no_longer_works(capsys):
    labels = pl.read_csv("labels.csv")
    labels.with_columns(pl.col("target").reverse()).write_csv("other.csv")
    assert main(["check", "m.json", "good.csv", "--labels", "labels.csv"]) == 0
    assert main(["check", "m.json", "good.csv", "--labels", "other.csv"]) == 1
    assert "times the log loss" in capsys.readouterr().out


def test_a_model_without_a_summary_still_applies(fusion, capsys):
    oof, y, *_ = split()
    fusewise.save(fusewise.EvidenceFusion().fit(table(oof[:20])[NAMES], y[:20]), "m.json")
    assert main(["apply", "m.json", "bad.csv", "-o", "out.csv", "--on-fault", "stop"]) == 0
    assert "no summary" in capsys.readouterr().out


@pytest.mark.parametrize("method", ["auto", "evidence"])
def test_the_real_mallorn_files_pass_without_a_word(shared, method):
    folder, log = shared / "data/wild/mallorn", io.StringIO()
    files = {"train": f"{folder}/oof_*.csv", "test": f"{folder}/pred_*.csv"}
    health = fusewise.blend(**files, method=method, no_verdict=True, log=log).health
    assert (health.failed, health.shifted, "Shifted" in log.getvalue()) == (False, (), False)
    assert health.result.psi > 1
