"""Conformal intervals for amounts: the errors, each divided by what its row may expect."""

from dataclasses import replace

import numpy as np

from fusewise.methods.amounts._model import AmountModel, Growth
from fusewise.runtime._arrays import Floats

_MOST_ERRORS = 999
_MOST_ROWS = 20_000  # to choose a growth on
_POWERS = (0.5, 0.75, 1.0)  # from that of counts to that of prices
_FLOORS = (0.02, 0.1, 0.5, 2.0)  # in mean amounts; errors stop shrinking near this one
_NEAR = 5  # standard deviations
_PILE = 10  # rows


def with_intervals(model: AmountModel, scores: Floats, y: Floats, freedom: float) -> AmountModel:
    """From the training rows. `freedom` is the number of parameters fitted to them."""
    lowest, highest = _bounds(y)
    model = replace(model, growth=None, lowest=lowest, highest=highest)
    middles, errors = _errors(model, scores, y)
    growth = _growth(middles[:_MOST_ROWS], errors[:_MOST_ROWS])
    if growth is not None:
        errors /= growth.at(middles)
    # A training row's error is smaller than a new row's, by about its leverage.
    errors /= max(1 - freedom / len(y), 0.1)
    return replace(model, errors=_ranked(errors), growth=growth)


def calibrated(model: AmountModel, scores: Floats, y: Floats) -> AmountModel:
    """With the errors of these new rows, and without a bound that one of them passes."""
    if model.lowest is not None and (y < model.lowest).any():
        model = replace(model, lowest=None)
    if model.highest is not None and (y > model.highest).any():
        model = replace(model, highest=None)
    return replace(model, errors=_ranked(_errors(model, scores, y)[1]))


def _errors(model: AmountModel, scores: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Each row's middle, and its error in units of what the row may expect."""
    middles = model.middles(scores)
    return middles, np.abs(y - middles) / model.widening(scores, middles)


def _growth(answers: Floats, errors: Floats) -> Growth | None:
    """The likeliest under Laplace's law, if it beats even errors by Schwarz's criterion."""
    size = np.abs(answers).mean()
    if not size or not errors.any():
        return None
    errors = np.minimum(errors, np.quantile(errors, 0.999, method="lower") or np.inf)

    def cost(growth: Growth) -> float:
        expected = growth.at(answers)
        return np.log(expected).mean() + np.log(np.mean(errors / expected))

    best = min((Growth(floor * size, power) for floor in _FLOORS for power in _POWERS), key=cost)
    gain = len(errors) * (np.log(errors.mean()) - cost(best))
    return best if gain > np.log(len(errors)) else None


def _bounds(y: Floats) -> tuple[float | None, float | None]:
    """Only the bounds that amounts have by nature: `_floor`s, or the top of a share."""
    lowest, highest = _floor(y), _floor(-y)
    if highest is not None:
        return lowest, 0 - highest
    tops = [top for top in (1.0, 100.0) if y.min() >= 0 and 0.9 * top < y.max() <= top]
    return lowest, tops[0] if tops else None


def _floor(y: Floats) -> float | None:
    """A value at which the lowest amounts pile up, as ratings do, or else 0."""
    if np.count_nonzero(y == y.min()) >= max(_PILE, len(y) / 100):
        return float(y.min())
    # Amounts that never come near 0, such as a summer's temperatures, do not show that it binds.
    return 0.0 if y.min() >= 0 and y.mean() < _NEAR * y.std() else None


def _ranked(errors: Floats) -> Floats:
    """Sorted, and thinned so that no conformal quantile gets smaller."""
    count = min(len(errors), _MOST_ERRORS)
    ranks = -(-np.arange(1, count + 1) * (len(errors) + 1) // (count + 1))
    return np.sort(errors)[ranks - 1]
