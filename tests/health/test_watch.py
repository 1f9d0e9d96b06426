import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from fusewise import (
    AutoFusion,
    EvidenceFusion,
    FusewiseWarning,
    InputError,
    MultiLabelFusion,
    OrdinalFusion,
    RegressionFusion,
    StackedFusion,
    VoteFusion,
    Watch,
)
from tests.health.faults import FAULTS, broken, split
from tests.samples import log_loss, make_scores


@pytest.fixture(scope="module", params=[2, 5])
def fitted(request):
    oof, y, test, y_test = split(n_classes=request.param)
    return EvidenceFusion().fit(oof, y), test[:600], y_test[:600]


@pytest.mark.parametrize("fault", FAULTS)
def test_leaves_out_a_failed_source_and_takes_it_back(fitted, fault):
    fusion, test, y = fitted
    watch = Watch(fusion)
    with pytest.warns(FusewiseWarning, match='"source 1".* is left out'):
        proba = watch.update(broken(test, 0, fault))
    known = fusion.predict_proba(broken(test, 0, "absent"))
    assert watch.faulty == ("source 1",)
    assert log_loss(y, proba) < 1.1 * log_loss(y, known)
    with pytest.warns(FusewiseWarning, match='At row 6[0-4]., "source 1" has recovered'):
        watch.update(test)
    assert watch.faulty == ()


@pytest.mark.filterwarnings("error")
def test_costs_nothing_without_a_fault(fitted):
    fusion, test, y = fitted
    proba, plain = Watch(fusion).update(test), fusion.predict_proba(test)
    assert log_loss(y, proba) < 1.01 * log_loss(y, plain)
    assert (proba == plain).all(axis=1).mean() > 0.95


