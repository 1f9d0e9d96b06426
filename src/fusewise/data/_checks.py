"""What a combiner may ask of the scores themselves."""

from collections.abc import Callable

import numpy as np

from fusewise.data._predictions import Predictions
from fusewise.data._scales import ROUNDING, outside
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError
from fusewise.runtime._threads import cached_runs

NOTABLE_GAP = 0.05  # between 1 and the sum of a source's probabilities


def as_probabilities(predictions: Predictions) -> Floats:
    """The scores, refused if any lies outside [0, 1] by more than rounding."""
    scores = predictions.scores
    low = np.fmin.reduce(scores, axis=None, initial=0.0)
    high = np.fmax.reduce(scores, axis=None, initial=1.0)
    if low < -ROUNDING or high > 1 + ROUNDING:
        _, source, code = np.argwhere(outside(scores))[-1]
        if scores.shape[2] == 2 and outside(scores[:, source, predictions._positive]).any():
            code = predictions._positive  # the number that the user gave, not 1 less it
        row = int(outside(scores[:, source, code]).argmax())
        raise InputError(
            f"The score of {predictions._place(row, source)} is "
            f"{scores[row, source, code]:g}, outside [0, 1], where probabilities are needed. "
            'Declare logits with Predictions(scores, scale="logits") or --scale logits, or use the '
            'method "rank". Other scales are learned in fit, from labels of two classes.'
        )
    return scores if low == 0 and high == 1 else np.clip(scores, 0.0, 1.0)


def summing_to_one(scores: Floats, predictions: Predictions) -> Floats:
    """Rescale each source's row to sum to 1. A row of zeros favours none of its classes."""
    if all(_are_ones(_totals(scores[rows])) for rows in cached_runs(scores)):
        return scores
    totals = _totals(scores)
    gaps = np.abs(totals - 1)
    scores = np.where((totals == 0)[:, :, None], predictions.known, scores)
    return scores / np.where(gaps > 1e-12, scores.sum(axis=2), 1.0)[:, :, None]


def _are_ones(totals: Floats) -> bool:
    low = np.fmin.reduce(totals, axis=None, initial=1.0)
    high = np.fmax.reduce(totals, axis=None, initial=1.0)
    return bool(max(1 - low, high - 1) <= 1e-12)


def _totals(scores: Floats) -> Floats:
    return scores[:, :, 0] + scores[:, :, 1] if scores.shape[2] == 2 else scores.sum(axis=2)


def gaps_from_one(scores: Floats) -> Floats:
    """Rows × sources; 0 where a source is absent, or favours no class by a row of zeros."""
    totals = _totals(scores)
    return np.where(totals > 0, np.abs(totals - 1), 0)


def refuse_unsummed(predictions: Predictions, unsummed: Bools) -> None:
    if unsummed.any():
        row, source = np.argwhere(unsummed)[0]
        raise InputError(
            f"The scores of {predictions._place(row, source)} sum to "
            f"{predictions.scores[row, source].sum():.3g}, but in training they summed to 1. Check "
            "that no class's column is lost or changed, or else divide each row by its sum."
        )


def refuse_absent(predictions: Predictions, method: Callable[[], str]) -> None:
    absent = np.isnan(predictions.scores[:, :, 0])
    if absent.any():
        raise InputError(
            f"{predictions._place(*np.argwhere(absent)[0])} is absent (NaN), and {method()} needs "
            'every source in every row. Use the method "evidence" (EvidenceFusion) or "auto".'
        )


def refuse_partial(predictions: Predictions, method: Callable[[], str]) -> None:
    if not predictions.known.all():
        source = predictions.sources[int(predictions.known.all(axis=1).argmin())]
        raise InputError(
            f'"{source}" knows only some of the classes, and {method()} would read its silence as '
            'a vote against the rest. Use the method "evidence" (EvidenceFusion) or "auto".'
        )
