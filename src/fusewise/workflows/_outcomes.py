"""From files with labels to the outcomes of a fusion, for `check` and for `blend`'s holdout."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fusewise.core._answer import Answer
from fusewise.core._checking import health_with_labels
from fusewise.core._fusion import Fusion
from fusewise.data._predictions import Predictions
from fusewise.evaluation._outcomes import (
    LateLabels,
    Outcomes,
    outcomes,
    outcomes_of,
    refuse_seen_rows,
)
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import FileSet, read_outcome_input
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._ids import places_of
from fusewise.files.votes._votes import read_new_votes, reads_votes
from fusewise.health._health import Health
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress


def health_and_outcomes(
    model: Any, rival: Any, paths: Any, labels: Any, options: ReadOptions, say: Callable[..., None]
) -> tuple[Health, Outcomes]:
    """`model` and any `rival` are estimators of scores."""
    fusion: Fusion = model._fusion
    fusions = [fusion] if rival is None else [fusion, rival._fusion]
    rows, *rival_rows = read_outcome_input(paths, labels, options, _schemas(fusions))
    say(*rows.lines, "")
    late, ours, challenger = _labels(fusion, rows), rows.predictions, None
    with progress("Judging the outcomes"):
        if rival is not None:
            theirs = _in_order(rival_rows[0].predictions, ours)
            refuse_seen_rows([(model, ours), (rival, theirs)], late.labelled, late.truth)
            challenger = _answer(rival._fusion, theirs)
        elif model._learns_from_truth() and were_trained_on(model, rows):
            say("The model was fitted on these rows, so its figures may be flattered.")
        health = health_with_labels(fusion, fusion.arranged(ours), late.labelled, late.truth)
        return health, outcomes_in(fusion, rows, getattr(model, "metric", None), challenger)


def outcomes_of_votes(
    model: Any, rival: Any, paths: Any, labels: Any, options: ReadOptions, say: Callable[..., None]
) -> Outcomes:
    """`model` fuses votes, and so must any `rival`."""
    if options != ReadOptions() or (rival is not None and not reads_votes(rival._fusion)):
        raise InputError(
            "This model fuses votes, and takes only --labels, and --compare with another of votes. "
            "For subgroups, call fusewise.outcomes with by=."
        )
    votes, gold, _, account = read_new_votes(model._fusion, paths, labels)
    if gold is None:
        raise InputError("This model fuses votes, which only gold can check. Give it as --labels.")
    say(account, "")
    return outcomes(model, votes, gold, compare=rival)


def outcomes_in(
    fusion: Fusion, rows: FileSet, metric: Any, challenger: Answer | None = None
) -> Outcomes:
    task, labels = fusion.task, _labels(fusion, rows)
    try:
        metric = task.metric(metric)
        metric.check_groups(labels.groups)
    except InputError:  # a metric that was registered elsewhere, or needs groups that are not here
        metric = task.metric(None)
    return outcomes_of(_answer(fusion, rows.predictions), labels, metric, challenger)


def were_trained_on(fitted: Any, rows: FileSet) -> bool:
    labels = _labels(fitted._fusion, rows)
    return fitted._was_fitted_on(
        rows.predictions.take(np.flatnonzero(labels.labelled)), labels.truth
    )


def _schemas(fusions: list[Fusion]) -> list[Schema]:
    """Each model passes over the sources that only the other has."""
    names = dict.fromkeys(name for fusion in fusions for name in fusion.layout.sources)
    schemas = []
    for like in map(Schema.of, fusions):
        known = {*like.unkept, *(source.name for source in like.sources)}
        others = [name for name in names if name not in known]
        schemas.append(replace(like, unkept=(*like.unkept, *others)))
    return schemas


def _answer(fusion: Fusion, scores: Predictions) -> Answer:
    """Scores that have left their scale count as absent. The check names their source."""
    arranged = fusion.arranged(scores).take(slice(None))
    arranged.scores = fusion.blanked(arranged.scores, fusion.out_of_bounds(arranged.scores))
    return Answer(fusion, fusion.scores(arranged), fusion.context(arranged))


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
