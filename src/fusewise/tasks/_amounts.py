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
from fusewise.tasks._task import (
    ROWS_TO_TELL,
    Task,
    correlations,
    layout_of,
    one_column,
    trial_of_numbers,
)

_STRATA = np.linspace(0, 1, 6)[1:-1]
_FEW_AMOUNTS = 10
_RELATED = 0.3  # a correlation at which a source on the right scale would beat the mean
_FAR = 5  # times the 99th percentile of the errors; a row beyond that counts less


@dataclass(frozen=True)
class Amounts(Task):
    name, title, noun = "regression", "amounts", "amount"
    metrics, smooth = OF_AMOUNTS, OF_AMOUNTS["rmse"]
    features = ("intervals",)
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

    def doubts(self, given: Predictions, truth: Floats) -> Iterable[str]:
        return [*self._doubts_of_scale(given, truth), *super().doubts(given, truth)]

    def _doubts_of_scale(self, given: Predictions, truth: Floats) -> Iterable[str]:
        """Raises where the amounts and the predictions are plainly on different scales."""
        step = -(-len(truth) // ROWS_TO_TELL)
        scores, y = given.scores[::step, :, 0], truth[::step, 0]
        if len(far := np.flatnonzero(outlier_discounts(given.scores[:, :, 0], truth[:, 0]) < 0.25)):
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
        if len(y) < 20 or (as_given := _unexplained(scores, y)) < 1:
            return
        much_better = np.clip(as_given / 2, 0.7, 1)
        with np.errstate(all="ignore"):
            for log in (np.log, np.log1p, np.log10):
                for logged, bare, pair in (
                    ("predictions", "amounts", (scores, log(y))),
                    ("amounts", "predictions", (log(np.maximum(scores, 1e-9)), y)),
                ):
                    if np.isfinite(pair[1]).all() and _unexplained(*pair) < much_better:
                        raise InputError(
                            f"The {logged} look like logarithms of the {bare}: the amounts run "
                            f"from {y.min():.4g} to {y.max():.4g}, the predictions from "
                            f"{np.nanmin(scores):.4g} to {np.nanmax(scores):.4g}. Put both on the "
                            "scale on which errors are judged."
                        )
        if as_given > 2 or (correlations(scores, y) > _RELATED).any():
            yield (
                "Every source is further from the amounts than their mean is, so they may be in "
                "other units, or logged on one side. The fit corrects a factor and an offset, and "
                "nothing else."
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


def _unexplained(scores: Floats, y: Floats) -> float:
    """The best source's usual error, as a share of that of one guess for all rows."""
    errors, present = np.abs(scores - y[:, None]), (~np.isnan(scores)).sum(axis=0)
    least = (np.nansum(errors, axis=0)[present > 0] / present[present > 0]).min(initial=np.inf)
    return float(least / (np.abs(y - y.mean()).mean() or np.inf))