@pytest.mark.filterwarnings("error")
def test_held_readings_short_gaps_and_sorted_classes_are_no_fault(fitted):
    fusion, test, y = fitted
    scores = test[np.argsort(y, kind="stable")]
    scores[:, 1] = scores[np.arange(len(y)) // 3 * 3, 1]
    scores[np.arange(len(y)) % 20 < 4, 2] = np.nan
    watch = Watch(fusion)
    watch.update(scores)
    assert watch.faulty == ()


@pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")
def test_rows_one_at_a_time_and_stored_between_give_the_same_bits(fitted):
    fusion, test, _ = fitted
    scores = np.concatenate([broken(test[:30], 0, "stuck"), broken(test[30:50], 1, "absent")])
    scores = np.concatenate([scores, broken(test[50:90], 2, "swapped")])
    whole, watch, answers = Watch(fusion), Watch(fusion), []
    for row in range(len(scores)):
        answers += [watch.update(scores[row : row + 1]), watch.update(scores[:0])]
        state = json.loads(json.dumps(watch.state, allow_nan=False))
        watch = Watch(fusion, state=state) if row % 2 else pickle.loads(pickle.dumps(watch))
    assert np.array_equal(np.concatenate(answers), whole.update(scores))
    assert (watch.state, watch.faulty) == (whole.state, ("source 3",))


def test_two_sources_that_disagree_both_stay():
    oof, y, test, _ = split(n_sources=2)
    watch = Watch(EvidenceFusion().fit(oof, y))
    with pytest.warns(FusewiseWarning, match="cannot say which"):
        watch.update(broken(test, 0, "swapped"))
    assert (watch.faulty, watch.suspect) == ((), ("source 1", "source 2"))


def test_every_source_failing(fitted):
    fusion, test, _ = fitted
    watch = Watch(fusion)
    with pytest.warns(FusewiseWarning, match="may all be stuck"):
        watch.update(broken(test, range(4), "stuck"))
    assert watch.suspect == fusion.sources_
    with pytest.warns(FusewiseWarning) as said:
        proba = watch.update(broken(test, range(4), "absent"))
    assert "every source has failed" in str(said[-1].message)
    assert np.array_equal(proba[-1], fusion.class_prior_)
    with pytest.warns(FusewiseWarning) as said:
        Watch(fusion).update(broken(test, range(4), "unrelated"))
    assert any("cannot say which" in str(each.message) for each in said)


def test_refusals(fitted):
    fusion, test, y = fitted
    with pytest.raises(InputError, match="needs a fitted combiner"):
        Watch(VoteFusion())
    with pytest.raises(InputError, match="needs every source"):
        Watch(StackedFusion().fit(test, y))
    with pytest.raises(InputError, match="no summary"):
        Watch(EvidenceFusion().fit(test[:25], y[:25]))
    other = Watch(EvidenceFusion().fit(test[:, :3], y)).state
    refitted = Watch(EvidenceFusion().fit(test, y)).state
    for state in (other, refitted, {}, "text"):
        with pytest.raises(InputError, match="not the state"):
            Watch(fusion, state=state)
    watch = Watch(fusion)
    with pytest.raises(InputError, match="sources"):
        watch.update(test[:, :3])
    assert watch.state == Watch(fusion).state


@pytest.mark.parametrize("method", [EvidenceFusion, AutoFusion])
def test_a_dead_feed_does_not_count_as_an_absence_that_means_risk(method):
    scores, y = make_scores(4000)
    scores[np.random.default_rng(0).random(len(y)) < np.where(y == 1, 0.5, 0.03), 0] = np.nan
    fusion, dead = method().fit(scores[:3000], y[:3000]), broken(scores[3000:], 0, "absent")
    with pytest.warns(FusewiseWarning, match="stopped answering"):
        watched = Watch(fusion).update(dead)
    assert fusion.predict_proba(dead)[:, 1].mean() > 0.57
    assert watched[:, 1].mean() == pytest.approx(y[3000:].mean(), abs=0.02)


@pytest.mark.parametrize("method", ["auto", "evidence"])
def test_a_watch_of_release_0_2_goes_on(method):
    stem = Path(__file__).parent / f"stored/watch-0.2.0-{method}"
    kept = json.loads(Path(f"{stem}.json").read_text())
    watch = pickle.loads(Path(f"{stem}.pickle").read_bytes())
    assert (watch.faulty, watch.state["rows"]) == (("source 1",), 100)
    again = pickle.loads(pickle.dumps(watch))
    assert watch.update(np.array(kept["next"])) == pytest.approx(np.array(kept["answers"]))
    assert again.update(np.array(kept["next"])) == pytest.approx(np.array(kept["answers"]))

    oof, y, _, _ = split(n_classes=len(kept["answers"][0]))
    resumed = Watch(EvidenceFusion().fit(oof, y), state=kept["state"])
    assert resumed.faulty == ("source 1",)
    assert resumed.state["faults"]["belief"] == kept["state"]["belief"]


def test_a_pickle_names_no_private_module(fitted):
    fusion, test, y = fitted
    watch = Watch(fusion, learn=True)
    watch.update(test[:50])
    watch.learn(y[:20])
    assert not re.search(rb"fusewise\.", pickle.dumps(watch))


def problem(kind):
    """An unfitted fusion, 2,000 rows of four sources, and their truth."""
    random = np.random.default_rng(0)
    worth = random.normal(size=(2000, 1, 3))
    seen = worth + random.normal(size=(2000, 4, 3)) * np.array([0.3, 0.5, 0.5, 0.5])[:, None]
    if kind == "labels":
        return MultiLabelFusion(), 1 / (1 + np.exp(-3 * seen)), 1 * (worth[:, 0] > 0)
    if kind == "grades":
        return OrdinalFusion(), 2 + seen[:, :, 0], np.digitize(worth[:, 0, 0], [-1, 0, 1])
    return RegressionFusion(), 50 + 10 * seen[:, :, 0], 50 + 10 * worth[:, 0, 0]


@pytest.mark.parametrize("kind", ["amounts", "grades", "labels"])
@pytest.mark.parametrize("fault", ["unrelated", "stuck"])
def test_other_targets_are_watched_too(kind, fault):
    fusion, scores, y = problem(kind)
    fusion, test = fusion.fit(scores[:1500], y[:1500]), scores[1500:]
    answer = fusion.predict if kind == "amounts" else fusion.predict_proba
    assert Watch(fusion).update(test)[100:] == pytest.approx(answer(test)[100:], rel=0.05, abs=0.05)
    with pytest.warns(FusewiseWarning, match='"source 1".* is left out'):
        watched = Watch(fusion).update(broken(test, 0, fault))
    assert watched[100:] == pytest.approx(answer(broken(test, 0, "absent"))[100:], 0.05, 0.05)


def test_an_amount_in_other_units_spoils_not_even_its_first_row():
    fusion, scores, y = problem("amounts")
    fusion, test = fusion.fit(scores[:1500], y[:1500]), scores[1500:]
    with pytest.warns(FusewiseWarning, match="left out"):
        watched = Watch(fusion).update(test * [1000, 1, 1, 1])
    assert np.abs(watched - y[1500:]).max() < 15
