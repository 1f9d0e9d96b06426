import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from fusewise import Predictions, compare

SITES = np.array(["north", "south", "<b>west"])


def judged(scores, y, context, **options):
    given = Predictions(scores, sources=["a", "b", "c"], context=context)
    return compare(given, y, **{"methods": "auto", "details": False, "cv": 3, **options})


def draw(rows=1500):
    rng = np.random.default_rng(0)
    return rng.integers(0, 3, rows), 2 * rng.standard_normal(rows), rng


def test_what_context_alone_gives_is_not_credited_to_fusion():
    site, log_odds, rng = draw()
    y = rng.random(1500) < expit(log_odds + 2 * (site - 1))
    scores = expit(log_odds[:, None] + [1, 0, 1] * rng.standard_normal((1500, 3)))
    found = judged(scores, y, {"site": SITES[site]})
    assert (found.verdict, found.baseline) == ("no_clear_gain", "in-context")
    assert found.context_gain.sign == 1
    assert found.score < found.baselines[1].score - 0.05
    assert "given the same context" in found.sentence


def test_the_single_source_is_chosen_with_the_context():
    site, log_odds, rng = draw()
    y = rng.random(1500) < expit(log_odds)
    noisy = log_odds[:, None] + 3 * rng.standard_normal((1500, 2))
    scores = expit(np.column_stack([noisy, np.where(site, -1, 2) * log_odds]))
    assert judged(scores, y, {"site": SITES[site]}).verdict == "no_clear_gain"


def test_specialists_gain_from_fusion_and_each_is_found_at_home():
    site, log_odds, rng = draw()
    y = rng.random(1500) < expit(log_odds)
    at_home = site[:, None] == np.arange(3)
    scores = expit(np.where(at_home, log_odds[:, None], rng.normal(0, 2, (1500, 3))))
    depth = np.where(np.arange(1500) < 100, np.nan, rng.random(1500))
    found = judged(scores, y, {"site": SITES[site], "depth": depth})
    assert found.verdict == "fusion_helps"
    by_site = {each.category: each for each in found.regions if each.context == "site"}
    assert [by_site[name].source for name in SITES] == ["a", "b", "c"]
    assert by_site["south"].score == pytest.approx(log_loss(y[site == 1], scores[site == 1, 1]))
    assert [each.rows for each in found.regions[3:]] == [350, 350, 350, 350, 100]
    assert json.loads(found.to_json())["regions"][-1]["span"] is None
    words = " ".join(str(found).split())
    assert '"a" for "north"; "b" for "south"' in words
    assert 'By "depth", no source is clearly best' in words


def test_methods_without_context_meet_a_source_without_it():
    site, log_odds, rng = draw(300)
    scores, y = (
        expit(log_odds[:, None] + rng.normal(size=(300, 3))),
        log_odds > rng.logistic(size=300),
    )
    found = judged(scores, y, {"site": SITES[site], "flat": np.ones(300)}, methods="mean")
    assert (found.baseline, found.context_gain, len(found.regions)) == ("recalibrated", None, 3)
    assert '"flat" is the same in every row' in found.warnings[0]
