import json
import pickle

import numpy as np
import pytest

from fusewise import (
    AutoFusion,
    EvidenceFusion,
    FusewiseWarning,
    InputError,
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
    for state in (other, {}, "text"):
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
