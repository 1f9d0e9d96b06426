"""The estimator of systems' means, against a plain twin and by its coverage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from fusewise.scoring._judges import Scores, judge_features, looks_picked
from fusewise.scoring._means import estimate_means, labels_to_settle


def problem(seed, n_items=300, n_gold=20, shifts=(0, 0.3, 1), noise=0.7):
    """Systems that share their prompts, and three judges that flatter the first."""
    rng = np.random.default_rng(seed)
    system, item = np.divmod(np.arange(len(shifts) * n_items), n_items)
    worth = np.array(shifts)[system] + 0.8 * rng.normal(size=n_items)[item]
    worth += 0.6 * rng.normal(size=len(item))
    said = worth + (system == 0) + noise * rng.normal(size=(3, len(item)))
    features = judge_features([Scores(np.arange(len(item)), each) for each in said], len(item))
    return features, np.where(item < n_gold, worth > 0, np.nan), system, item


def plain_twin(features, gold, system, item):
    systems = [system == s for s in np.unique(system)]
    labelled = [rows & ~np.isnan(gold) for rows in systems]
    a = [features[rows] - features[rows].mean(axis=0) for rows in labelled]
    b = [gold[rows] - gold[rows].mean() for rows in labelled]
    inverse = np.linalg.inv(sum(x.T @ x for x in a) + 3 * np.eye(features.shape[1]))
    slopes = inverse @ sum(x.T @ y for x, y in zip(a, b, strict=True))
    estimates, shares = [], np.zeros((item.max() + 1, len(systems)))
    for s, (rows, known) in enumerate(zip(systems, labelled, strict=True)):
        n, fitted = known.sum(), a[s] @ slopes
        trust = np.clip(np.cov(fitted, b[s])[0, 1] / fitted.var(ddof=1), 0, 1)
        guess = trust * features @ slopes
        estimates.append(gold[known].mean() + guess[rows].mean() - guess[known].mean())
        leverage = np.array([x @ inverse @ x for x in a[s]]) * n / (n - 1)
        misses = (b[s] - trust * fitted) / (1 - trust * leverage)
        np.add.at(shares[:, s], item[rows], (guess[rows] - guess[rows].mean()) / rows.sum())
        np.add.at(shares[:, s], item[known], (misses - misses.mean()) / np.sqrt(n * (n - 1)))
    return estimates, shares.T @ shares


@pytest.mark.parametrize("seed", range(5))
def test_it_equals_its_plain_twin(seed):
    features, gold, system, item = problem(seed, noise=0.5 + seed)
    means, (estimates, covariance) = (
        estimator(features, gold, system, item // 2) for estimator in (estimate_means, plain_twin)
    )
    assert_allclose(means.estimate, estimates)
    assert_allclose(means.covariance, covariance)


def test_without_judges_yes_and_no_get_wilsons_interval_at_students_quantile():
    features, gold, system, item = problem(0, n_gold=40, shifts=[0.5])
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, 39)) - 1
    right = stats.binomtest(int(np.nansum(gold)), 40).proportion_ci(level, "wilson")
    assert_allclose(
        np.ravel(estimate_means(features[:, :0], gold, system, item).interval(0.95)), right
    )


def test_means_and_differences_are_covered_under_biased_judges_and_narrower():
    truth, found = stats.norm.cdf([0, 0.3, 1]), []
    for seed in range(200):
        features, *rest = problem(seed)
        means = estimate_means(features, *rest)
        low, high = means.interval(0.95)
        error = means.estimate - truth
        misses = np.sum(error[:, None] - error > means.lower_reach(0.95) + 1e-12)
        width = np.mean(
            (high - low) / np.diff(estimate_means(features[:, :0], *rest).interval(0.95), axis=0)
        )
        is_refused = looks_picked(features, ~np.isnan(rest[0]), *rest[1:])
        found.append([np.mean((low <= truth) & (truth <= high)), 1 - misses / 3, width, is_refused])
    covered, paired, width, refused = np.mean(found, axis=0)
    assert min(covered, paired) > 0.93
    assert width < 0.85
    assert refused == 0


def test_the_labels_to_settle_a_difference_are_about_those_that_do():
    few = estimate_means(*problem(1, 4000, 40, (0, 0.25)))
    higher, lower = np.argsort(-few.estimate)
    more = labels_to_settle(few, 0.95)[higher, lower]
    assert more > 0
    many = estimate_means(*problem(1, 4000, 40 + int(more) // 2, (0, 0.25)))
    assert many.lower_reach(0.95)[higher, lower] == pytest.approx(np.ptp(few.estimate), rel=0.25)


def test_a_judge_that_has_not_missed_yet_is_not_taken_for_perfect():
    rng, rows, covered = np.random.default_rng(0), np.arange(2000), []
    for _ in range(100):
        truth = rng.random(2000) < 0.5
        lenient = Scores(rows, 1.0 * (truth | (rng.random(2000) < 0.1)))
        gold = np.where(rows < 20, truth, np.nan)
        means = estimate_means(judge_features([lenient], 2000), gold, 0 * rows, rows)
        low, high = means.interval(0.95)
        covered.append(low[0] <= 0.5 <= high[0])
    assert np.mean(covered) > 0.93


def test_gold_that_never_varies_still_has_an_interval():
    rows = np.arange(20)
    low, high = estimate_means(np.zeros((20, 0)), np.full(20, 0.5), 0 * rows, rows).interval(0.95)
    assert 0.05 < high[0] - low[0] < 0.1
