"""The estimator around a tree."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fusewise.learners._base import TableClassifier, check_count, check_range
from fusewise.learners._features import Nominal, encode_features, learn_features
from fusewise.learners.trees._pruning import hold_out, prune_by_cost
from fusewise.learners.trees._text import tree_text
from fusewise.learners.trees._tree import Encoded, Rows, Split, Tree, compact, descend, grow
from fusewise.runtime._arrays import Floats


class TreeClassifier(TableClassifier):
    """Fitting, predicting and printing. A subclass says how the tree is built."""

    max_depth: int | None
    nominal: Nominal

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Build the tree from a table. A row of weight 2 counts as two rows."""
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth, 1)
        self.features_, values = learn_features(self, X, self.nominal)
        codes, weight = self._learn_classes(X, values, y, sample_weight)
        data = Encoded(self.features_, values, codes, len(self.classes_))
        self.tree_ = compact(self._build(data, Rows(np.flatnonzero(weight), weight[weight > 0])))
        self.n_leaves_ = sum(node.split is None for node in self.tree_)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        values = encode_features(self, X)
        proba = np.zeros((len(values), len(self.classes_)))
        everything = Rows(np.arange(len(values)), np.ones(len(values)))
        for index, rows in descend(self.tree_, values, everything):
            if self.tree_[index].split is None:
                smoothed = self.tree_[index].counts + self._pseudo_counts()
                proba[rows.at] += np.outer(rows.weight, smoothed / smoothed.sum())
        return np.minimum(proba, 1.0)

    def export_text(self) -> str:
        """The tree as indented text, with each leaf's class and its training errors and rows."""
        check_is_fitted(self)
        return tree_text(self.tree_, self.features_, self.classes_)

    def _build(self, data: Encoded, rows: Rows) -> Tree:
        raise NotImplementedError

    def _pseudo_counts(self) -> Floats:
        return np.ones(len(self.classes_))


class PrunedBinaryTree(TreeClassifier):
    """A tree grown on part of the rows and cut back on the rest, as QUEST and CART are."""

    min_parent: float
    min_child: float
    prune_fraction: float
    prune_z: float
    random_state: Any

    def _build(self, data: Encoded, rows: Rows) -> Tree:
        check_range("min_parent", self.min_parent, 0, 1)
        check_range("min_child", self.min_child, 0, 0.5)
        check_range("prune_fraction", self.prune_fraction, 0, 1, ends="[)")
        check_range("prune_z", self.prune_z, 0, np.inf, ends="[)")
        random = check_random_state(self.random_state)
        growing, held = hold_out(data, rows, self.prune_fraction, random)
        total = growing.weight.sum()

        def find_split(rows: Rows) -> Split | None:
            if rows.weight.sum() < self.min_parent * total:
                return None
            return self._find_split(data, rows, total)

        tree = grow(data, growing, find_split, self.max_depth)
        if len(held.at):
            prune_by_cost(tree, data, held, self.prune_z)
        return tree

    def _find_split(self, data: Encoded, rows: Rows, total: float) -> Split | None:
        raise NotImplementedError
