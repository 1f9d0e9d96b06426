import pickle
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy

from fusewise.learners import C45Classifier
from fusewise.learners.trees._c45 import choose_test
from fusewise.learners.trees._gain import score_tests
from fusewise.learners.trees._pruning import charged_errors, prune_pessimistically
from fusewise.learners.trees._tree import Encoded, Node, Rows, Split, compact


def scores(values, y, weight, categories=-1):
    columns = np.array([values], dtype=float)
    return score_tests(columns, np.array([categories]), np.arange(len(y)), y, weight, 3, 2.0)[0]


def gain_and_split_info(branch, y, weight):
    """By the definitions, with the branch -1 for an unknown value."""
    table = np.array([np.bincount(y, weight * (branch == b), 3) for b in set(branch) - {-1}])
    sizes = table.sum(axis=1)
    after = np.average(entropy(table, base=2, axis=1), weights=sizes)
    gain = sizes.sum() / weight.sum() * (entropy(table.sum(axis=0), base=2) - after)
    return gain, entropy([*sizes, weight[branch == -1].sum()], base=2)


def test_the_worked_examples():
    outlook, y = (
        np.repeat([0, 0, 1, 2, 2], [2, 3, 4, 3, 2]),
        np.repeat([0, 1, 0, 0, 1], [2, 3, 4, 3, 2]),
    )
    gain, split_info = scores(outlook, y, np.ones(14), categories=3)[:2]
    assert (gain, split_info, gain / split_info) == pytest.approx(
        (0.246750, 1.577406, 0.156428), abs=1e-6
    )
    charged = [charged_errors(n, errors, 0.25) for n, errors in [(6, 0), (1, 0), (16, 1)]]
    assert charged == pytest.approx([1.237797, 0.75, 2.506894], abs=1e-6)
    assert charged_errors(6, 0.5, 0.25) == pytest.approx(
        (1.237797 + charged_errors(6, 1, 0.25)) / 2
    )


@pytest.mark.parametrize("seed", range(20))
def test_scores_match_their_slow_twin(seed):
    random = np.random.default_rng(seed)
    n = random.integers(30, 150)
    y, weight = random.integers(3, size=n), random.uniform(0.2, 2, n)
    codes = np.where(random.random(n) < 0.2, -1, random.integers(4, size=n) + y)
    known = codes >= 0
    nominal = scores(np.where(known, codes, np.nan), y, weight, categories=6)
    assert nominal[:2] == pytest.approx(gain_and_split_info(codes, y, weight))

    values = np.where(known, codes**2.0, np.nan)
    distinct, least, tests = np.unique(values[known]), max(2, weight[known].sum() / 30), []
    for low, high in pairwise(distinct):
        if min(weight[values <= low].sum(), weight[values > low].sum()) >= least:
            tests.append(
                (*gain_and_split_info(np.where(known, values > low, -1), y, weight), low, high)
            )
    gain, split_info, low, high = max(tests)
    gain -= np.log2(min(len(tests), np.ptp(distinct) / (high - low))) / weight.sum()
    assert scores(values, y, weight) == pytest.approx([gain, split_info, low, high])


def test_the_best_ratio_needs_enough_gain():
    gain, split_info = np.array([0.5, 0.1, 0.4, -0.2]), np.array([2.0, 0.1, 1.0, 1.0])
    assert choose_test(gain, split_info, 100, largeness=0) == 2
    assert choose_test(gain, split_info, 100, largeness=1) == 1
    assert choose_test(gain, split_info, 2, largeness=1) is None


def test_a_missing_or_new_value_goes_down_every_branch():
    X = pl.DataFrame({"sky": ["clear"] * 30 + ["rain"] * 10 + [None] * 4})
    tree = C45Classifier().fit(X, ["go"] * 30 + ["stay"] * 14)
    assert tree.export_text() == "sky = clear: go (3 wrong of 33)\nsky = rain: stay (0 wrong of 11)"
    clear, rain, *others = tree.predict_proba(pl.DataFrame({"sky": ["clear", "rain", None, "fog"]}))
    assert clear[0] == pytest.approx((30 + 30 / 44) / 34)
    assert np.allclose(others, 0.75 * clear + 0.25 * rain)


def test_pruning_removes_what_was_fitted_to_noise():
    random = np.random.default_rng(0)
    X = random.integers(3, size=(600, 6))
    y = (X[:, 0] == 1) ^ (random.random(600) < 0.1)
    assert C45Classifier(nominal=range(6), confidence=None).fit(X, y).n_leaves_ > 30
    assert C45Classifier(nominal=range(6)).fit(X, y).n_leaves_ == 3


def test_pruning_raises_a_branch_that_serves_all_rows():
    X = np.array([[0.0, 0]] * 20 + [[0, 1]] * 20 + [[1, 0]] * 2 + [[1, 1]] * 2)
    first, second = (Split(feature, 2, cuts=np.array([0.5])) for feature in (0, 1))
    blank = np.zeros(2)
    tree = [Node(blank, first, [1, 2]), Node(blank, second, [3, 4]), *(Node(blank) for _ in "abc")]
    data = Encoded([], X, X[:, 1].astype(int), 2)
    prune_pessimistically(tree, data, Rows(np.arange(44), np.ones(44)), 0.25)
    root, *leaves = compact(tree)
    assert root.split is second
    assert [leaf.counts.tolist() for leaf in leaves] == [[22, 0], [0, 22]]


def test_a_very_deep_tree_needs_no_recursion():
    X, y = np.arange(1200.0)[:, None], np.arange(1200) % 2
    tree = C45Classifier(confidence=None).fit(X, y, sample_weight=np.full(1200, 30))
    assert pickle.loads(pickle.dumps(tree)).score(X, y) == 1
    assert "|   " * 1100 in tree.export_text()


def test_neighbouring_floats_are_told_apart():
    X, y = [[np.nextafter(1, 0)], [1.0]] * 5, [0, 1] * 5
    assert C45Classifier().fit(X, y).score(X, y) == 1
