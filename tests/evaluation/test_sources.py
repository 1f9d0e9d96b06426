from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from fusewise import compare
from fusewise.core._probe import Probe, log_features
from fusewise.evaluation._defects import count_defects
from fusewise.evaluation._diagnostics import pairwise_conflict
from fusewise.workflows import _compare
from tests.evaluation.workloads import class_views, views


@pytest.fixture(scope="module")
def halves():
    """Two sources that know a half of the truth each, a copy of one, and one of noise."""
    rng = np.random.default_rng(0)
    left, right, junk, jitter = 1.6 * rng.standard_normal((4, 1200))
    y = 1 * (rng.random(1200) < expit(1.2 * left + right))
    logits = {"junk": junk, "left": left, "copy": left + jitter / 100, "right": right}
    scores = {name: expit(values) for name, values in logits.items()}
    return scores, y, compare(scores, y, methods=["mean"], cv=3)


def test_the_analysis_tells_needed_replaceable_and_useless_sources_apart(halves):
    analysis = halves[2].source_analysis
    values = {value.name: value for value in analysis.sources}
    kept, spare = ("left", "copy") if "left" in analysis.subset else ("copy", "left")
    assert analysis.subset == [kept, "right"]
    assert {name: value.duplicate_of for name, value in values.items() if value.duplicate_of} == {
        spare: kept
    }
    assert [name for name, value in values.items() if value.loss_when_removed.low > 0.01] == [
        "right"
    ]
    assert (values["right"].gain_when_added.sign, values["junk"].gain_when_added.sign) == (1, 0)
    assert values["right"].defects_resolved > values["junk"].defects_resolved
    assert np.diff([step.train for step in analysis.size_curve]).max() < 1e-4


def test_diversity_follows_its_definitions(halves):
    scores, y, found = halves
    analysis = found.source_analysis
    table = np.array([scores[value.name] for value in analysis.sources])
    votes = table > 0.5
    assert analysis.correlation == pytest.approx(np.corrcoef(table), abs=1e-4)
    assert analysis.error_correlation == pytest.approx(np.corrcoef(table - y), abs=1e-4)
    assert analysis.disagreement == pytest.approx((votes[:, None] != votes).mean(axis=2), abs=1e-4)


def test_the_curves_and_the_boundary_show_the_data(halves):
    scores, y, found = halves
    mean, shown = np.mean(list(scores.values()), axis=0), found.diagnostics
    area = np.trapezoid(shown.roc[0].y, shown.roc[0].x)
    assert area == pytest.approx(roc_auc_score(y, mean), abs=2e-3)
    assert shown.precision_recall[0].y[-1] == pytest.approx(y.mean(), abs=1e-4)
    assert shown.calibration[1].y == pytest.approx(shown.calibration[1].x, abs=0.12)
    errors = sum(each.error * each.rows for each in shown.conflict)
    assert errors == pytest.approx(((mean > 0.5) != y).sum())
    assert set(shown.boundary.sources) == {"left", "copy"}
    for grid, axis in product([shown.boundary.probability, shown.boundary.positive], [0, 1]):
        assert np.diff(np.array(grid, float), axis=axis).min() >= 0


def test_many_rows_are_thinned_and_the_notes_say_so(halves, monkeypatch):
    monkeypatch.setattr(_compare, "rows_to_analyse", lambda *_: 600)
    scores, y, _ = halves
    found = compare(scores, y, methods=["mean"], cv=3, groups=np.arange(1200) // 3)
    assert "right" in found.source_analysis.subset
    assert "weighed on a sample" in found.notes[0]


def test_the_advice_holds_where_the_blend_of_all_sources_overfits():
    found = compare(*views(300, 200, noise=2), methods=["mean"], cv=2)
    assert found.verdict == "fusion_helps"
    assert 1 < len(found.source_analysis.subset) < 200
    assert "Best 12 of 200 sources" in str(found)


@pytest.mark.parametrize("seed", range(5))
def test_defects_match_a_count_over_every_pair(seed):
    scores, y = class_views(25, 3, seed=seed)
    scores = scores.round(1)
    scores[seed, 0] = np.nan

    def defects(sources):
        return sum(
            not any(scores[i, k, y[i]] > scores[j, k, y[i]] for k in sources)
            for i, j in product(range(25), repeat=2)
            if y[i] != y[j]
        )

    found = count_defects(scores, y, np.unique(y))
    assert found.remaining == defects([0, 1, 2])
    assert (found.resolved + found.remaining).tolist() == list(
        map(defects, [[1, 2], [0, 2], [0, 1]])
    )


def test_conflict_is_the_mean_over_the_pairs_that_are_present():
    scores = class_views(3, 4)[0]
    scores[1, 0] = scores[2, 1:] = np.nan
    pairs = [1 - (scores[:2, a] * scores[:2, b]).sum(axis=1) for a, b in combinations(range(4), 2)]
    expected = [*np.nanmean(pairs, axis=0), np.nan]
    assert pairwise_conflict(scores) == pytest.approx(expected, nan_ok=True)


def test_the_probe_is_logistic_regression_and_its_short_cut_is_a_refit():
    scores, y = views(noise=np.array([1, 1, 9]))
    scores = scores.clip(1e-5, 1 - 1e-5)
    features = log_features(np.stack([1 - scores, scores], axis=2), np.ones((3, 2), bool))
    probe = Probe(features, y, np.ones(400))
    whole = probe.fit([0, 1, 2])
    expected = LogisticRegression(tol=1e-8).fit(logit(scores), y).predict_proba(logit(scores))
    assert whole.proba(features) == pytest.approx(expected, abs=1e-3)
    for blend, rest in zip(probe.without_each(whole), [[1, 2], [0, 2], [0, 1]], strict=True):
        assert probe.loss(blend) == pytest.approx(probe.loss(probe.fit(rest)), abs=0.01)
