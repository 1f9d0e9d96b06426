"""Corrections to a model's log probabilities: for context, and for sources that interact."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.runtime._arrays import Floats, Shaped
from fusewise.runtime._tensor import Tensor, log, maximum, softmax, sqrt

_LARGEST = 1e6  # far above what a fit gives, and too small to overflow


@dataclass(frozen=True, eq=False)
class Standard:
    """Each source's log odds, less their `usual` value and in units of their `spread`."""

    usual: Annotated[Floats, Shaped("sources classes", -_LARGEST, _LARGEST)]
    spread: Annotated[Floats, Shaped("sources", 1 / _LARGEST, _LARGEST)]
    softening: Annotated[float, Shaped("", 1e-300, 1)]

    def of(self, scores: Floats) -> Floats:
        """Rows × sources × classes. A source's values sum to 0, or are NaN where it is absent."""
        logs = np.log(scores + self.softening, order="C")
        logs -= np.einsum("nkc->nk", logs)[:, :, None] / logs.shape[2]
        logs -= self.usual
        logs /= self.spread[:, None]
        return logs

    def trace(self, scores: Tensor) -> Tensor:
        logs = log(scores + self.softening)
        return (logs - logs.sum()[:, None] / logs.shape[1] - self.usual) / self.spread[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Correction:
    """A shift of the log probabilities. The shifted ones make up `share` of the result."""

    share: Annotated[float, Shaped("", 0, 1)] = 1.0

    def shift(self, odds: Floats, context: Floats) -> Floats:
        """Rows × classes, from the standard log odds and the coded context."""
        raise NotImplementedError

    def applied(self, proba: Floats, odds: Floats, context: Floats) -> Floats:
        shifted = np.log(np.maximum(proba, 1e-300), order="C") + self.shift(odds, context)
        shifted = np.exp(shifted - shifted.max(axis=1, keepdims=True))
        shifted /= np.einsum("nc->n", shifted)[:, None]
        return proba + self.share * (shifted - proba)


@dataclass(frozen=True, eq=False, kw_only=True)
class Gate(Correction):
    """For each level of one context column, class offsets and more or less trust in each source.

    A number between two `knots` belongs to both in part. The last level is that of a missing
    number, or of a category that is no knot.
    """

    name: str
    column: Annotated[int, Shaped("", 0, "context")]
    is_number: bool
    knots: Annotated[Floats, Shaped("knots")]
    offsets: Annotated[Floats, Shaped("classes levels", -_LARGEST, _LARGEST)]
    trust: Annotated[Floats, Shaped("sources levels", -_LARGEST, _LARGEST)]

    def __post_init__(self) -> None:
        is_rising = len(self.knots) > 0 and (self.knots[1:] > self.knots[:-1]).all()
        if not is_rising or self.offsets.shape[1] != len(self.knots) + 1:
            raise ValueError("the gate's levels do not fit its knots")

    def shift(self, odds: Floats, context: Floats) -> Floats:
        shares = levels(context[:, self.column], self.knots, self.is_number)
        trust = _products(shares, self.trust)
        shift = _products(shares, self.offsets)
        for source in range(odds.shape[1]):
            shift += trust[:, [source]] * np.nan_to_num(odds[:, source])
        return shift


@dataclass(frozen=True, eq=False, kw_only=True)
class Kernel(Correction):
    """A sum of bumps around `centres`, each of height 1 / √(1 + (distance / width)²)."""

    centres: Annotated[Floats, Shaped("centres sources classes", -_LARGEST, _LARGEST)]
    width: Annotated[float, Shaped("", 1 / _LARGEST, _LARGEST)]
    weights: Annotated[Floats, Shaped("classes centres", -_LARGEST, _LARGEST)]

    def shift(self, odds: Floats, context: Floats) -> Floats:
        points, centres = as_points(odds) / self.width, as_points(self.centres) / self.width
        squares = squared_distances(points, centres, _products(points, centres))
        return _products(bumps(squares), self.weights)

    def trace(self, proba: Tensor, odds: Tensor) -> Tensor:
        """`applied` on tensors. The `odds` of an absent source are as in `as_points`."""
        centres = as_points(self.centres).reshape(self.centres.shape)
        # Taken against the first class, whose terms then drop out: a source's values sum to 0,
        # but for rounding, unless it is absent.
        products = (odds - odds[:, :1])[:, 1:].ravel() @ as_points(centres[:, :, 1:]).T
        products = products + odds[:, 0] @ centres.sum(axis=2).round(13).T
        squares = (odds * odds).ravel().sum() - 2 * products + (centres**2).sum(axis=(1, 2))
        heights = 1 / sqrt(1 + maximum(squares, 0) / self.width**2)
        shift = heights @ (self.weights - self.weights[0]).T
        shifted = softmax(log(maximum(proba, 1e-300)) + shift)
        return proba + self.share * (shifted - proba)


def levels(values: Floats, knots: Floats, is_number: bool) -> Floats:
    """Rows × levels: how far each value belongs to each."""
    if is_number:
        place = np.interp(values, knots, np.arange(len(knots), dtype=float))
        place[np.isnan(values)] = len(knots)
    else:
        place = np.where(np.isin(values, knots), np.searchsorted(knots, values), len(knots))
    return np.maximum(1.0 - np.abs(place[:, None] - np.arange(len(knots) + 1)), 0)


def as_points(odds: Floats) -> Floats:
    """An absent source is 1 for every class, which no source that is present can be."""
    return np.where(np.isnan(odds), 1.0, odds).reshape(len(odds), odds.shape[1] * odds.shape[2])


def squared_distances(points: Floats, centres: Floats, products: Floats) -> Floats:
    """Overwrites `products`, which is `points @ centres.T`."""
    products *= -2
    products += np.einsum("nd,nd->n", points, points)[:, None]
    products += np.einsum("md,md->m", centres, centres)
    return np.maximum(products, 0, out=products)


def bumps(squares: Floats) -> Floats:
    """Overwrites `squares`. The long tails let one width serve both broad and fine detail."""
    squares += 1
    return np.reciprocal(np.sqrt(squares, out=squares), out=squares)


def _products(rows: Floats, others: Floats) -> Floats:
    """`rows @ others.T`, but not by BLAS, whose rounding depends on where a row stands."""
    return np.einsum("nd,md->nm", np.ascontiguousarray(rows), np.ascontiguousarray(others))
