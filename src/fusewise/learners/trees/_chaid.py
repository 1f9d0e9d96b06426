"""CHAID (Kass 1980): multiway splits between groups of categories that differ significantly."""

import math
from functools import lru_cache

import numpy as np

from fusewise.learners._base import check_count, check_range
from fusewise.learners._features import Nominal
from fusewise.learners.trees._classifier import TreeClassifier
from fusewise.learners.trees._significance import merge_categories, pearson_log_p
from fusewise.learners.trees._tree import NO_BRANCH, Encoded, Rows, Split, Tree, grow
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._public import public


@public("fusewise.learners")
class CHAIDClassifier(TreeClassifier):
    """A CHAID decision tree: multiway splits chosen by χ² tests, without pruning.

    Numeric features are cut into ordered bins once. At each node, a feature's categories are
    merged until the groups differ, and the feature with the least Bonferroni-adjusted p-value
    splits the node. A missing value is a category of its own, free to join any group.

    Parameters
    ----------
    max_depth : int or None, default=5
        Levels below the root.
    alpha_merge, alpha_split : float, default=0.05
        Groups merge above the first p-value; a node splits at or below the second.
    min_parent, min_child : float, default=0.02 and 0.01
        The smallest node to split and the smallest child, as shares of the training rows.
    n_bins : int, default=10
        The most bins of a numeric feature.
    nominal : list of int or str, optional
        Numeric columns to read as categories. Text and categorical columns always are.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_leaves_ : int
    """

    def __init__(
        self,
        *,
        max_depth: int | None = 5,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        min_parent: float = 0.02,
        min_child: float = 0.01,
        n_bins: int = 10,
        nominal: Nominal = None,
    ) -> None:
        self.max_depth = max_depth
        self.alpha_merge = alpha_merge
        self.alpha_split = alpha_split
        self.min_parent = min_parent
        self.min_child = min_child
        self.n_bins = n_bins
        self.nominal = nominal

    def _build(self, data: Encoded, rows: Rows) -> Tree:
        check_range("alpha_merge", self.alpha_merge, 0, 1, ends="(]")
        check_range("alpha_split", self.alpha_split, 0, 1, ends="(]")
        check_range("min_parent", self.min_parent, 0, 1)
        check_range("min_child", self.min_child, 0, 0.5)
        check_count("n_bins", self.n_bins, 2)
        columns = [_Categories(data, index, rows, self.n_bins) for index in range(data.X.shape[1])]
        total = rows.weight.sum()

        def find_split(rows: Rows) -> Split | None:
            if rows.weight.sum() < self.min_parent * total:
                return None
            groupings = [
                group_categories(
                    data.crosstab(column.codes[rows.at], column.size + 1, rows),
                    column.edges is not None,
                    self.alpha_merge,
                    self.min_child * total,
                )
                for column in columns
            ]
            best = int(np.argmin([log_p for _, log_p in groupings]))
            groups, log_p = groupings[best]
            return columns[best].split(groups) if log_p <= math.log(self.alpha_split) else None

        return grow(data, rows, find_split, self.max_depth)


class _Categories:
    """A feature as codes below `size`, with the code `size` for a missing value."""

    def __init__(self, data: Encoded, feature: int, rows: Rows, n_bins: int) -> None:
        self.feature = feature
        self.edges: Floats | None = None
        codes = values = data.X[:, feature]
        if (categories := data.features[feature].categories) is not None:
            self.size = len(categories)
        else:
            known_values, known = data.known(feature, rows)
            self.edges = bin_edges(known_values, known.weight, n_bins)
            self.size = len(self.edges) + 1
            codes = np.searchsorted(self.edges, values).astype(np.float64)
        self.codes = np.where(np.isnan(values), self.size, codes).astype(np.intp)

    def split(self, groups: Ints) -> Split:
        n_branches, missing, known = int(groups.max()) + 1, int(groups[-1]), groups[:-1]
        if self.edges is None:
            return Split(self.feature, n_branches, None, np.append(known, NO_BRANCH), missing)
        last_bins = [np.flatnonzero(known == group)[-1] for group in range(known.max())]
        return Split(self.feature, n_branches, self.edges[last_bins], None, missing)


def bin_edges(values: Floats, weight: Floats, n_bins: int) -> Floats:
    """The largest value of each bin but the last. Equal values share a mid-rank, so a bin."""
    distinct, inverse = np.unique(values, return_inverse=True)
    counts = np.bincount(inverse, weight)
    mid_ranks = np.cumsum(counts) - (counts - 1) / 2
    bins = np.minimum(mid_ranks * n_bins // (counts.sum() + 1), n_bins - 1)
    return distinct[:-1][np.diff(bins) > 0]


def group_categories(
    table: Floats, ordered: bool, alpha: float, min_size: float
) -> tuple[Ints, float]:
    """Each category's group, and the log of the adjusted p-value: infinite for a single group.

    The table is categories × classes, with the missing values in its last row.
    """
    present = np.flatnonzero(table.any(axis=1))
    groups = np.full(len(table), NO_BRANCH)
    if len(present) < 2:
        return groups, math.inf
    floating = ordered and present[-1] == len(table) - 1
    counts = table[present]
    merged = merge_categories(
        counts[:-1] if floating else counts, ordered, math.log(alpha), min_size
    )
    if floating:
        merged = _place_floating(counts, merged, min_size)
    groups[present] = merged
    n_groups = int(merged.max()) + 1
    if n_groups == 1:
        return groups, math.inf
    ways = bonferroni(len(present), n_groups, ordered, bool(floating))
    return groups, pearson_log_p(_grouped(counts, merged)) + math.log(ways)


def _grouped(counts: Floats, groups: Ints) -> Floats:
    return np.eye(groups.max() + 1)[groups].T @ counts


def _place_floating(counts: Floats, merged: Ints, min_size: float) -> Ints:
    """Keep the last category apart or join it to its likest group, whichever says more."""
    groups = _grouped(counts[:-1], merged)
    likest = np.argmax([pearson_log_p(np.array([group, counts[-1]])) for group in groups])
    joined, apart = np.append(merged, likest), np.append(merged, len(groups))
    if min(counts[-1].sum(), groups.sum(axis=1).min()) < min_size:
        return joined
    return min(joined, apart, key=lambda option: pearson_log_p(_grouped(counts, option)))


@lru_cache(maxsize=4096)
def bonferroni(categories: int, groups: int, ordered: bool, floating: bool = False) -> int:
    """The number of ways in which the categories could have formed this many groups."""
    if floating:
        return math.comb(categories - 2, groups - 2) + groups * math.comb(
            categories - 2, groups - 1
        )
    if ordered:
        return math.comb(categories - 1, groups - 1)
    onto = sum((-1) ** v * math.comb(groups, v) * (groups - v) ** categories for v in range(groups))
    return onto // math.factorial(groups)
