"""QUEST (Loh and Shih 1997): a test picks the feature, and discriminant analysis the cut."""

import math
from typing import Any

import numpy as np

from fusewise.learners._base import check_range
from fusewise.learners._features import Nominal
from fusewise.learners.trees._classifier import PrunedBinaryTree
from fusewise.learners.trees._discriminant import (
    anova_log_p,
    as_numbers,
    binary_split,
    quadratic_cut,
)
from fusewise.learners.trees._significance import pearson_log_p
from fusewise.learners.trees._tree import Encoded, Rows, Split, Tree, branch_sizes
from fusewise.runtime._public import public


@public("fusewise.learners")
class QUESTClassifier(PrunedBinaryTree):
    """A QUEST decision tree: binary splits that do not favour features with many values.

    The feature is chosen by ANOVA or χ² tests, or failing those by Levene's test; a node with
    no significant feature is a leaf, as in SPSS Modeler. The cut lies where two fitted normal
    densities meet. A row without a value follows the larger child.

    Parameters
    ----------
    max_depth : int or None, default=5
        Levels below the root.
    alpha : float, default=0.05
        Significance level, before it is divided by the number of tests.
    min_parent, min_child : float, default=0.02 and 0.01
        The smallest node to split and the smallest child, as shares of the growing rows.
    prune_fraction : float, default=0.3
        The share of rows held out for cost-complexity pruning; 0 leaves the tree unpruned.
    prune_z : float, default=0
        The smallest tree within this many standard errors of the best is kept.
    nominal : list of int or str, optional
        Numeric columns to read as categories. Text and categorical columns always are.
    random_state : int, RandomState or None, default=0
        Draws the held-out rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_leaves_ : int
    """

    def __init__(
        self,
        *,
        max_depth: int | None = 5,
        alpha: float = 0.05,
        min_parent: float = 0.02,
        min_child: float = 0.01,
        prune_fraction: float = 0.3,
        prune_z: float = 0.0,
        nominal: Nominal = None,
        random_state: Any = 0,
    ) -> None:
        self.max_depth = max_depth
        self.alpha = alpha
        self.min_parent = min_parent
        self.min_child = min_child
        self.prune_fraction = prune_fraction
        self.prune_z = prune_z
        self.nominal = nominal
        self.random_state = random_state

    def _build(self, data: Encoded, rows: Rows) -> Tree:
        check_range("alpha", self.alpha, 0, 1, ends="(]")
        return super()._build(data, rows)

    def _find_split(self, data: Encoded, rows: Rows, total: float) -> Split | None:
        feature = choose_feature(data, rows, self.alpha)
        if feature is None:
            return None
        values, known, scores = as_numbers(data, feature, rows)
        split = binary_split(feature, quadratic_cut(values, data.y[known.at], known.weight), scores)
        smaller = branch_sizes(split.branches(data.X[rows.at, feature]), rows, 2).min()
        return split if smaller > 0 and smaller >= self.min_child * total else None


def choose_feature(data: Encoded, rows: Rows, alpha: float) -> int | None:
    """The feature most surely related to the class, by its mean or else by its spread."""
    numeric = np.flatnonzero([feature.categories is None for feature in data.features])
    values, y = data.X[np.ix_(rows.at, numeric)], data.y[rows.at]
    log_p = np.zeros(len(data.features))
    log_p[numeric] = anova_log_p(values, y, rows.weight)
    for index, feature in enumerate(data.features):
        if feature.categories:
            codes, known = data.known(index, rows)
            log_p[index] = pearson_log_p(data.crosstab(codes, len(feature.categories), known))
    if log_p.min() < math.log(alpha / len(log_p)):
        return int(log_p.argmin())
    levene = anova_log_p(values, y, rows.weight, of_spread=True)
    if levene.min(initial=0) < math.log(alpha / (len(log_p) + len(numeric))):
        return int(numeric[levene.argmin()])
    return None
