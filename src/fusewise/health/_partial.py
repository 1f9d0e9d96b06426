"""The health of rows of which only some have labels."""

from dataclasses import replace

import numpy as np

from fusewise.health._health import Health, SourceHealth
from fusewise.health._shift import stability
from fusewise.health._summary import FEWEST_ROWS


def with_some_labels(every: Health, labelled: Health, labels_vary: bool) -> Health:
    """The statuses of `every` row, with the figures and any failure of the `labelled` ones."""
    sources = {
        name: _with_figures(each, labelled.sources[name]) for name, each in every.sources.items()
    }
    result, found, notes = _with_figures(every.result, labelled.result), labelled.result, []
    if labelled.rows < FEWEST_ROWS:
        notes.append(f"Too few labels to judge the result: give at least {FEWEST_ROWS}.")
    elif not labels_vary:
        notes.append("The labels so far are all the same, so they cannot judge the result.")
    elif found.cause == "worse" and not _are_typical(labelled, every):
        # Calibration holds in any rows that were picked by their scores. The loss does not.
        notes.append(
            "The labelled rows have a higher loss than training, but they are scored unlike the "
            "others, and may just be harder."
        )
    elif found.status == "faulty":
        result = replace(result, status="faulty", cause=found.cause, reason=found.reason)
    return replace(every, sources=sources, result=result, notes=(*every.notes, *notes))


def _with_figures(column: SourceHealth, labelled: SourceHealth) -> SourceHealth:
    if column.now is None or labelled.now is None:
        return column
    now = replace(labelled.now, absent=column.now.absent, shares=column.now.shares)
    return replace(column, now=now)


def _are_typical(some: Health, every: Health) -> bool:
    assert some.result.now
    assert every.result.now
    counts = np.array(some.result.now.shares) * some.rows
    others = np.maximum(np.array(every.result.now.shares) * every.rows - counts, 0)
    return not stability(others, counts)[1]
