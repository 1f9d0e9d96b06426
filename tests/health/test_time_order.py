"""Rows that repeat their neighbours are less evidence of a fault."""

import numpy as np
import pytest

from fusewise import EvidenceFusion, FusewiseWarning, Watch
from tests.health.faults import broken, scenes
from tests.samples import log_loss


@pytest.fixture(scope="module")
def fusion():
    return EvidenceFusion().fit(*scenes(1500, 1))


@pytest.mark.filterwarnings("error")
def test_watch_keeps_sound_sources_through_long_scenes(fusion):
    scores, y = scenes(40, 50, seed=1)
    assert log_loss(y, Watch(fusion).update(scores)) < 1.02 * log_loss(
        y, fusion.predict_proba(scores)
    )


@pytest.mark.parametrize("fault", ["unrelated", "swapped", "stuck"])
def test_watch_still_finds_a_fault_among_scenes(fusion, fault):
    scores, y = scenes(200, 10, seed=1)
    with pytest.warns(FusewiseWarning) as said:
        watched = Watch(fusion).update(broken(scores, 0, fault))
    assert '"source 1"' in str(said[0].message)
    known = fusion.predict_proba(broken(scores, 0, "absent"))
    assert log_loss(y, watched) < 1.15 * log_loss(y, known)


@pytest.mark.filterwarnings("error")
def test_a_hold_is_no_fault_until_it_far_outlasts_the_earlier_ones(fusion):
    scores, watch = scenes(400, 1, seed=1)[0], Watch(fusion)
    agreed = scores[(scores[:, :, 1] > 0.8).all(axis=1)][0]
    for rows in (3, 5, 9, 17, 33):
        part = scores[:60].copy()
        part[:rows] = agreed + 1e-6 * np.arange(rows)[:, None, None] * [1, -1]
        part[:rows, 0] = agreed[0]
        watch.update(part)
    assert watch.faulty == ()
    fresh = Watch(fusion)
    with pytest.warns(FusewiseWarning, match="repeats one answer"):
        fresh.update(np.concatenate([scores[:100], part[:33]]))
    scores[:, 0] = agreed[0]
    with pytest.warns(FusewiseWarning, match="left out"):
        watch.update(scores)


def test_check_blames_no_source_for_a_few_scenes(fusion):
    checks = [fusion.check(scenes(4, 100, seed)[0]) for seed in range(1, 16)]
    assert not any(health.faulty for health in checks)
    doubted = [
        each for health in checks for each in health.sources.values() if each.cause == "slow"
    ]
    assert {each.status for each in doubted} == {"unjudged"}


@pytest.mark.parametrize("fault", ["unrelated", "swapped", "stuck", "hard", "absent"])
def test_check_still_finds_a_fault_among_scenes(fusion, fault):
    assert fusion.check(broken(scenes(60, 15, seed=1)[0], 0, fault)).faulty == ("source 1",)
