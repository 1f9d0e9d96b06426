"""A fusion's own out-of-fold predictions, as a training file for another blend."""

import numpy as np
import polars as pl

from fusewise.data._keys import label_text
from fusewise.files._results import distinctly_named
from fusewise.files.sources._reading import FileSet
from fusewise.runtime._arrays import Floats, Ints
from fusewise.tasks._task import Task


def out_of_fold_table(rows: FileSet, task: Task, values: Floats, tested: Ints) -> pl.DataFrame:
    """`values` are of the rows `tested`. The others, such as the first in time, stay empty."""
    given, target = rows.predictions, rows.schema.options.target or "target"
    filled = np.full((len(given), values.shape[1]), np.nan)
    filled[tested] = values
    names = [label_text(name) for name in task.names]
    scores = dict(zip([f"prob_{name}" for name in names] or ["prediction"], filled.T, strict=True))
    if task.has_rivals and len(names) == 2:
        del scores[f"prob_{names[1 - task.layout.positive]}"]
    truth = task.spelled(task.encode(rows.labels, len(given)))
    columns = [] if given.ids is None else [pl.Series(rows.schema.id_name, given.ids, pl.String)]
    if truth.ndim == 1:
        columns.append(pl.Series(target, truth))
    else:
        columns += [pl.Series(name, marks) for name, marks in zip(names, truth.T, strict=True)]
    columns += [pl.Series(name, column, nan_to_null=True) for name, column in scores.items()]
    return pl.DataFrame(distinctly_named(columns))
