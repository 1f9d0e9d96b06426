"""The model file gives back the very combiner, or one clear message."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold

from fusewise import EvidenceFusion, InputError, PoolFusion, load, save
from fusewise.core._rules import make_combiner
from fusewise.core._table import METHODS
from tests.samples import named_problem as problem

KEPT = sorted(Path(__file__).with_name("models").glob("v*/*.json"))


def results_of(path):
    return json.loads(path.with_suffix(".results").read_text())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_comes_back_to_the_bit(tmp_path, method):
    combiner = make_combiner(method, metric="f1", pos_label="ant").fit(*problem(60, 2, 0))
    save(combiner.conformalize(*problem(30, 2, 1)), tmp_path / "model.json")
    loaded, (scores, _) = load(tmp_path / "model.json"), problem(50, 2, 2)
    assert loaded.get_params() == combiner.get_params()
    assert loaded.predict_proba(scores).tobytes() == combiner.predict_proba(scores).tobytes()
    assert (loaded.decide(scores) == combiner.decide(scores)).all()
    assert (loaded.predict_set(scores, 0.8) == combiner.predict_set(scores, 0.8)).all()
    assert str(loaded.explain(scores)) == str(combiner.explain(scores))


@pytest.mark.parametrize("classes", [[False, True], [3, 10], [0.0, 1.0], ["007", "é"]])
def test_classes_keep_their_type(tmp_path, classes):
    options = {"reliability": np.array([0.9, 0.6]), "cv": KFold(2)}
    combiner = EvidenceFusion(**options).fit(np.array([[0.1, 0.2], [0.8, 0.9]]), classes)
    save(combiner, tmp_path / "model.json")
    assert repr(load(tmp_path / "model.json").classes_) == repr(combiner.classes_)


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_kept_files_give_their_results(path):
    combiner, results = load(path), results_of(path)
    scores = results["scores"]
    np.testing.assert_allclose(combiner.predict_proba(scores), results["probabilities"], 1e-9)
    assert combiner.decide(scores).tolist() == results["decisions"]
    assert combiner.predict_set(scores, coverage=0.8).tolist() == results["sets"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[:200], "damaged or incomplete"),
        (lambda text: "id,p\n1,0.5\n", "not a Fusewise model"),
        (lambda text: "[" * 100_000, "not a Fusewise model"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "version 4.*Upgrade"),
        (lambda text: text.replace("0.333", "0.334"), "checksum"),
        (lambda text: text.replace('"known"', '"knwon"'), "damaged.*known"),
    ],
)
def test_damage_gets_one_message(write, damage, message):
    save(PoolFusion().fit(*problem(10, 2, 0)), "model.json")
    write("model.json", damage(Path("model.json").read_text()).encode())
    with pytest.raises(InputError, match=f"^model.json.*{message}"):
        load("model.json")


def test_an_oversized_file_is_not_read(write):
    with Path("model.json").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(InputError, match="limit for a model file"):
        load("model.json")


def test_only_combiners_are_saved(write):
    with pytest.raises(InputError, match="not a KFold"):
        save(KFold(), "model.json")


STRANGE = [
    None,
    True,
    -1,
    0,
    1,
    7,
    10**6,
    10**30,
    0.5,
    -1e308,
    1e308,
    "inf",
    "x",
    [],
    [[]],
    {},
    [0],
]


def mutate(content, random):
    holder, key = content, random.choice([*content, *["state"] * 25, *["options"] * 5])
    while isinstance(inner := holder[key], dict | list) and inner and random.random() < 0.85:
        holder = inner
        key = random.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
    if random.random() < 0.2:
        del holder[key]
    else:
        holder[key] = random.choice(STRANGE)


@settings(max_examples=400)
@given(st.sampled_from(KEPT), st.randoms(use_true_random=True))
def test_an_edited_file_is_refused_or_gives_probabilities(tmp_path_factory, kept, random):
    content, path = json.loads(kept.read_text()), tmp_path_factory.getbasetemp() / "edited.json"
    del content["checksum"]
    mutate(content, random)
    path.write_text(json.dumps(content))
    try:
        proba = load(path).predict_proba(results_of(kept)["scores"])
    except InputError:
        return
    assert (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1, atol=1e-5)
