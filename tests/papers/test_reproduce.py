import numpy as np
import polars as pl
import pytest

from fusewise import __version__
from fusewise.cli._app import main
from fusewise.papers import _members


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    """Runs the command on a made-up table under the name of a set that both papers use."""
    random = np.random.default_rng(0)
    y = np.arange(100) % 2
    columns = {
        "a": y + random.normal(0, 0.7, 100),
        "b": np.where(random.random(100) < 0.8, y, 1 - y).astype(str) + "th",
        "target": y,
    }
    pl.DataFrame(columns).write_csv(tmp_path / "ionosphere.csv")
    pl.DataFrame(columns | {"target": np.arange(100) % 3}).write_csv(tmp_path / "three.csv")
    monkeypatch.chdir(tmp_path)
    return lambda line: main(["reproduce", *line.split(), "--data-dir", "."])


def figures(path):
    table = pl.read_csv(path, infer_schema_length=None)
    return {name: part["value"].to_numpy() for (name,), part in table.group_by("figure")}


def test_guz_runs_and_resumes(reproduce, tmp_path, capsys, monkeypatch):
    line = "guz2011 --datasets ionosphere --splits 1 --folds 2 --resume kept -o "
    assert reproduce(line + "first") == 0
    assert "(.099)" in capsys.readouterr().out
    found = figures("first/guz2011.csv")
    # Max and Voting are monotone rules too, so neither can make fewer training errors.
    for rule in ("max", "voting"):
        assert (found["monotone training curve"] <= found[f"{rule} training curve"]).all()
    assert (np.diff(found["monotone training curve"]) <= 0).all()
    assert found["AutoFusion test"] < 0.4
    assert {path.name for path in (tmp_path / "first").glob("*.png")} == {
        "guz2011-ionosphere-curves.png",
        "guz2011-ionosphere-defects.png",
    }
    monkeypatch.setattr(_members, "predict_splits", None)  # nothing may be fitted again
    assert reproduce(line + "second") == 0
    assert (tmp_path / "second/guz2011.md").read_text() == (
        tmp_path / "first/guz2011.md"
    ).read_text()


def test_kuznetsov_runs(reproduce, tmp_path, capsys):
    assert reproduce("kuznetsov2017 --datasets ionosphere --splits 1 --folds 2 --seed 7") == 0
    printed = capsys.readouterr().out
    assert "(.935)" in printed
    assert "optimistic" in printed
    page = (tmp_path / "reproduction/kuznetsov2017.md").read_text(encoding="utf-8")
    assert f"seed 7, Fusewise {__version__}" in page
    assert "| inconclusive |" in page
    assert "held |" not in page
    found = figures("reproduction/kuznetsov2017.csv")
    assert found["best subset"] >= found["dempster"] == found["subset KLFSB"] > 0.7
    assert found["best delta"] == found["delta scan"].max()
    assert (tmp_path / "reproduction/kuznetsov2017-ionosphere-searches.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--datasets ionosphere --splits 0", "--splits is 0"),
        ("--datasets ionosphere --splits 2 3", "one for each set"),
        ("--datasets ionosphere three", "three has 3 classes"),
        ("--datasets ionosphere --folds 40", "50 rows of its smaller class"),
        ("--datasets ionosphere -o three.csv", "not a writable folder"),
    ],
)
def test_bad_input_is_refused_before_any_work(reproduce, capsys, monkeypatch, options, message):
    monkeypatch.setattr(_members, "predict_splits", None)
    assert reproduce(f"guz2011 {options}") == 2
    assert message in capsys.readouterr().err
