"""The health of a `Fusion`'s sources: the summary that a fit leaves, and checks of new rows."""

import copy
from dataclasses import replace

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.data._predictions import Predictions
from fusewise.data._scales import mapped
from fusewise.health._check import Rows, check
from fusewise.health._draw import Draw
from fusewise.health._health import Health
from fusewise.health._reasons import NO_SUMMARY
from fusewise.health._summary import FEWEST_ROWS, rows_needed, summarise
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError


def with_summary(fusion: Fusion, scores: Floats, context: Floats, y: Ints | None) -> Fusion:
    """From training rows in random order, as a `Sample` holds them."""
    if len(scores) < FEWEST_ROWS:
        return fusion
    layout, rows = fusion.layout, slice(rows_needed(scores.shape[1]))
    given, y = scores[rows], None if y is None else y[rows]
    scores = mapped(given, fusion.maps, layout.positive)
    proba = fusion.proba(scores, context[rows])
    summary = summarise(given, scores, proba, y, layout.known, layout.positive)
    return replace(fusion, summary=summary)


class Checker:
    """Takes rows a part at a time, and judges a draw from them: a `thorough` one is far larger."""

    def __init__(self, fusion: Fusion, thorough: bool = False) -> None:
        self._fusion, self._draw = fusion, Draw(thorough)

    def add(self, arranged: Predictions) -> Predictions:
        self._draw.add(arranged.scores, self._fusion.context(arranged))
        self._form = arranged.take(np.arange(0))
        return arranged

    def health(self, y: Ints | None = None) -> Health:
        fusion, layout, drawn = self._fusion, self._fusion.layout, copy.copy(self._form)
        places, drawn.scores, context = self._draw.drawn()
        given, refused, drawn.ids = drawn.scores, fusion.out_of_bounds(drawn.scores), None
        drawn.scores = fusion.blanked(given, refused)
        scores, y = fusion.scores(drawn), None if y is None else y[places]
        proba = fusion.proba(scores, context)
        rows = Rows(
            self._draw.n_rows, places, given, np.asarray(refused.any(axis=0)), scores, proba, y
        )
        classes = tuple(map(str, layout.classes))
        return check(fusion.summary, rows, layout.sources, classes, layout.positive, layout.coarse)


def novelty_of(fusion: Fusion, scores: Floats) -> Floats:
    if fusion.summary is None:
        raise InputError(f"{NO_SUMMARY} Novelty needs one: fit it again, on scores.")
    if (fusion.takes.any_scale or fusion.takes.raw) and "own" in fusion.layout.scales:
        raise InputError("Novelty needs probabilities. Convert the scores, or use another method.")
    return fusion.summary.novelty.of(scores, fusion.layout.known)


def check_can_leave_out(takes: Takes, asker: str) -> None:
    if not takes.absent:
        raise InputError(
            f"{asker} has to do without a source that fails, but this method needs every source. "
            'Fit with the method "evidence" (EvidenceFusion) or "auto".'
        )
