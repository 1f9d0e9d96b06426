"""What users stored with a release opens whole, and gives the answers that it gave."""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import BaseEstimator, clone

import fusewise
from fusewise.cli._app import main
from tests.released.answers import answers, any_problem, cascade_answers, table, watch_answers

PICKLES = sorted(Path(__file__).parent.glob("*/*.pickle"))
FILES = [path.with_suffix(".json") for path in PICKLES if path.with_suffix(".json").exists()]
BLENDS = sorted(Path(__file__).parent.glob("*/*.input.csv"))

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def named(path):
    return f"{path.parent.name}-{path.stem}"


def assert_same(found, kept, name):
    if isinstance(kept, dict):
        assert list(found) == list(kept), name
        found, kept = list(found.values()), list(kept.values())
    if isinstance(kept, list):
        assert len(found) == len(kept), name
        for pair in zip(found, kept, strict=True):
            assert_same(*pair, name)
    elif isinstance(kept, float):
        assert found == pytest.approx(kept, rel=1e-9, abs=1e-12, nan_ok=True), name
    else:
        assert found == kept, name


def assert_answers(estimator, path, without=()):
    kept = json.loads(path.with_suffix(".answers").read_text())
    X = (any_problem(6, 2, **kept["problem"]) if kept["problem"] else table(6, 2))[0]
    found = answers(estimator, X)
    if "decide" in kept["answers"]:  # `predict` now follows a threshold, as `decide` always did
        kept["answers"]["predict"] = kept["answers"]["decide"]
    for name in kept["answers"].keys() - without:
        assert_same(found[name], kept["answers"][name], name)


@pytest.mark.parametrize("path", PICKLES, ids=named)
def test_a_pickle_gives_its_answers_and_can_be_pickled_again(path):
    estimator = pickle.loads(path.read_bytes())
    assert_answers(estimator, path)
    assert_answers(pickle.loads(pickle.dumps(estimator)), path)
    assert type(clone(estimator)) is type(estimator)


@pytest.mark.parametrize("path", FILES, ids=named)
def test_a_file_gives_its_answers_and_can_be_saved_again(path, tmp_path):
    pickled = pickle.loads(path.with_suffix(".pickle").read_bytes())
    assert fusewise.load(path).get_params() == pickled.get_params()
    for combiner in (fusewise.load(path), pickled):
        fusewise.save(combiner, tmp_path / "again.json")
        assert_answers(fusewise.load(tmp_path / "again.json"), path, without={"certificate_"})


@pytest.mark.parametrize("write", ["probabilities", "labels"])
@pytest.mark.parametrize("path", BLENDS, ids=named)
def test_a_blend_is_applied_as_it_was(path, write, tmp_path):
    stem, output = path.with_name(path.name.removesuffix(".input.csv")), tmp_path / "fused.csv"
    assert main(["apply", f"{stem}.json", str(path), "--write", write, "-o", str(output)]) == 0
    assert_frame_equal(pl.read_csv(output), pl.read_csv(f"{stem}.{write}.csv"), rel_tol=1e-9)


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("*/serving")), ids=named)
def test_a_cascade_and_a_watch_go_on_as_they_would_have(folder):
    opened = fusewise.load(folder / "cascade.json")
    state = json.loads((folder / "state.json").read_text())
    resumed = fusewise.Watch(opened.fusion, learn=True, state=state)
    kept = json.loads((folder / "answers").read_text())
    for cascade, watch in ((opened, resumed), pickle.loads((folder / "both.pickle").read_bytes())):
        assert_same([cascade_answers(cascade), watch_answers(watch)], kept, "answers")


def test_every_public_estimator_of_the_first_release_is_kept():
    kept = [pickle.loads(path.read_bytes()) for path in PICKLES if path.parent.name == "0.1.0"]
    assert all(isinstance(estimator, BaseEstimator) for estimator in kept)
    names = {type(estimator).__name__ for estimator in kept}
    assert len(names) == 13
    assert np.isin(list(names), [*fusewise.__all__, *fusewise.learners.__all__]).all()
