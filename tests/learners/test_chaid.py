from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import logsumexp, stirling2

from fusewise.learners import CHAIDClassifier
from fusewise.learners.trees._chaid import bin_edges, bonferroni, group_categories
from fusewise.learners.trees._significance import chi2_log_p, merge_categories, pearson_log_p


def p_value(table):
    table = np.array(table)[:, np.any(table, axis=0)]
    return stats.chi2_contingency(table, correction=False).pvalue


def merged_by_the_book(table, ordered, alpha, min_size):
    groups = [[category] for category in range(len(table))]
    while len(groups) > 1:
        counts = [table[group].sum(axis=0) for group in groups]
        places = range(len(groups))
        pairs = pairwise(places) if ordered else combinations(places, 2)
        p = {(a, b): p_value([counts[a], counts[b]]) for a, b in pairs}
        if len(groups) == 2 or max(p.values()) <= alpha:
            smallest = np.sum(counts, axis=1).argmin()
            if counts[smallest].sum() >= min_size:
                break
            p = {pair: value for pair, value in p.items() if smallest in pair}
        a, b = max(p, key=p.get)
        groups[a] += groups.pop(b)
    return [next(g for g, group in enumerate(groups) if c in group) for c in range(len(table))]


def test_the_worked_example():
    table = np.array([[30.0, 10], [28, 12], [10, 30], [0, 0]])
    assert np.exp(pearson_log_p(table[:2])) == pytest.approx(0.616524, abs=1e-6)
    groups, log_p = group_categories(table, True, 0.05, 0.0)
    assert groups.tolist() == [0, 0, 1, -1]
    assert np.exp(log_p) == pytest.approx(2 * 7.42226e-7, rel=1e-5)


def test_bonferroni_multipliers_count_the_groupings():
    assert bonferroni(10, 4, True) == 84
    assert bonferroni(5, 3, False) == 25
    assert bonferroni(200, 7, False) == stirling2(200, 7, exact=True)
    assert bonferroni(4, 2, True, floating=True) == 5  # abc|m, and m on either side of two cuts
    assert {bonferroni(6, 6, *kind) for kind in [(True,), (False,), (True, True)]} == {1}


@pytest.mark.parametrize("freedom", [1, 2, 3, 8, 61])
def test_the_tail_of_chi_squared(freedom):
    for statistic in (0.01, 1.0, 30.0, 1199.0, 1201.0, 1400.0):
        expected = stats.chi2.logsf(statistic, freedom)
        assert chi2_log_p(statistic, freedom) == pytest.approx(expected, rel=1e-9, abs=1e-12)
    far = 50_000 + np.arange(0.005, 100, 0.01)  # where the p-value itself underflows
    expected = logsumexp(stats.chi2.logpdf(far, freedom)) + np.log(0.01)
    assert chi2_log_p(50_000.0, freedom) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("ordered", [True, False])
def test_merging_matches_its_slow_twin(ordered):
    random = np.random.default_rng(0)
    for _ in range(40):
        table = random.exponential(15, (random.integers(1, 8), random.integers(2, 5)))
        table[:, 2:] *= random.random(table[:, 2:].shape) < 0.5
        min_size = float(random.choice([0, 40]))
        found = merge_categories(table, ordered, np.log(0.05), min_size)
        assert found.tolist() == merged_by_the_book(table, ordered, 0.05, min_size)


def test_bins_follow_mid_ranks():
    values = np.random.default_rng(0).poisson(6, 200).astype(float)
    bins = (201 * np.arange(1, 10) / 10 <= stats.rankdata(values)[:, None]).sum(axis=1)
    expected = [values[bins == each].max() for each in np.unique(bins)[:-1]]
    assert bin_edges(values, np.ones(200), 10).tolist() == expected


@pytest.mark.parametrize(
    ("missing", "expected"),
    [([29, 11], [0, 1, 0]), ([0, 40], [0, 1, 2]), ([0, 3], [0, 1, 1])],
    ids=["like a group", "unlike any", "too few to stand alone"],
)
def test_missing_values_float(missing, expected):
    table = np.array([[30.0, 10], [15, 25], missing])
    assert group_categories(table, True, 0.05, 5.0)[0].tolist() == expected


def test_only_a_nominal_feature_merges_values_that_are_not_neighbours():
    X = pl.DataFrame({"code": [1, 2, 3] * 40})
    y = ["odd", "even", "odd"] * 40
    assert CHAIDClassifier().fit(X, y).export_text().splitlines() == [
        "code <= 1: odd (0 wrong of 40)",
        "1 < code <= 2: even (0 wrong of 40)",
        "code > 2: odd (0 wrong of 40)",
    ]
    assert CHAIDClassifier(nominal=["code"]).fit(X, y).export_text().splitlines() == [
        "code in {1, 3}: odd (0 wrong of 80)",
        "code = 2: even (0 wrong of 40)",
    ]


def test_being_missing_can_be_the_whole_signal():
    tree = CHAIDClassifier().fit([[1.0], [np.nan]] * 30, ["a", "b"] * 30)
    assert tree.export_text() == "x0 is known: a (0 wrong of 30)\nx0 is missing: b (0 wrong of 30)"
    assert tree.predict_proba([[7.0], [np.nan]]) * 32 == pytest.approx(np.array([[31, 1], [1, 31]]))
