"""The tree that every tree learner grows: its nodes, its growth and its predictions.

Nodes stand in one list, parents before children, so nothing here recurses.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fusewise.learners._features import Feature
from fusewise.runtime._arrays import Floats, Ints

NO_BRANCH = -1


class Rows(NamedTuple):
    """The rows at a node. A row that was shared among branches has part of its weight."""

    at: Ints
    weight: Floats


class Encoded(NamedTuple):
    """An encoded table, with class codes."""

    features: list[Feature]
    X: Floats
    y: Ints
    n_classes: int

    def counts(self, rows: Rows) -> Floats:
        return np.bincount(self.y[rows.at], rows.weight, self.n_classes).astype(np.float64)

    def crosstab(self, codes: Ints | Floats, size: int, rows: Rows) -> Floats:
        """Weights by code and class, given a code below `size` for each of the rows."""
        cells = codes.astype(np.intp) * self.n_classes + self.y[rows.at]
        table = np.bincount(cells, rows.weight, size * self.n_classes)
        return table.reshape(size, self.n_classes).astype(np.float64)

    def known(self, feature: int, rows: Rows) -> tuple[Floats, Rows]:
        """A feature's values, and the rows that have one."""
        values = self.X[:, feature][rows.at]
        known = ~np.isnan(values)
        return values[known], Rows(rows.at[known], rows.weight[known])


@dataclass(frozen=True)
class Split:
    """A test of one feature: by `cuts` if it is numeric, by `groups` if it is nominal."""

    feature: int
    n_branches: int
    cuts: Floats | None = None  # branch b takes the values in (cuts[b - 1], cuts[b]]
    groups: Ints | None = None  # the branch of each category, and last of any new one
    missing: int = NO_BRANCH

    def branches(self, values: Floats) -> Ints:
        gaps = np.isnan(values)
        if self.groups is not None:
            found = self.groups[np.where(gaps, 0, values).astype(np.intp)]
        else:
            found = np.searchsorted(np.asarray(self.cuts), values)
        return np.where(gaps, self.missing, found)


@dataclass
class Node:
    counts: Floats  # of the training rows, by class
    split: Split | None = None
    children: list[int] = field(default_factory=list)
    strays: Floats | None = None  # how rows that match no branch are shared among the children

    @property
    def errors(self) -> float:
        """The training rows that it would get wrong as a leaf."""
        return float(self.counts.sum() - self.counts.max())

    def make_leaf(self) -> None:
        self.split, self.children, self.strays = None, [], None


Tree = list[Node]


def midpoint(low: float, high: float) -> float:
    """A cut that keeps `low` left and `high` right, even where no float lies between them."""
    middle = low / 2 + high / 2
    return float(middle if low <= middle < high else low)


def grow(
    data: Encoded,
    rows: Rows,
    find_split: Callable[[Rows], Split | None],
    max_depth: int | None,
    *,
    share_strays: bool = False,
) -> Tree:
    """Split until `find_split` declines. Strays take the largest branch unless they are shared."""
    tree = [Node(data.counts(rows))]
    waiting = [(tree[0], rows, 0)]
    while waiting:
        node, rows, depth = waiting.pop()
        if depth == max_depth or np.count_nonzero(node.counts) < 2:
            continue
        node.split = split = find_split(rows)
        if split is None:
            continue
        branches = split.branches(data.X[:, split.feature][rows.at])
        sizes = branch_sizes(branches, rows, split.n_branches)
        node.strays = sizes / sizes.sum() if share_strays else np.eye(len(sizes))[sizes.argmax()]
        for part in divide(rows, branches, node.strays):
            node.children.append(len(tree))
            tree.append(Node(data.counts(part)))
            waiting.append((tree[-1], part, depth + 1))
    return tree


def branch_sizes(branches: Ints, rows: Rows, n_branches: int) -> Floats:
    """The weight that matches each branch."""
    return np.bincount(branches + 1, rows.weight, n_branches + 1)[1:].astype(np.float64)


def divide(rows: Rows, branches: Ints, strays: Floats) -> list[Rows]:
    """The rows of each child."""
    is_stray = branches == NO_BRANCH
    if not is_stray.any():
        masks = (branches == branch for branch in range(len(strays)))
        return [Rows(rows.at[mask], rows.weight[mask]) for mask in masks]
    weights = (rows.weight * np.where(is_stray, s, branches == b) for b, s in enumerate(strays))
    return [Rows(rows.at[weight > 0], weight[weight > 0]) for weight in weights]


def descend(tree: Tree, X: Floats, rows: Rows) -> Iterator[tuple[int, Rows]]:
    """Each node that some of the rows reach, with those rows."""
    waiting = [(0, rows)]
    while waiting:
        index, rows = waiting.pop()
        yield index, rows
        node = tree[index]
        if node.split is not None and node.strays is not None:
            branches = node.split.branches(X[:, node.split.feature][rows.at])
            parts = zip(node.children, divide(rows, branches, node.strays), strict=True)
            waiting.extend((child, part) for child, part in parts if len(part.at))


def compact(tree: Tree) -> Tree:
    """The nodes that pruning left attached to the root, numbered afresh."""
    kept = [tree[0]]
    for node in kept:
        first = len(kept)
        kept.extend(tree[child] for child in node.children)
        node.children = list(range(first, len(kept)))
    return kept
