"""How sources agree: a latent class model, in which each row is of one of a few kinds.

Given a row's kind, its sources fall in their cells independently. So any sources foretell any
other, an absent one drops out of the product, and a new mix of classes is a new mix of kinds.
"""

from typing import NamedTuple

import numpy as np

from fusewise.health._cells import Cells, count_groups, spread
from fusewise.runtime._arrays import Bools, Floats, Ints

_KINDS_OF_TWO = np.array([0.1, 0.35, 0.65, 0.9])  # where they first part, from low scores to high
_STEPS = 4  # of expectation and maximisation; more change nothing that is measured
_IMAGINED_ROWS = 2.0  # in each kind, spread as all rows are
_MOST_GROWTH = 20.0  # of a kind's share
_NEAR = 0.01  # of a source's spread
_STRAY = 0.01  # the share of rows in which a well source ignores the kind


class Kinds(NamedTuple):
    mix: Floats  # by kind
    usual: Floats  # sources × cells: each cell's chance in any row
    chance: Floats  # sources × cells × kinds

    @classmethod
    def from_counts(cls, counts: Floats) -> "Kinds":
        by_cell, by_kind = counts.sum(axis=2) + 0.1, counts.sum(axis=(0, 1)) + 0.5
        usual = (by_cell / by_cell.sum(axis=1, keepdims=True))[:, :, None]
        padded = counts + _IMAGINED_ROWS * usual
        chance = (1 - _STRAY) * padded / padded.sum(axis=1, keepdims=True) + _STRAY * usual
        return cls(by_kind / by_kind.sum(), usual[:, :, 0], chance)

    def evidence(self, cells: Cells) -> Floats:
        """Sources × kinds × rows: the log chance of each source's cell; 0 where it is absent."""
        logs = np.log(self.chance).swapaxes(1, 2)
        found = np.stack([table.take(cells.cell[:, k], axis=1) for k, table in enumerate(logs)])
        found *= cells.present.T[: len(logs), None]
        return found


class Agreement(NamedTuple):
    """How far a source's cells go with those that the others foretell, in nats a row.

    It is the mean log chance of its cells, less what that would be with its rows shuffled.
    """

    found: float
    expected: float
    error: float  # the standard error of `found`, were the source well
    surprise: float  # the log odds, over all rows, of a source unrelated to the others


def posterior(evidence: Floats, mix: Floats) -> Floats:
    """Kinds × rows, from the summed evidence of some sources."""
    odds = np.exp(evidence - evidence.max(axis=0)) * mix[:, None]
    return odds / odds.sum(axis=0)


def present_mix(evidence: Floats, mix: Floats) -> Floats:
    """The mix of kinds in these rows, starting from that of training."""
    likelihood, now = np.exp(evidence - evidence.max(axis=0)), mix
    for _ in range(20):
        rows = now * (likelihood @ (1 / (now @ likelihood)))
        # A kind that training hardly filled fits any row, and must not explain a fault away.
        rows = np.minimum(rows, _MOST_GROWTH * mix * rows.sum()) + _IMAGINED_ROWS * mix
        now = rows / rows.sum()
    return now


def agreement(foretold: Floats, cell: Ints) -> Agreement:
    """`foretold` is cells × rows: the chances that the other sources give to this one's cell."""
    n_rows, logs = len(cell), np.log(foretold)
    seen, mean_log = logs[cell, np.arange(n_rows)], logs.mean(axis=1)
    share = np.bincount(cell, minlength=len(foretold)) / n_rows
    logs -= mean_log[:, None]
    weighted = foretold * logs
    by_row = weighted.sum(axis=0)
    variance = max(np.vdot(weighted, logs) - by_row @ by_row, 0)
    return Agreement(
        float(seen.mean() - share @ mean_log),
        float(by_row.mean()),
        float(np.sqrt(variance) / n_rows),
        float((np.log(share[cell]) - seen).sum()),
    )


def fit_counts(cells: Cells, first_kind: Ints, n_cells: int, n_kinds: int) -> Floats:
    """Sources × cells × kinds: the rows in each, shared among the kinds that they may be of."""
    places = np.where(cells.present, cells.cell, -1).T[:, None]
    marks = (places == np.arange(n_cells)[:, None]).reshape(-1, len(first_kind)).astype(np.float32)

    def counted(shares: np.ndarray) -> Floats:
        return (marks @ shares.T.astype(np.float32)).astype(float).reshape(-1, n_cells, n_kinds)

    counts = counted(first_kind == np.arange(n_kinds)[:, None])
    for _ in range(_STEPS):
        kinds = Kinds.from_counts(counts)
        logs = np.log(kinds.chance, dtype=np.float32).reshape(-1, n_kinds)
        # Held above 0, since single precision is very slow on the numbers just beside it.
        counts = counted(posterior(logs.T @ marks, kinds.mix) + 1e-12)
    return counts


def first_kinds(scores: Floats, cells: Cells) -> tuple[Ints, int]:
    """A start for each row's kind, from the mean of its sources, and the number of kinds."""
    if scores.shape[2] == 2:
        level = cells.cell.sum(axis=1) / np.maximum(cells.present.sum(axis=1), 1)
        return np.searchsorted(np.quantile(level, _KINDS_OF_TWO), level), len(_KINDS_OF_TWO) + 1
    total, n_groups = np.nansum(scores, axis=1), count_groups(scores.shape[2])
    top = total.max(axis=1) / np.maximum(cells.present.sum(axis=1), 1)
    return total.argmax(axis=1) % n_groups * 2 + (top > np.median(top)), 2 * n_groups


def blurred(counts: Floats, centres: Floats) -> Floats:
    """Let levels of nearly equal scores share their kinds, as a refit moves rows among them."""
    totals = counts.sum(axis=2, keepdims=True)
    widths = np.array(list(map(spread, totals[:, :, 0], centres)))
    near = (np.abs(np.diff(centres)) < _NEAR * widths[:, None])[:, :, None]
    pooled = counts.copy()
    pooled[:, 1:] += near * counts[:, :-1]
    pooled[:, :-1] += near * counts[:, 1:]
    return pooled * totals / np.maximum(pooled.sum(axis=2, keepdims=True), 1e-9)


def optimism(counts: Floats, held_out: Cells) -> Floats:
    """By source, how much more agreement the counts promise than rows outside them show."""
    kinds = Kinds.from_counts(counts)
    evidence = kinds.evidence(held_out)
    total, excess = evidence.sum(axis=0), np.zeros(len(counts))
    for k, its in enumerate(evidence):
        rows: Bools = held_out.present[:, k]
        if rows.any():
            foretold = kinds.chance[k] @ posterior((total - its).compress(rows, 1), kinds.mix)
            found = agreement(foretold, held_out.cell[rows, k])
            excess[k] = max(found.expected - found.found, 0) + found.error
    return excess
