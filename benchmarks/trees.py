"""The trees on Adult: time beside scikit-learn's tree, and splits beside the CHAID package."""

import argparse
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import CHAID
import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from fusewise.files._datasets import read_dataset
from fusewise.learners import C45Classifier, CHAIDClassifier, QUESTClassifier


def seconds(model, X, y):
    """The best of three fits, so the first may compile."""
    times = []
    for _ in range(3):
        start = time.process_time()
        model.fit(X, y)
        times.append(time.process_time() - start)
    return min(times)


def error(model, X, y):
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)
    return 1 - clone(model).fit(X[train], y[train]).score(X[test], y[test])


def compare_speed(X, y):
    """Our trees get the table with its text; scikit-learn's gets it encoded beforehand."""
    text = [column.name for column in X if column.dtype == pl.String]
    one_hot, codes = X.to_dummies(text).to_numpy().astype(np.float32), y == y[0]
    print(f"{'tree':24}{'depth':>6}{'seconds':>9}{'ratio':>7}{'test error':>12}")
    for depth in (5, None):
        peer = DecisionTreeClassifier(max_depth=depth, random_state=0)
        baseline = seconds(peer, one_hot, codes)
        rows = [(peer, baseline, error(peer, one_hot, codes))]
        for kind in (QUESTClassifier, CHAIDClassifier, C45Classifier):
            tree = kind(max_depth=depth)
            rows.append((tree, seconds(tree, X, y), error(tree, X, y)))
        for tree, taken, wrong in rows:
            name = type(tree).__name__
            print(f"{name:24}{depth or 'none':>6}{taken:9.2f}{taken / baseline:7.1f}{wrong:12.3f}")


def as_codes(column):
    """Categories and deciles as whole numbers; an empty cell is one more category."""
    if column.dtype == pl.String:
        return column.fill_null("").rank("dense").to_numpy()
    return np.searchsorted(np.quantile(column, np.arange(1, 10) / 10), column)


def their_tree(codes, y, kinds, depth, min_parent=0):
    return CHAID.Tree.from_numpy(
        codes,
        y,
        max_depth=depth,
        min_parent_node_size=min_parent,
        min_child_node_size=0,
        variable_types=kinds,
    )


def both_splits(codes, y, kinds):
    """Each side's best split of these rows: None, or the feature and its groups of values."""
    # The package takes only consecutive numbers for neighbours.
    codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in codes.T])
    theirs = their_tree(codes, y, kinds, depth=1).tree_store[0].split
    their_split = None
    if theirs.valid():
        their_split = theirs.column_id, {frozenset(map(int, each)) for each in theirs.split_map}
    nominal = [index for index, kind in enumerate(kinds) if kind == "nominal"]
    model = CHAIDClassifier(max_depth=1, min_child=0, n_bins=len(y) + 1, nominal=nominal)
    if (ours := model.fit(codes, y).tree_[0].split) is None:
        return None, their_split
    values = np.unique(codes[:, ours.feature])
    branches = ours.branches(model.features_[ours.feature].encode(values))
    groups = {frozenset(values[branches == branch].tolist()) for branch in range(ours.n_branches)}
    return (ours.feature, groups), their_split


def outcome(ours, theirs):
    if ours == theirs:
        return "neither splits" if ours is None else "same split"
    if ours is None or theirs is None:
        return "only the package splits" if ours is None else "only we split"
    return "other groups" if ours[0] == theirs[0] else "other feature"


def compare_splits(X, y):
    codes, y = np.column_stack([as_codes(column) for column in X]), (y == y[0]).astype(int)
    kinds = ["nominal" if column.dtype == pl.String else "ordinal" for column in X]
    nodes = [node.indices for node in their_tree(codes, y, kinds, depth=3, min_parent=500)]
    nodes = [rows for rows in nodes if len(rows) >= 500 and np.ptp(y[rows])]
    print(f"\nAt the {len(nodes)} nodes of 500 rows or more in the CHAID package's tree")
    count_outcomes(codes, y, kinds, nodes)
    print("Without our Bonferroni adjustment, which the package lacks")
    with patch("fusewise.learners.trees._chaid.bonferroni", return_value=1):
        count_outcomes(codes, y, kinds, nodes)


def count_outcomes(codes, y, kinds, nodes):
    together, alone = Counter(), Counter()
    for rows in nodes:
        together[outcome(*both_splits(codes[rows], y[rows], kinds))] += 1
        for index, kind in enumerate(kinds):
            alone[outcome(*both_splits(codes[rows][:, [index]], y[rows], [kind]))] += 1
    print("  given all features:", dict(together.most_common()))
    print("  given one at a time:", dict(alone.most_common()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="Adult, with its label in a column named target")
    data = read_dataset(parser.parse_args().table)
    compare_speed(data.X, data.y)
    compare_splits(data.X, data.y)
