"""The health of rows of which only some have labels."""

from dataclasses import replace

import numpy as np

from fusewise.health._health import Health, SourceHealth
from fusewise.health._shift import stability
from fusewise.health._summary import FEWEST_ROWS


def with_some_labels(
    every: Health, labelled: Health, labels_vary: bool, are_picked: bool
) -> Health:
    """The statuses of `every` row, with the figures and any failure of the `labelled` ones."""
    sources = {
        name: _with_figures(each, labelled.sources[name]) for name, each in every.sources.items()
    }
    for name, each in labelled.sources.items():
        if each.cause == "contrary" and sources[name].status != "faulty":
            sources[name] = _failed_as(sources[name], each)
    result, found, notes = _with_figures(every.result, labelled.result), labelled.result, []
    if labelled.rows < FEWEST_ROWS:
        notes.append(f"Too few labels to judge the result: give at least {FEWEST_ROWS}.")
    elif not labels_vary:
        notes.append("The labels so far are all the same, so they cannot judge the result.")
    elif found.status == "faulty":
        result = _failed_as(result, found)
    if are_picked and labels_vary:
        notes.append(
            "The labelled rows are scored unlike the others, so their loss cannot be held against "
            "training's."
        )
    return replace(every, sources=sources, result=result, notes=(*every.notes, *notes))


def _failed_as(column: SourceHealth, labelled: SourceHealth) -> SourceHealth:
    return replace(column, status="faulty", cause=labelled.cause, reason=labelled.reason)


def _with_figures(column: SourceHealth, labelled: SourceHealth) -> SourceHealth:
    if column.now is None or labelled.now is None:
        return column
    now = replace(labelled.now, absent=column.now.absent, shares=column.now.shares)
    return replace(column, now=now)


def are_picked_from(every: Health, some: Health) -> bool:
    """Whether the results of `some` of the rows are spread unlike those of the others."""
    assert some.result.now
    assert every.result.now
    counts = np.array(some.result.now.shares) * some.rows
    others = np.maximum(np.array(every.result.now.shares) * every.rows - counts, 0)
    return stability(others, counts)[1]
