import numpy as np
import pytest
from scipy.special import expit, logit

from fusewise import compare
from tests.evaluation.workloads import views


def quick(scores, y, method="stacking", **options):
    return compare(scores, y, **{"methods": [method], "details": False, "cv": 3, **options})


def test_independent_views_help():
    found = quick(*views(1000, 4, noise=1.5))
    assert (found.verdict, found.baseline) == ("fusion_helps", "recalibrated")
    assert found.sentence.startswith(f"Fusing helps: log loss is {found.score:.4f} with stacking")
    assert found.warnings == []


def test_the_verdict_is_about_the_method_asked_for_and_not_the_best():
    found = quick(*views(1000, 4, noise=1.5), methods=["product", "stacking"])
    assert (found.methods[0].name, found.methods[0].gain.sign) == ("stacking", 1)
    assert (found.method, found.verdict) == ("product", "single_is_better")


def test_calibration_is_not_credited_to_fusion():
    scores, y = views(1000, 2, noise=np.array([0, 1]))
    found = quick(expit(4 * logit(scores)), y)
    assert (found.verdict, found.recalibration_gain.sign) == ("no_clear_gain", 1)


@pytest.mark.parametrize("metric", ["log_loss", "roc_auc", "accuracy"])
def test_noise_shows_no_gain(metric):
    for rng in map(np.random.default_rng, range(4)):
        found = quick(rng.random((200, 4)), rng.integers(0, 2, 200), metric=metric)
        assert found.verdict != "fusion_helps"
        assert found.baselines[2].metrics["roc_auc"] == 0.5
        assert max(each.gain.estimate for each in found.baselines[1:]) == 0


def test_a_gain_over_a_recalibration_that_hurt_is_not_fusions():
    # The folds differ in their base rates, so each recalibration is shifted the wrong way.
    scores, y = views(1500, 2, noise=np.array([0, 0.05]))
    folds = np.random.default_rng(0).random(1500) < 0.2 + 0.6 * y
    found = quick(scores, y, "mean", folds=folds)
    assert (found.baseline, found.verdict) == ("best-single", "no_clear_gain")
    assert "the best source as given" in found.sentence


@pytest.mark.parametrize(
    ("columns", "method", "reason"),
    [
        ([0], "stacking", "only one source"),
        ([0, 0, 0], "stacking", "copies of one another"),
        ([0, 3], "stacking", "only one source varies"),
        ([3, 3], "stacking", "no source varies"),
        ([0, 1], "recalibrated", "uses one source only"),
    ],
)
def test_where_nothing_is_fused_the_sentence_says_why(columns, method, reason):
    scores, y = views(200)
    found = quick(np.column_stack([scores, np.full(200, 0.3)])[:, columns], y, method, details=True)
    assert found.verdict == "no_clear_gain"
    assert reason in found.sentence
    assert any("never vary" in line for line in found.warnings) == (3 in columns)
    assert "NaN" not in found.to_json()


@pytest.mark.parametrize("metric", ["log_loss", "f1", "average_precision"])
def test_a_class_of_two_rows_gets_no_verdict(metric):
    scores, _ = views(100)
    y = np.isin(np.arange(100), scores.mean(axis=1).argsort()[-2:])
    found = quick(scores, y, metric=metric, details=True)
    assert found.verdict == "no_clear_gain"
    assert "2 tested rows, too few to tell" in found.sentence
