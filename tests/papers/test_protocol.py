from itertools import product

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from fusewise import EvidenceFusion
from fusewise.files._datasets import Dataset
from fusewise.papers._findings import Claim, cell, lead, margin
from fusewise.papers._kuznetsov import DELTAS, as_published, delta_scan
from fusewise.papers._members import (
    LabelledScores,
    Settings,
    draw_splits,
    score_halves,
    score_splits,
)
from fusewise.papers._weight_grid import GRID, best_reliabilities, grid_losses


def scored(n, sources, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n)
    p = np.clip(0.35 + 0.3 * y[:, None] + random.normal(0, 0.3, (n, sources)), 0, 1)
    return LabelledScores(np.stack([1 - p, p], axis=2), y)


def test_only_in_sample_scores_have_seen_their_rows():
    random = np.random.default_rng(0)
    noise = Dataset(
        "noise", pl.DataFrame({"x": random.random(600)}), random.choice(["a", "b"], 600), "y"
    )
    memory, settings = [("memory", KNeighborsClassifier(1))], Settings(1, max_rows=500)
    (split,), (halves,) = (
        score_splits(memory, noise, settings),
        score_halves(memory, noise, settings),
    )
    parts = [*split, *halves]
    assert [len(part.y) for part in parts] == [350, 350, 150, 175, 150]
    seen, *unseen = (np.mean(part.scores[:, 0].argmax(axis=1) == part.y) for part in parts)
    assert seen == 1
    assert max(unseen) < 0.62


def test_more_splits_keep_the_earlier_ones():
    y = np.arange(100) % 2
    few, many = draw_splits(y, Settings(2)), draw_splits(y, Settings(5))
    assert all(np.array_equal(a[1], b[1]) for a, b in zip(few, many, strict=False))
    assert not np.array_equal(many[0][1], many[1][1])


def test_the_weight_grid_matches_a_loop_over_its_points():
    rows = scored(40, 2)
    expected = [
        log_loss(rows.y, EvidenceFusion(reliability=list(r)).fit(*rows).predict_proba(rows.scores))
        for r in product(GRID, repeat=2)
    ]
    expected[0] = np.log(2)  # with no evidence at all the estimator turns to the class prior
    assert grid_losses(rows).ravel() == pytest.approx(expected, rel=1e-6)


def test_the_weight_grid_silences_a_misleading_source():
    rows = scored(200, 3)
    rows.scores[:, 0] = rows.scores[:, 0, ::-1]
    first, *others = best_reliabilities(rows)
    assert first == 0
    assert min(others) > 0.5


def test_the_delta_scan_matches_the_estimator():
    rows, reliability = scored(300, 2), np.array([0.9, 0.6])
    scan = delta_scan(rows, reliability, np.bincount(rows.y).argmax())
    fusions = [EvidenceFusion(reliability=reliability, delta=delta) for delta in DELTAS[::33]]
    assert scan[::33] == pytest.approx([fusion.fit(*rows).score(*rows) for fusion in fusions])
    assert np.ptp(scan[::33]) > 0


def test_the_published_protocol_discounts_by_training_accuracy():
    train, test = scored(80, 5), scored(80, 5, seed=1)
    figures = as_published(train, test)
    for key, rule, sources in [("yager", "yager", range(5)), ("subset LS", "dempster", [1, 3])]:
        fusion = EvidenceFusion(rule=rule, reliability="accuracy").fit(*train.of(sources))
        proba = fusion.predict_proba(test.of(sources).scores)
        assert figures[key] == pytest.approx(roc_auc_score(test.y, proba[:, 1]))
    votes = test.scores[:, [0, 1, 3, 4]].argmax(axis=2).sum(axis=1)
    assert figures["plurality without forest"] == pytest.approx(roc_auc_score(test.y, votes))


def test_cells_hold_the_mean_the_spread_and_the_published_figure():
    assert cell(np.array([0.1, 0.2, 0.3]), 0.25) == ".200 ±.100 (.250)"
    assert cell(np.array([1.0])) == "1.000"
    assert margin(np.array([0.1, 0.2, 0.3])) == pytest.approx(
        4.3027 * 0.1 * (1 / 3 + 3 / 7) ** 0.5, 1e-4
    )


@pytest.mark.parametrize(
    ("ours", "options", "verdict"),
    [
        ({"a": 0.9, "b": 0.9}, {}, "held"),
        ({"a": 0.9, "b": 0.7}, {}, "not held"),
        ({"a": 0.9, "b": 0.7}, {"exceptions": 1}, "held"),
        ({"a": 0.9, "b": 0.8001}, {}, "inconclusive"),
        ({"a": 0.9, "b": 0.7999}, {"ties_count": True}, "held"),
        ({"a": 0.9, "b": [0.8, 0.9, 0.85]}, {}, "inconclusive"),
        ({"a": 0.9, "b": [0.8, 0.7, 0.75]}, {}, "inconclusive"),
        ({"a": 0.9, "b": [0.7, 0.9, 0.8]}, {"ties_count": True}, "inconclusive"),
        ({"a": 0.9, "b": [0.9]}, {}, "inconclusive"),
        ({"a": 0.7, "b": [0.8, 0.9, 0.85]}, {}, "not held"),
        ({"a": 0.9, "b": [0.8, 0.7, 0.75]}, {"exceptions": 1}, "held"),
        ({"a": 0.9}, {}, "needs more sets"),
        ({"c": 0.9}, {}, "not run"),
    ],
)
def test_claims_are_judged_against_the_best_rival(ours, options, verdict):
    rivals = {"weak": np.array([0.5]), "strong": np.array([0.8])}
    by_split = {name: v if isinstance(v, list) else [v] * 3 for name, v in ours.items()}
    results = {name: {"ours": np.array(values), **rivals} for name, values in by_split.items()}
    claim = Claim(
        "wins", ["a", "b"], lambda figures: lead(figures, "ours", list(rivals)), **options
    )
    assert claim.judge(results)[1] == verdict


def test_a_claim_on_many_sets_names_each_outcome():
    gains = {"a": [1, 1], "b": [-1, -1], "c": [1, -1], "d": [2, 2]}
    claim = Claim("wins", list(gains), lambda figures: figures["gain"])
    found = claim.judge({name: {"gain": np.array(gain)} for name, gain in gains.items()})
    assert found[1:] == ["not held", "holds on a, d; fails on b; within noise on c"]
