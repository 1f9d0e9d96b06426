"""The health of a `Fusion`'s sources: the summary that a fit leaves, and checks of new rows."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fusewise.core._answer import Answer
from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.data._alignment import aligned
from fusewise.data._predictions import Predictions
from fusewise.data._scales import mapped
from fusewise.data._unlabelled import labelled_rows, spread_by_index
from fusewise.data.votes._gold import new_gold
from fusewise.data.votes._votes import Votes
from fusewise.health._check import check
from fusewise.health._counted import NewRate, Rows
from fusewise.health._draw import Draw
from fusewise.health._health import Health
from fusewise.health._partial import are_picked_from, with_some_labels
from fusewise.health._reasons import NO_SUMMARY
from fusewise.health._summary import FEWEST_ROWS, rows_needed, summarise
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError

if TYPE_CHECKING:  # which loads scikit-learn
    from fusewise.core._sample import Sample


def with_summary(fusion: Fusion, sample: "Sample") -> Fusion:
    """A sample's first rows are a random draw."""
    if len(sample) < FEWEST_ROWS:
        return fusion
    task, part = fusion.task, sample.take(slice(rows_needed(sample.n_sources)))
    scores = mapped(part.scores, fusion.maps, part.positive)
    result = Answer(fusion, scores, part.context).as_source
    y = task.truth_for_health(part.truth) if part.labelled else None
    given, scores, result = map(for_health, (part.scores, scores, result))
    _, known, positive = health_layout(fusion)
    summary = summarise(given, scores, result, y, known, positive, part.weight, part.groups)
    return replace(fusion, summary=summary)


def for_health(scores: Floats) -> Floats:
    """Health measures a lone number as the second of two columns, like a score of two classes."""
    return np.concatenate([1 - scores, scores], axis=-1) if scores.shape[-1] == 1 else scores


def health_layout(fusion: Fusion) -> tuple[tuple[str, ...], Bools, int]:
    """The names of the columns that `for_health` gives, who knows each, and the positive one."""
    layout = fusion.layout
    names = tuple(map(str, layout.classes))
    if len(names) > 1:
        return names, layout.known, layout.positive
    return names * 2, layout.known.repeat(2, axis=1), 1


class Checker:
    """Takes rows a part at a time, and judges a draw from them: a `thorough` one is far larger."""

    def __init__(self, fusion: Fusion, thorough: bool = False) -> None:
        self.fusion, self._draw = fusion, Draw(thorough)

    def add(self, arranged: Predictions) -> Predictions:
        self._draw.add(arranged.scores, self.fusion.context(arranged))
        self._form = arranged.take(np.arange(0))
        return arranged

    def health(self, truth: np.ndarray | None = None, are_picked: bool = False) -> Health:
        fusion, (places, given, _) = self.fusion, self._draw.drawn()
        answer, prior = self._answer(fusion), fusion.new_prior
        rows = Rows(
            self._draw.n_rows,
            places,
            for_health(given),
            np.asarray(fusion.out_of_bounds(given).any(axis=0)),
            for_health(answer.scores),
            for_health(answer.as_source),
            None if truth is None else fusion.task.truth_for_health(truth[places]),
            are_amounts=given.shape[2] == 1,
            are_picked=are_picked,
            new_rate=NewRate(fusion.prior, prior.shares, prior.factors) if prior else None,
        )
        (classes, _, positive), layout = health_layout(fusion), fusion.layout
        return check(fusion.summary, rows, layout.sources, classes, positive, layout.coarse)

    def is_same(self, other: Fusion) -> bool:
        """Whether another fusion of the same sources gives the drawn rows the same values."""
        first, second = (self._answer(fusion).values for fusion in (self.fusion, other))
        return np.allclose(first, second, rtol=1e-9, atol=0)

    def _answer(self, fusion: Fusion) -> Answer:
        drawn, (_, given, context) = copy.copy(self._form), self._draw.drawn()
        drawn.scores, drawn.ids = fusion.blanked(given, fusion.out_of_bounds(given)), None
        return Answer(fusion, fusion.scores(drawn), context)


def known_truth(fusion: Fusion, scores: Any, y: Any, n_rows: int) -> tuple[Bools, np.ndarray]:
    """Which of a user's rows have a label yet, and the truth of those."""
    votes = fusion.votes_in(scores)
    if votes is None and isinstance(scores, Votes):
        votes = scores._arranged(fusion.layout.sources, fusion.layout.classes)
    if votes is not None:
        gold = new_gold(votes, y)
        return np.isin(np.arange(n_rows), gold.rows), gold.y
    (y,) = aligned(scores=scores, y=spread_by_index(y, scores))
    labelled, y = labelled_rows(y, n_rows)
    return labelled, fusion.task.encode(y, int(labelled.sum()))


def health_with_labels(
    fusion: Fusion, arranged: Predictions, labelled: Bools, truth: np.ndarray
) -> Health:
    """`truth` is that of the `labelled` rows. The sources are judged on all rows."""
    every, known = Checker(fusion, thorough=True), Checker(fusion, thorough=True)
    every.add(arranged)
    if labelled.all():
        return every.health(truth)
    known.add(arranged.take(np.flatnonzero(labelled)))
    health = every.health()
    are_picked = are_picked_from(health, known.health())
    labels_vary = bool(np.ptp(truth, axis=0).any())
    return with_some_labels(health, known.health(truth, are_picked), labels_vary, are_picked)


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
