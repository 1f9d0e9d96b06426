"""`Watch(learn=True)`: labels that come late."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from fusewise import (
    EvidenceFusion,
    FusewiseWarning,
    InputError,
    MonotoneFusion,
    OrdinalFusion,
    RegressionFusion,
    StackedFusion,
    Watch,
)
from tests.samples import log_loss

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")


def classes(n_rows, seed, strengths=(1.5, 1.0, 0.5)):
    """Three sources of three classes, which are as sure as ever however good they are."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    seen = np.array(strengths)[:, None] * np.eye(3)[y][:, None] + random.normal(size=(n_rows, 3, 3))
    return softmax(seen, axis=2), y


def amounts(n_rows, seed, noise=(1, 2, 3)):
    random = np.random.default_rng(seed)
    y = random.normal(50, 10, n_rows)
    return y[:, None] + random.normal(size=(n_rows, 3)) * noise, y


def squared_error(y, answers):
    return np.mean((y - answers) ** 2)


@pytest.fixture(scope="module")
def fusion():
    return StackedFusion().fit(*classes(2000, 0))


@pytest.fixture(scope="module", params=["classes", "amounts"])
def task(request):
    """A fusion that takes absences, its answers, its loss, and rows without drift and with."""
    if request.param == "classes":
        fusion = EvidenceFusion().fit(*classes(2000, 0))
        return fusion, fusion.predict_proba, log_loss, classes(3000, 1), classes(3000, 1, (0, 1, 2))
    fusion = RegressionFusion().fit(*amounts(2000, 0))
    return fusion, fusion.predict, squared_error, amounts(3000, 1), amounts(3000, 1, (4, 2, 1))


def replay(watch, scores, y, is_labelled=None, step=100):
    answers = []
    for start in range(0, len(y), step):
        ids = np.arange(start, min(start + step, len(y)))
        answers.append(watch.update(scores[ids], ids=ids))
        ids = ids if is_labelled is None else ids[is_labelled[ids]]
        watch.learn(y[ids], ids=ids)
    return np.concatenate(answers)


def test_gains_under_drift_and_costs_nothing_without(task):
    fusion, frozen, loss, steady, drifted = task
    for (scores, y), most in ((steady, 1.01), (drifted, 0.6)):
        watch = Watch(fusion, learn=True, faults=False)
        answers = replay(watch, scores, y)
        ratio = loss(y, answers) / loss(y, frozen(scores))
        assert ratio < most
        assert (watch.n_learned, watch.gain) == (3000, pytest.approx(1 - ratio, abs=1e-4))
        assert np.array_equal(answers[:100], frozen(scores[:100]))


def test_follows_the_plain_formulas(fusion):
    (scores, y), first = classes(60, 1, (0, 1, 2)), np.array([3, 1, 1, 1]) / 6
    answers = replay(Watch(fusion, learn=True, faults=False, random_labels=True), scores, y, step=1)
    slopes, mix = np.zeros((3, 3, 10)), first
    for row, frozen in enumerate(fusion.predict_proba(scores)):
        logs = np.log(scores[row] + 0.01) / 4
        x = np.append(1, logs - logs.mean(axis=1, keepdims=True))
        experts = np.vstack([frozen, softmax(np.log(frozen + 1e-6) + slopes @ x, axis=1)])
        assert answers[row] == pytest.approx(mix @ experts, abs=1e-5)
        errors = np.array([0.003, 0.03, 0.3])[:, None] * (np.eye(3)[y[row]] - experts[1:])
        slopes += errors[:, :, None] * x
        likelihood, step = experts[:, y[row]] + 1e-6, 1 / np.sqrt(row + 5)
        mix = 0.9999 * mix * (1 - step + step * likelihood / (mix @ likelihood)) + 0.0001 * first


@pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")
def test_rows_and_labels_one_at_a_time_and_stored_between_give_the_same_bits(task):
    fusion, *_, (scores, y) = task
    whole, watch, answers = Watch(fusion, learn=True), Watch(fusion, learn=True), []
    expected = replay(whole, scores[:60], y[:60], step=20)
    for row in range(60):
        answers.append(watch.update(scores[row : row + 1], ids=row))
        for late in range(row, row - 20, -1) if row % 20 == 19 else ():
            watch.learn(y[late], ids=float(late))
        state = json.loads(json.dumps(watch.state, allow_nan=False, sort_keys=True))
        resumed = Watch(fusion, learn=True, state=state)
        watch = resumed if row % 2 else pickle.loads(pickle.dumps(watch))
    assert np.array_equal(np.concatenate(answers), expected)
    assert (watch.gain, watch.n_learned) == (whole.gain, 60)


def test_labels_for_the_errors_alone_are_held_back(fusion):
    scores, y = classes(9000, 1)
    frozen = fusion.predict_proba(scores)
    is_wrong = frozen.argmax(axis=1) != y
    with pytest.warns(FusewiseWarning, match="held back"):
        held = replay(Watch(fusion, learn=True, faults=False), scores, y, is_wrong)
    taken = replay(Watch(fusion, learn=True, faults=False, random_labels=True), scores, y, is_wrong)
    assert log_loss(y, held) < 1.005 * log_loss(y, frozen) < log_loss(y, taken) / 1.5


@pytest.mark.parametrize(("share", "options"), [(0.995, {}), (0.2, {"random_labels": True})])
def test_a_few_lost_labels_or_a_declared_sample_do_not_stop_learning(fusion, share, options):
    scores, y = classes(3000, 1, (0, 1, 2))
    watch = Watch(fusion, learn=True, faults=False, **options)
    is_labelled = np.random.default_rng(0).random(3000) < share
    answers = replay(watch, scores, y, is_labelled)
    assert watch.n_learned > 0.9 * is_labelled.sum()
    assert log_loss(y, answers) < 0.7 * log_loss(y, fusion.predict_proba(scores))


def test_errors_in_the_first_rows_teach_nothing_alone(fusion):
    scores, y = classes(300, 1)
    frozen = fusion.predict_proba(scores)
    order = np.argsort(frozen.argmax(axis=1) == y, kind="stable")[np.r_[:5, 100:300]]
    watch = Watch(fusion, learn=True, faults=False)
    answers = replay(watch, scores[order], y[order], np.arange(205) < 5, step=1)
    assert np.array_equal(answers, frozen[order])


def test_rows_whose_labels_never_come_are_forgotten_and_learning_goes_on(fusion):
    (scores, y), watch = classes(1000, 1), Watch(fusion, learn=True, faults=False, max_waiting=100)
    with pytest.warns(FusewiseWarning, match="forgotten"):
        watch.update(scores[:950])
    learning = watch.state["learning"]
    assert (len(learning["waiting"]), len(learning["done"])) == (50, 100)
    watch.learn(y[900:950], ids=range(900, 950))
    assert watch.n_learned == 50


def test_bad_labels_leave_the_state_as_it_was(fusion):
    (scores, y), watch = classes(4, 1), Watch(fusion, learn=True, faults=False)
    replay(watch, *classes(20, 2))
    watch.update(scores, ids=list("abcd"))
    watch.learn({"a": 0, "c": 1})
    watch.update(scores[:0], ids=[])
    before = watch.state
    watch.learn([0, 1, None, np.nan], ids=list("acbd"))
    with pytest.warns(FusewiseWarning, match='no row waits for them: "z"'):
        watch.learn([0], ids=["z"])
    for labels, ids, words in [
        ([1, 1], "ba", "two different"),
        ([1, 2], "bc", "two different"),
        ([1, 2], "bb", "two different"),
        ([1, 7], "bd", "7"),
        ([1, 1], "b", "Give one a row"),
    ]:
        with pytest.raises(InputError, match=words):
            watch.learn(labels, ids=list(ids))
    with pytest.raises(InputError, match="name no rows"):
        watch.learn(y)
    assert watch.state == before
    watch.learn(pd.Series([2, 0], index=["d", "b"]))
    with pytest.warns(FusewiseWarning, match="id of an earlier one"):
        watch.update(scores, ids=list("abcd"))
    watch.learn([0, 0, 1, 2], ids=list("abcd"))
    assert watch.n_learned == 24


