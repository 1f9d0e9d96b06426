"""One number a row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fusewise.data._layout import as_predictions
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted
from fusewise.scoring._metric import Trial
from fusewise.tasks._metrics import OF_AMOUNTS
from fusewise.tasks._task import Task, layout_of, one_column, trial_of_numbers

_STRATA = np.linspace(0, 1, 6)[1:-1]
_FEW_AMOUNTS = 10
_FAR = 5  # times the 99th percentile of the errors; a row beyond that counts less


@dataclass(frozen=True)
class Amounts(Task):
    name, title, noun = "regression", "amounts", "amount"
    metrics, smooth = OF_AMOUNTS, OF_AMOUNTS["rmse"]
    features = ("intervals", "learning")
    points_meaning = "the amount"

    @classmethod
    def settle(
        cls, scores: Any, y: Any, *, pos_label: Any = None, grades: Any = None
    ) -> tuple[Self, Predictions, Floats | None]:
        given = as_predictions(scores)
        return cls(layout_of(given, [cls.noun]))._with_rows(given, y)

    def arrange(self, given: Predictions) -> Predictions:
        return self._one_number_each(given)

    @property
    def names(self) -> list[Any]:
        return []

    def spelled(self, decided: Floats) -> Floats:
        return decided[:, 0]

    def trial(self) -> Trial:
        return trial_of_numbers("probabilities")

    def encode(self, y: Any, n_rows: int) -> Floats:
        column = one_column(y, n_rows)
        try:
            amounts = column.astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"y holds no amounts ({error}). Give a number a row.") from None
        if not (is_usable := np.abs(amounts) < 1e100).all():
            row = is_usable.argmin()
            raise InputError(
                f"The amount in row {row + 1:,} is {amounts[row]:g}, as after the log of 0 or a "
                "division by it. Correct it, or leave the row out."
            )
        return amounts[:, None]

    def strata(self, truth: Floats) -> Ints:
        edges = np.unique(np.quantile(truth, _STRATA, method="lower"))
        edges = edges[edges < truth.max()]
        return np.searchsorted(edges if len(edges) else [truth.min()], truth[:, 0])

    def notes(self, given: Predictions, truth: Floats) -> Iterable[str]:
        y = truth[:, 0]
        if len(far := np.flatnonzero(outlier_discounts(given.scores[:, :, 0], y) < 0.25)):
            row = far[0]
            first = f"row {row + 1:,}" if given.ids is None else f"id {quoted([given.ids[row]])}"
            yield (
                f"In {len(far):,} row(s) the predictions miss the amount by far more than in the "
                f"others (first: {first}, with {truth[row, 0]:g}). They count less in the fit, "
                "but in full in RMSE and R². Check them, or judge by mae."
            )
        if (y == np.round(y)).all() and len(np.unique(y)) <= _FEW_AMOUNTS:
            yield (
                f"The amounts are {len(np.unique(y))} whole numbers, and the results will lie "
                "between them. For grades use --task ordinal (OrdinalFusion)."
            )


def outlier_discounts(scores: Floats, y: Floats) -> Floats:
    """Factors on the rows' weights, so that no wild amount or prediction decides the fit."""
    mean = scores.mean(axis=1)
    if (lacking := np.isnan(mean)).any():
        part = scores[lacking]
        mean[lacking] = np.nansum(part, axis=1) / np.maximum((~np.isnan(part)).sum(axis=1), 1)
    errors = np.abs(y - mean - np.median(y - mean))
    far = _FAR * np.quantile(errors, 0.99, method="lower")
    factors = (far / np.maximum(errors, far)) ** 2 if far else np.ones(len(y))
    # Rare large amounts, as of claims, are no faults if the predictions allow for them on average.
    is_foreseen = abs(np.mean(y - mean)) < abs(np.average(y - mean, weights=factors))
    return np.ones(len(y)) if is_foreseen and (factors < 1).sum() > _FEW_AMOUNTS else factors
