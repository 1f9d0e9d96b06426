import numpy as np
import pytest

from fusewise.evaluation._ranks import Ranking, holm, rank_methods


def always_in_order(n_datasets, n_methods):
    noise = np.random.default_rng(0).uniform(0, 0.5, (n_datasets, n_methods))
    return np.arange(n_methods) + noise


def test_mean_ranks_share_ties_and_list_the_best_first():
    losses = np.array([[0.3, 0.1, 0.1], [0.2, 0.3, 0.1]])
    ranking = rank_methods(losses, ["a", "b", "c"])
    assert ranking.methods == ("c", "b", "a")
    assert ranking.mean_ranks.tolist() == [1.25, 2.25, 2.5]


def test_rounding_error_is_a_tie():
    assert rank_methods(np.array([[0.1 + 0.2, 0.3]]), "ab").mean_ranks.tolist() == [1.5, 1.5]


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_both_tests_by_hand_when_the_order_never_changes():
    ranking = rank_methods(always_in_order(8, 3), "abc")
    # Friedman's statistic is n(k - 1) = 16 on two degrees of freedom.
    assert ranking.friedman_p == pytest.approx(np.exp(-8))
    assert ranking.pairwise_p[[0, 0, 2], [1, 2, 1]] == pytest.approx(3 * 2 / 2**8)
    assert ranking.cliques == []


@pytest.mark.parametrize("n_methods", [2, 3, 6])
def test_datasets_needed_is_the_first_count_that_can_show_a_difference(n_methods):
    names = "abcdef"[:n_methods]
    needed = rank_methods(always_in_order(1, n_methods), names).datasets_needed
    assert rank_methods(always_in_order(needed, n_methods), names).differ(0, 1)
    assert not rank_methods(always_in_order(needed - 1, n_methods), names).differ(0, 1)


def test_identical_methods_do_not_differ():
    ranking = rank_methods(np.ones((9, 3)), "abc")
    assert ranking.friedman_p == 1
    assert ranking.cliques == [(0, 2)]


def test_cliques_overlap_and_none_lies_within_another():
    p = np.ones((4, 4))
    p[[0, 0, 1], [2, 3, 3]] = 0.01
    ranking = Ranking(tuple("abcd"), np.arange(1.0, 5), 20, 0.001, np.minimum(p, p.T), 0.05)
    assert ranking.cliques == [(0, 1), (1, 2), (2, 3)]


def test_equal_methods_are_rarely_told_apart():
    rng = np.random.default_rng(0)
    rankings = [rank_methods(rng.normal(size=(15, 3)), "abc") for _ in range(200)]
    assert np.mean([ranking.cliques != [(0, 2)] for ranking in rankings]) <= 0.07
