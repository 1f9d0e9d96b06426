"""A linear blend of amounts: several least-squares fits, averaged by their estimated risk.

The candidates are ridge fits that shrink towards equal weights, the best weights that are not
negative, and the best of those that also sum to 1. Each counts as exp(−risk / 4σ²), with Mallows'
estimate of the risk (Leung and Barron, 2006). All come from one matrix of cross products.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import nnls

from fusewise.methods.amounts._model import AmountModel
from fusewise.runtime._arrays import Floats
from fusewise.tasks._amounts import outlier_discounts

_RIDGES = np.logspace(-6, 1, 15)  # times the sources' summed squared distance from their mean
_LEAST_RIDGE = 3e-6
_MEDIAN_STEPS, _SETTLED = 12, 0.05
_MOST_ROWS = 50_000  # for what only has to be about right


def mean_blend(shares: Floats, usual: float) -> AmountModel:
    """The weighted mean of the sources that are present, and without any the `usual` amount."""
    ones = np.ones(len(shares))
    return AmountModel(shares, 0.0, usual * ones, ones, shares, ones, 0 * ones, 1.0, np.empty(0))


def fit_blend(
    scores: Floats, y: Floats, weight: Floats, median: bool, rises: bool
) -> tuple[AmountModel, float]:
    """The model, without intervals, and its degrees of freedom.

    It aims at the squared error, or at the absolute one if `median`. `rises` allows no weight < 0.
    """
    weight = weight * outlier_discounts(scores, y)
    model = _stand_ins(scores, y, weight)
    filled = model.filled(scores)
    weights, offset, freedom = _averaged(filled, y, weight, rises)
    for _ in range(_MEDIAN_STEPS if median else 0):
        fitted = filled @ weights + offset
        errors = np.abs(y - fitted)
        near = 0.1 * np.median(errors) + 1e-9 * y.std() or 1.0
        # These weights favour rows with small errors, which hides noise; hence more caution.
        weights, offset, freedom = _averaged(filled, y, weight / np.maximum(errors, near), rises, 4)
        if np.median(np.abs(filled @ weights + offset - fitted)) < _SETTLED * near:
            break
    errors = y - filled @ weights - offset
    usual = np.sqrt(np.average(errors**2, weights=weight)) + 1e-9 * y.std() or 1.0
    gaps, blind = np.abs(weights) * model.gaps / usual, max(y.std() / usual, 1.0)
    return replace(model, weights=weights, offset=offset, gaps=gaps, blind=float(blind)), freedom


def _stand_ins(scores: Floats, y: Floats, weight: Floats) -> AmountModel:
    """A model with all that `filled` needs. Its `gaps` are each stand-in's usual error."""
    rows = np.argsort(y, kind="stable")[:: len(y) // _MOST_ROWS] if len(y) > 2 * _MOST_ROWS else ...
    scores, y, weight = scores[rows], y[rows], weight[rows]
    present = ~np.isnan(scores)
    share = present * weight[:, None]
    share /= np.maximum(share.sum(axis=0), 1e-300)

    def mean(values: Floats) -> Floats:
        return (share * np.where(present, values, 0)).sum(axis=0)

    centres = mean(scores)
    spreads = np.sqrt(mean((scores - centres) ** 2))
    spreads = np.where(spreads > 1e-12 * np.abs(centres), spreads, np.inf)
    standard, truth = np.nan_to_num((scores - centres) / spreads), y[:, None] - mean(y[:, None])
    fit = np.clip(mean(standard * truth) / np.sqrt(mean(truth**2) + 1e-300), 0, 1 - 1e-6) ** 2
    trust = (fit / (1 - fit)) ** 2
    said, heard = standard * trust, present * trust
    others = (said.sum(axis=1)[:, None] - said) / np.maximum(
        heard.sum(axis=1)[:, None] - heard, 1e-9 * trust.max() + 1e-300
    )
    slopes = np.clip(mean(standard * others) / (mean(others**2) + 1e-12), 0, 2)
    spreads = np.where(np.isfinite(spreads), spreads, 1.0)
    gaps = np.sqrt(mean((standard - slopes * others) ** 2)) * spreads
    none = np.empty(0)
    return AmountModel(none, 0.0, centres, spreads, trust, slopes * spreads, gaps, 1.0, none)


def _averaged(
    scores: Floats, y: Floats, weight: Floats, rises: bool, caution: float = 1
) -> tuple[Floats, float, float]:
    """The weights, the offset and their degrees of freedom."""
    share, count = weight / weight.sum(), scores.shape[1]
    centres, level = share @ scores, share @ y
    rooted = np.column_stack([scores, y])
    rooted -= np.append(centres, level)
    rooted *= np.sqrt(share)[:, None]
    products = rooted.T @ rooted
    unit = products[-1, -1] or 1.0
    gram, cross = products[:-1, :-1] / unit, products[:-1, -1] / unit
    bias = (centres - level) / np.sqrt(unit)  # of each source, taken as it is

    # Each candidate: its weights, whether it has an offset, and its degrees of freedom.
    sizes = np.sqrt(np.where(np.diag(gram) > 1e-24, np.diag(gram), 1.0))
    free = _not_negative(gram / np.outer(sizes, sizes), cross / sizes) / sizes
    fits = [(free, True, np.count_nonzero(free) + 1.0), (np.full(count, 1 / count), False, 0.0)]
    misses = gram - cross - cross[:, None] + 1 + np.outer(bias, bias)
    sizes_of_misses = np.sqrt(np.diag(misses) + 1e-12)
    shares = _not_negative(misses / np.outer(sizes_of_misses, sizes_of_misses), 1 / sizes_of_misses)
    shares /= sizes_of_misses
    fits.append((shares / shares.sum(), False, np.count_nonzero(shares) - 1.0))
    scaled, apart = gram / np.outer(sizes, sizes), np.eye(count) - 1 / count
    # The floor keeps the weights of near copies from growing large and opposite.
    ridges = np.maximum(_RIDGES * (np.trace(scaled) - scaled.sum() / count), _LEAST_RIDGE)
    # Along these axes every ridge's matrix is diagonal, so one decomposition serves them all.
    pulls, axes = eigh(apart, scaled + ridges[0] * apart + 1e-10 * np.eye(count))
    along, told = (cross / sizes) @ axes, np.sum(axes * (scaled @ axes), axis=0)
    for ridge in ridges:
        kept = 1 / (1 + (ridge - ridges[0]) * pulls.clip(0))
        weights = axes @ (kept * along) / sizes
        if not rises or weights.min() >= 0:
            fits.append((weights, True, kept @ told + 1))

    weights, has_offset, freedom = map(np.array, zip(*fits, strict=True))
    loss = 1 - 2 * weights @ cross + ((weights @ gram) * weights).sum(axis=1)
    loss = np.maximum(loss, 0) + ~has_offset * (weights @ bias) ** 2
    # Errors that are large where the sources part make the weights less sure than σ² says.
    part = rooted[:: -(-len(y) // _MOST_ROWS)]
    errors = (part[:, -1] - part[:, :-1] @ free) ** 2
    inverse = np.linalg.inv(scaled + 1e-6 * np.eye(count)) / np.outer(sizes, sizes)
    leverage = ((part[:, :-1] @ inverse) * part[:, :-1]).sum(axis=1) / unit
    leverage += share[:: -(-len(y) // _MOST_ROWS)]
    noise = (errors @ leverage / leverage.sum()) / unit / max(1 - freedom[0] / len(y), 0.1)
    noise = caution * max(noise, loss[0] / len(y)) + 1e-14
    risk = loss / noise + 2 * freedom * len(y) / np.maximum(len(y) - freedom - 1, 0.5)
    say = np.exp((risk.min() - risk) / 4)
    say /= say.sum()
    offset = say @ (has_offset * (level - weights @ centres))
    return say @ weights, float(offset), float(say @ freedom)


def _not_negative(gram: Floats, cross: Floats) -> Floats:
    """The least of w·gram·w − 2 w·cross. A slight ridge lets copies of a source share a weight."""
    rounding = min(np.linalg.eigvalsh(gram)[0], 0)  # where a source is the truth itself
    root = np.linalg.cholesky(gram + (1e-8 - 2 * rounding) * np.eye(len(gram)))
    return nnls(root.T, np.linalg.solve(root, cross), maxiter=100 * len(gram))[0]
