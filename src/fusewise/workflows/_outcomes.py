"""From files with labels to the outcomes of a fusion, for `check` and for `blend`'s holdout."""

from typing import Any

import numpy as np
import polars as pl

from fusewise.core._answer import Answer
from fusewise.core._checking import health_with_labels
from fusewise.core._fusion import Fusion
from fusewise.data._predictions import Predictions
from fusewise.evaluation._outcomes import LateLabels, Outcomes, outcomes_of
from fusewise.files.sources._join import places_of
from fusewise.files.sources._reading import FileSet
from fusewise.health._health import Health
from fusewise.runtime._errors import InputError


def health_and_outcomes(
    fusion: Fusion, rows: FileSet, metric: Any, challenger: tuple[Fusion, FileSet] | None
) -> tuple[Health, Outcomes]:
    labels = _labels(fusion, rows)
    health = health_with_labels(
        fusion, fusion.arranged(rows.predictions), labels.labelled, labels.truth
    )
    answer = None
    if challenger is not None:
        rival, scores = challenger[0], _in_order(challenger[1].predictions, rows.predictions)
        arranged = _usable(rival, scores)
        answer = Answer(rival, rival.scores(arranged), rival.context(arranged))
    return health, outcomes_in(fusion, rows, metric, answer)


def outcomes_in(
    fusion: Fusion, rows: FileSet, metric: Any, challenger: Answer | None = None
) -> Outcomes:
    task, labels = fusion.task, _labels(fusion, rows)
    try:
        metric = task.metric(metric)
        metric.check_groups(labels.groups)
    except InputError:  # a metric that was registered elsewhere, or needs groups that are not here
        metric = task.metric(None)
    return outcomes_of(fusion, _usable(fusion, rows.predictions), labels, metric, challenger)


def were_trained_on(fitted: Any, rows: FileSet) -> bool:
    labels = _labels(fitted._fusion, rows)
    return fitted._was_fitted_on(
        rows.predictions.take(np.flatnonzero(labels.labelled)), labels.truth
    )


def _usable(fusion: Fusion, scores: Predictions) -> Predictions:
    """Scores that have left their scale count as absent. The check names their source."""
    arranged = fusion.arranged(scores).take(slice(None))
    arranged.scores = fusion.blanked(arranged.scores, fusion.out_of_bounds(arranged.scores))
    return arranged


def _labels(fusion: Fusion, rows: FileSet) -> LateLabels:
    late = rows.late
    assert late is not None
    return LateLabels(
        labelled=late.labelled,
        truth=fusion.task.encode(late.labels, len(late.labels)),
        by=late.by,
        weight=late.extras.get("weight"),
        groups=late.extras.get("group"),
    )


def _in_order(theirs: Predictions, ours: Predictions) -> Predictions:
    if theirs.ids is None or ours.ids is None or np.array_equal(theirs.ids, ours.ids):
        return theirs
    places = places_of(*(pl.Series(each.ids, dtype=pl.String) for each in (ours, theirs)))
    if (places < 0).any():
        raise InputError("The challenger has no scores for some rows. Give both the same rows.")
    return theirs.take(places)
