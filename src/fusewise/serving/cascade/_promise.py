"""Certifying a price: exact binomial tests in a fixed sequence, so that many cost no more risk."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped

RISK = 0.1  # that the rows of a fit mislead, so that some part of its promise is false
PRICES = np.append(0, np.geomspace(1e-4, 100, 140))  # at 0, every source is asked


def rows_needed(tolerance: float) -> int:
    """The fewest rows that can certify a tolerance, which they do if none of them changes."""
    return math.ceil(math.log(RISK) / math.log1p(-tolerance))


def chance_of_at_most(
    changed: np.ndarray, rows: np.ndarray | float, rate: Floats | float
) -> Floats:
    """The binomial distribution function, which also takes counts that are not whole."""
    from scipy.special import betainc  # `apply` runs a cascade without SciPy

    kept = rows - changed
    return np.where(kept > 0, betainc(np.maximum(kept, 1e-9), changed + 1, 1 - rate), 1.0)


@dataclass(frozen=True, eq=False)
class Curve:
    """What each price did on rows that the stages had not seen. Classes are the fusion's."""

    prices: Annotated[Floats, Shaped("prices", 0)]
    stopped: Annotated[Ints, Shaped("prices stages", 0)]
    changed: Annotated[Ints, Shaped("prices classes", 0)]
    given: Annotated[Ints, Shaped("prices classes", 0)]  # by the class that the cascade gave
    # What the rows are worth as independent ones, by class and in all. Groups make it less.
    sizes: Annotated[Floats, Shaped("classes", 0)]
    size: Annotated[float, Shaped("", 0)]

    @property
    def rows(self) -> Ints:
        return self.given[0]

    @property
    def changed_share(self) -> Floats:
        return self.changed.sum(axis=1) / max(self.rows.sum(), 1)

    @property
    def changed_by_class(self) -> Floats:
        return self.changed / np.maximum(self.rows, 1)

    def mean_cost(self, spent: Floats) -> Floats:
        """By price, from the cost of stopping at each stage."""
        if not self.rows.any():
            return np.full(len(self.prices), spent[-1])
        return self.stopped / self.rows.sum() @ spent

    def is_rare(self, class_tolerance: float) -> Bools:
        """The classes with too few rows to certify."""
        return self.sizes < rows_needed(class_tolerance)

    def is_lopsided(self, class_tolerance: float) -> bool:
        """Whether all but a few rows are of one class, so that always naming it might pass."""
        return bool(self.sizes.sum() - self.sizes.max() < rows_needed(class_tolerance))


def trace(guesses: Ints, prices: Floats, n_classes: int, groups: Ints | None = None) -> Curve:
    """What every price does to these rows, from `Stages.offers`."""
    decided, n_stages = guesses[:, -1], guesses.shape[1]
    groups = np.arange(len(decided)) if groups is None else groups
    kept = np.where(guesses == decided[:, None], n_classes, decided[:, None])
    return Curve(
        PRICES,
        stopped=count_by_price(prices, np.arange(n_stages), n_stages),
        changed=count_by_price(prices, kept, n_classes + 1)[:, :-1],
        given=count_by_price(prices, guesses, n_classes),
        sizes=np.array([_independent_rows(groups[decided == c]) for c in range(n_classes)]),
        size=_independent_rows(groups),
    )


def count_by_price(prices: Floats, codes: Ints, n_codes: int) -> Ints:
    """`PRICES` × codes: the rows that stop at a stage where they have that code.

    `prices` and `codes` are rows × stages. A row stops at a stage over one run of prices, so it is
    enough to count where the runs start and end.
    """
    start = np.searchsorted(PRICES, np.minimum.accumulate(prices, axis=1), "right")
    end = np.column_stack([np.full(len(start), len(PRICES)), start[:, :-1]])
    cells = (len(PRICES) + 1) * n_codes
    steps = np.bincount((start * n_codes + codes).ravel(), minlength=cells)
    steps -= np.bincount((end * n_codes + codes).ravel(), minlength=cells)
    return np.cumsum(steps.reshape(-1, n_codes), axis=0)[:-1]


def _independent_rows(groups: Ints) -> float:
    """Kish's effective size, if each group's rows all fare alike: of equal groups, their number."""
    return float(len(groups) ** 2 / max(np.square(np.bincount(groups)).sum(), 1))


def certified(curve: Curve, tolerance: float, class_tolerance: float | None) -> int:
    """The place of the last price before the first that fails a test; 0 if that is the first.

    Rare classes get no promise. They are tested as one, and if even so too few, none may change.
    """
    passes = _passes(curve.changed_share, curve.size, tolerance)
    if class_tolerance is not None:
        if curve.is_lopsided(class_tolerance):
            return 0
        rare = curve.is_rare(class_tolerance)
        by_class = _passes(curve.changed_by_class[:, ~rare], curve.sizes[~rare], class_tolerance)
        lost = curve.changed[:, rare].sum(axis=1) / max(curve.rows[rare].sum(), 1)
        spares_rare = (lost == 0) | _passes(lost, curve.sizes[rare].sum(), class_tolerance)
        passes &= by_class.all(axis=1) & spares_rare
    return _last_before_failure(passes)


def within(curve: Curve, tolerance: float, class_tolerance: float | None) -> int:
    """As `certified`, but the tolerances need only be kept in these very rows."""
    by_class = (curve.changed_by_class <= (class_tolerance or 1)).all(axis=1)
    return _last_before_failure((curve.changed_share <= tolerance) & by_class)


def _last_before_failure(passes: Bools) -> int:
    return max(int(np.append(passes, False).argmin()) - 1, 0)


def _passes(share: Floats, size: Floats | float, tolerance: float) -> Bools:
    return chance_of_at_most(share * size, size, tolerance) <= RISK
