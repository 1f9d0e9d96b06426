"""`NewPrior`: a base rate other than that of training, without a refit. It needs only NumPy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from fusewise.data._keys import label_key
from fusewise.order._rising import rising_shares
from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._tensor import Tensor

_LEAST_SHARE = 1e-12
_ROUNDING = 0.015  # by which shares that were typed may miss a sum of 1
_RIDGE = 0.1  # on the log factors, so that a class without rows stays possible
_NEWTON_STEPS = 50


@dataclass(frozen=True, eq=False)
class NewPrior:
    """Each class's probability is multiplied by its factor, and the row is scaled to sum to 1."""

    shares: Annotated[Floats, Shaped("classes", 0, 1)]
    factors: Annotated[Floats, Shaped("classes", 1e-100, 1e100)]
    voided: Literal["cut-off", "tuned threshold"] | None = None  # it held for the old rate only

    def applied(self, proba: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return rising_shares((proba * self.factors).T).T

    def trace(self, proba: Tensor) -> Tensor:
        support = proba * self.factors
        return support / support.sum()


def declared_prior(given: Any, classes: Sequence[Any], trained: Floats) -> NewPrior:
    """From a dict of shares, or texts such as "bad=0.07". Unnamed classes share what is left."""
    places = {label_key(label): place for place, label in enumerate(classes)}
    shares = np.full(len(classes), np.nan)
    for label, share in _pairs(given):
        if label_key(label) not in places or not np.isnan(shares[places[label_key(label)]]):
            raise InputError(
                f"The prior names {quoted([label])}. Name each of {quoted(classes)} at most once."
            )
        shares[places[label_key(label)]] = _share(label, share)
    is_left, named = np.isnan(shares), np.nansum(shares)
    if is_left.all() or (named >= 1 if is_left.any() else abs(named - 1) > _ROUNDING):
        raise InputError(
            f"The prior's shares add up to {named:.6g}. Give shares of all classes that add up to "
            "1, or of some that leave a part for the others."
        )
    trained = np.maximum(trained, _LEAST_SHARE)
    if never := np.flatnonzero(~is_left & (trained == _LEAST_SHARE)).tolist():
        raise InputError(
            f"Training had no row of {quoted(classes[k] for k in never)}, so no prior can bring it "
            "back. Fit again, with such rows."
        )
    shares[is_left] = (1 - named) * trained[is_left] / trained[is_left].sum()
    shares /= shares.sum()
    return NewPrior(shares, shares / trained)


def fitted_prior(proba: Floats, y: Ints, weight: Floats) -> NewPrior:
    """The likeliest factors, under which the rows expect the classes that they have."""
    n_classes = proba.shape[1]
    if len(np.unique(y[weight > 0])) < 2:
        raise InputError("A base rate needs labels of at least two classes. Give more rows.")
    weight = weight / weight.mean()
    counts = np.bincount(y, weight, n_classes).astype(float)
    logs = np.zeros(n_classes)
    for _ in range(_NEWTON_STEPS):
        shifted = NewPrior(counts, np.exp(logs)).applied(proba)
        expected = weight @ shifted
        curvature = np.diag(expected + _RIDGE) - (shifted.T * weight) @ shifted
        step = np.linalg.solve(curvature, counts - expected - _RIDGE * logs)
        logs += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-9:
            break
    return NewPrior(counts / counts.sum(), np.exp(logs))


def _pairs(given: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(given, Mapping) or hasattr(given, "items"):
        return given.items()
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(
        isinstance(text, str) and "=" in text for text in texts
    ):
        raise InputError(
            'Give the prior as shares by class, such as {"bad": 0.07} (--prior bad=0.07), or give '
            "recent scores with their labels."
        )
    return [text.rpartition("=")[::2] for text in texts]


def _share(label: Any, given: Any) -> float:
    try:
        share = float(given[:-1]) / 100 if str(given).endswith("%") else float(given)
    except (TypeError, ValueError):
        share = np.nan
    if not _LEAST_SHARE <= share < 1:
        raise InputError(
            f"The share of {quoted([label])} must be a number between 0 and 1, such as 0.07."
        )
    return share
