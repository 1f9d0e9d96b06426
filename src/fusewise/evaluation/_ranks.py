"""Methods compared across data sets by their ranks.

The Friedman test asks whether any methods differ (Demšar, 2006). Pairs are then compared by
Wilcoxon's signed-rank test with Holm's correction, because a test on mean ranks would let the
verdict on two methods depend on which others took part (Benavoli, Corani and Mangili, 2016).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

from fusewise.runtime._arrays import Floats
from fusewise.runtime._blocks import Document
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._reported import Reported

_DECIMALS = 12  # differences below this are rounding error, and count as ties


@dataclass(frozen=True, repr=False)
class Ranking(Reported):
    """Methods from best to worst, and which of their differences are significant."""

    methods: tuple[str, ...]
    mean_ranks: Floats
    n_datasets: int
    friedman_p: float | None  # None with fewer than three methods or two data sets
    pairwise_p: Floats  # methods × methods, corrected
    alpha: float

    def _document(self) -> Document:
        from fusewise.report._benchmark import ranking_document

        return ranking_document(self)

    def differ(self, first: int, second: int) -> bool:
        any_differ = self.friedman_p is None or self.friedman_p < self.alpha
        return bool(any_differ and self.pairwise_p[first, second] < self.alpha)

    def records(self) -> list[dict[str, object]]:
        """One record for each pair of methods, the better ranked first."""
        return [
            {
                "first": self.methods[first],
                "second": self.methods[second],
                "first_mean_rank": self.mean_ranks[first],
                "second_mean_rank": self.mean_ranks[second],
                "holm_p": self.pairwise_p[first, second],
                "differ": self.differ(first, second),
            }
            for first, second in combinations(range(len(self.methods)), 2)
        ]

    @property
    def cliques(self) -> list[tuple[int, int]]:
        """First and last position of each longest run of methods in which no two differ."""
        runs: list[tuple[int, int]] = []
        for first in range(len(self.methods)):
            last = first
            while last + 1 < len(self.methods) and not any(
                self.differ(member, last + 1) for member in range(first, last + 1)
            ):
                last += 1
            if last > first and (not runs or last > runs[-1][1]):
                runs.append((first, last))
        return runs

    @property
    def datasets_needed(self) -> int:
        """The fewest data sets on which a method that always wins could be shown to differ."""
        n_pairs = max(1, len(self.methods) * (len(self.methods) - 1) // 2)
        # Winning all of n has a two-sided p of 2 / 2^n, which Holm multiplies by the pairs.
        return int(np.floor(np.log2(2 * n_pairs / self.alpha))) + 1


def rank_tests(table: Any, *, greater_is_better: bool = False, alpha: float = 0.05) -> Ranking:
    """Rank methods across data sets, with Friedman's test and Holm-corrected Wilcoxon tests.

    Parameters
    ----------
    table : data frame, dict or array of data sets × methods
        Columns, or a dict's keys, name the methods. A column of text names the data sets.
    greater_is_better : bool, default=False
        By default the table holds losses.
    alpha : float, default=0.05
        The chance allowed of finding any difference that is not there.

    Returns
    -------
    Ranking
        `methods` from best to worst, `mean_ranks`, `friedman_p`, `pairwise_p`, and `records()`.

    Examples
    --------
    >>> rank_tests({"mean": [0.5, 0.4, 0.3], "mine": [0.4, 0.3, 0.2]}).methods
    ('mine', 'mean')
    """
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise InputError(f"alpha is {alpha!r}. Give a share between 0 and 1, such as 0.05.")
    try:
        if not isinstance(table, Mapping) and not hasattr(table, "columns"):
            table = {
                f"method {k + 1}": column for k, column in enumerate(np.asarray(table, float).T)
            }
        names = [
            name for name in getattr(table, "columns", table)
            if not all(isinstance(cell, str) for cell in table[name])
        ]  # fmt: skip
        scores = np.array([np.asarray(table[name], float) for name in names]).T
    except (TypeError, ValueError):
        scores = np.empty(0)
    if scores.ndim != 2 or scores.shape[1] < 2:
        raise InputError("Give a table of numbers, data sets × methods, with at least two methods.")
    if not np.isfinite(scores).all():
        row, column = np.argwhere(~np.isfinite(scores))[0]
        raise InputError(
            f"{quoted([names[column]])} has no finite score in row {row + 1}. Leave out that "
            "method or that data set."
        )
    return rank_methods(-scores if greater_is_better else scores, list(map(str, names)), alpha)


def rank_methods(losses: Floats, methods: Sequence[str], alpha: float = 0.05) -> Ranking:
    """Rank methods by a table of data sets × methods in which lower is better."""
    losses = np.round(losses, _DECIMALS)
    mean_ranks = stats.rankdata(losses, axis=1).mean(axis=0)
    order = np.argsort(mean_ranks, kind="stable")
    return Ranking(
        methods=tuple(methods[index] for index in order),
        mean_ranks=mean_ranks[order],
        n_datasets=len(losses),
        friedman_p=_friedman(losses),
        pairwise_p=_pairwise(losses[:, order]),
        alpha=alpha,
    )


def holm(p_values: Floats) -> Floats:
    """Adjust p-values so that the chance of any false finding stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _friedman(losses: Floats) -> float | None:
    if losses.shape[0] < 2 or losses.shape[1] < 3:
        return None
    if (losses == losses[:, :1]).all():
        return 1.0
    return float(stats.friedmanchisquare(*losses.T).pvalue)


def _pairwise(losses: Floats) -> Floats:
    n_methods = losses.shape[1]
    raw = [_wilcoxon(first - second) for first, second in combinations(losses.T, 2)]
    table = np.ones((n_methods, n_methods))
    table[np.triu_indices(n_methods, k=1)] = holm(np.array(raw))
    return np.minimum(table, table.T)


def _wilcoxon(differences: Floats) -> float:
    differences = np.round(differences, _DECIMALS)
    differences = differences[differences != 0]
    return float(stats.wilcoxon(differences).pvalue) if len(differences) > 1 else 1.0