def test_a_damaged_state_or_one_that_would_be_lost_is_refused(fusion):
    watch = Watch(fusion, learn=True, faults=False)
    watch.update(classes(4, 1)[0])
    with pytest.raises(InputError, match="learn=True"):
        Watch(fusion, faults=False, state=watch.state)
    for damage in ({"labels": [["0", 9]]}, {"slopes": [1.0]}, {"mix": [9, 0, 0, 0]}):
        state = watch.state
        state["learning"] |= damage
        with pytest.raises(InputError, match="not the state"):
            Watch(fusion, learn=True, faults=False, state=state)


@pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")
def test_a_monotone_fusion_keeps_its_guarantee():
    scores, y = classes(3000, 0)
    scores, y = scores[:, :, 0], y == 0
    watch = Watch(MonotoneFusion(fit_mode="scorecard").fit(scores[:2000], y[:2000]), learn=True)
    for seen in (slice(2000, 2003), slice(2003, 3000)):
        watch.update(scores[seen])
        watch.learn(~y[seen])
        rows = [[[score, 0.1, 0.1]] for score in np.linspace(0, 1, 12)]
        assert (np.diff([copy.deepcopy(watch).update(row)[0, 1] for row in rows]) >= 0).all()
    assert watch.gain > 0


def test_amounts_stay_within_what_the_truth_can_be():
    scores, y = amounts(2000, 0)
    watch = Watch(RegressionFusion().fit(scores, y), learn=True, faults=False)
    assert replay(watch, scores, np.maximum(y - 50, 0)).min() >= 0


def test_refusals(fusion):
    scores, y = amounts(300, 0)
    with pytest.raises(InputError, match='undo a fit for "mae"'):
        Watch(RegressionFusion(metric="mae").fit(scores, y), learn=True)
    with pytest.raises(InputError, match="not grades"):
        Watch(OrdinalFusion().fit(scores, np.digitize(y, [45, 55])), learn=True)
    with pytest.raises(InputError, match="max_waiting"):
        Watch(fusion, learn=True, faults=False, max_waiting=0)
    with pytest.raises(InputError, match="does not learn"):
        Watch(fusion, faults=False).learn([0])


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(60),
        pd.Index(np.arange(60)[::-1] + 1000, name="id"),
        pd.date_range("2025", periods=60, freq="h", unit="ns"),
        pd.MultiIndex.from_product([["north", "south"], range(30)]),
    ],
)
def test_labels_find_their_rows_by_the_index_of_a_frame(index):
    (scores, y), fusion = amounts(60, 1), RegressionFusion().fit(*amounts(200, 0))
    frame, truth = pd.DataFrame(scores, index), pd.Series(y, index)
    by_index, in_turn = (Watch(fusion, learn=True, faults=False) for _ in range(2))
    by_index.update(frame.iloc[:20])
    by_index.update(frame.iloc[20:])
    by_index.learn(truth.iloc[40:])
    by_index.learn(truth.iloc[20:40].to_dict())
    by_index.learn(truth.iloc[:20])
    in_turn.update(scores)
    in_turn.learn(y)
    assert np.array_equal(by_index.update(scores), in_turn.update(scores))
    assert by_index.n_learned == 60


def test_an_index_that_only_counts_rows_is_not_taken_for_their_ids(fusion):
    (scores, y), watch = classes(30, 1), Watch(fusion, learn=True, faults=False)
    table = pd.DataFrame({"id": np.arange(30) + 1, "y": y})
    watch.update(scores, ids=table["id"])
    with pytest.raises(InputError, match="name no rows"):
        watch.learn(table["y"])
    watch.learn([*y[:25].astype(str), *[""] * 5], ids=table["id"])
    assert watch.n_learned == 25


def test_learning_may_start_from_the_state_of_a_watch_that_did_not_learn(fusion):
    (scores, y), earlier = classes(30, 1), Watch(fusion, faults=False)
    earlier.update(scores)
    watch = Watch(fusion, learn=True, faults=False, state=earlier.state)
    watch.update(scores)
    watch.learn(y)
    assert watch.n_learned == 30
