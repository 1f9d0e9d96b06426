import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

from fusewise import AutoFusion, compare
from tests.evaluation.workloads import class_views, views
from tests.samples import sample_of


def rows_of(scores, y, groups=None):
    scores = np.stack([1 - scores, scores], axis=2) if scores.ndim == 2 else scores
    return sample_of(scores, y, None, groups)


def repeated(times=5, decimals=12, rows=300):
    """One source is the truth, so no fusion can help. Also gives each row's original."""
    scores, y = views(rows, noise=np.array([0, 1, 1]))
    original = np.arange(rows).repeat(times(y) if callable(times) else times)
    return scores.round(decimals)[original], y[original], original


def memorised(scores, y, **options):
    return compare(scores, y, methods=[KNeighborsClassifier(3)], details=False, **options)


@pytest.mark.parametrize("times", [2, 5, lambda y: 1 + 7 * y])
@pytest.mark.parametrize("decimals", [12, 2])
@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)])
def test_the_folds_of_a_fit_keep_copies_together(times, decimals, cv):
    scores, y, original = repeated(times, decimals)
    sample = rows_of(scores, y)
    for part in (sample, sample.thinned(400)):
        folds, rows = part.folds(cv, 0), original[part.position]
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(part)))
        assert not any(np.isin(rows[test], rows[train]).any() for train, test in folds)


@pytest.mark.parametrize("split", [None, "folds", "times", "groups"])
def test_memorising_copies_is_no_gain(split):
    scores, y, _ = repeated()
    column = np.random.default_rng(0).permutation(1500) % (5 if split == "folds" else 1500)
    found = memorised(scores, y, **({split: column} if split else {}))
    assert found.verdict == "single_is_better"
    assert "1,200 of the 1,500 rows repeat" in found.notes[0]
    assert "copies of a row kept together" in found.folds


def test_copies_count_once_in_the_interval():
    once, often = (compare(*repeated(n)[:2], methods="mean", details=False).gain for n in (1, 9))
    assert often.high - often.low == pytest.approx(once.high - once.low, rel=0.2)


def test_the_order_of_copies_does_not_matter():
    (scores, y, _), order = repeated(3, rows=100), np.random.default_rng(0).permutation(300)
    folds = np.arange(300) % 4
    assert memorised(scores[order], y[order], folds=folds[order]) == memorised(
        scores, y, folds=folds
    )


def test_three_positives_are_too_few_however_often_they_appear():
    scores, _ = views(200)
    y = 1 * np.isin(np.arange(200), [3, 50, 90])
    found = memorised(scores.repeat(1 + 29 * y, axis=0), y.repeat(1 + 29 * y), cv=3)
    assert "3 tested distinct rows, too few" in found.sentence


def test_copies_do_not_chain_a_few_large_groups_into_one():
    scores, y, _ = repeated()
    sample = rows_of(scores, y, np.arange(1500) % 5)
    assert len(sample.folds(5, 0)) == 5


@pytest.mark.parametrize("sources", [2, 5, 15])
@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_votes_and_coarse_scores_are_not_copies(sources, decimals):
    scores, y = views(3000, sources)
    assert rows_of(scores.round(decimals), y).copies is None


def test_votes_for_many_classes_and_models_of_a_few_categories_are_not_copies():
    scores, y = class_views(3000, 4, 12)
    assert rows_of(np.eye(12)[scores.argmax(axis=2)], y).copies is None
    rng = np.random.default_rng(0)
    log_odds, category = rng.normal(0, 2, 100), rng.integers(0, 100, 2000)
    scores = expit(log_odds[:, None] + rng.normal(size=(100, 3)))[category]
    assert rows_of(scores, 1 * (rng.random(2000) < expit(log_odds[category]))).copies is None


def test_a_pattern_that_a_third_of_the_rows_share_does_not_cost_the_verdict_its_power():
    scores, y = views(1500, 4, noise=1.5)
    scores[:500], y[:500] = 0.0, 0
    found = compare(scores.repeat(2, axis=0), y.repeat(2), methods="stacking", details=False)
    assert (found.verdict, "1,000 of the 3,000" in found.notes[0]) == ("fusion_helps", True)


@pytest.mark.parametrize("noise", [1e-7, 0.1, [0, 0, 0.05]])
def test_near_copies_are_not_learned_by_heart(noise):
    scores, y, _ = repeated()
    scores = expit(logit(scores) + np.random.default_rng(0).normal(size=scores.shape) * noise)
    assert not AutoFusion().fit(scores, y).interaction_
    found = compare(scores, y, methods=["auto"], details=False)
    assert found.verdict != "fusion_helps"
    assert "or nearly so" in found.notes[0]


def test_exact_and_near_copies_of_a_row_are_one():
    scores, y, original = repeated(4)
    scores[::4] *= 1 - 1e-5
    sample = rows_of(scores, y)
    assert len(np.unique(np.c_[original[sample.position], sample.copies], axis=0)) == 300
    assert len(np.unique(sample.copies)) > 280
