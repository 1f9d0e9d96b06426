"""`fusewise predict-oof`: from a table to the prediction files that `blend` reads."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.cli._options import Pool
from fusewise.files.sources._options import Repeated, Several, TaskName
from fusewise.workflows._options import Running, Seed


def predict_oof(
    table: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    target: Repeated = (),
    task: TaskName | None = None,
    grades: Several = (),
    test: Path | None = None,
    pool: Pool = "fast",
    folds: int = 5,
    id: str | None = None,
    group: str | None = None,
    ignore: tuple[str, ...] = (),
    seed: Seed = 0,
    running: Running | None = None,
) -> None:
    """Train a pool of models on a table, and write their predictions for `blend`.

    Parameters
    ----------
    table
        Features and labels. Text columns and empty cells are fine.
    output
        The folder for oof_MODEL.csv and pred_MODEL.csv.
    target
        The column of labels, unless it is named `target` or `label`. For several labels of 0
        and 1, repeat the option.
    task
        What is predicted, if the target does not show it: lists of labels, grades or amounts.
    grades
        The grades from lowest to highest, if they are words.
    test
        A table with the same features, for the rows to predict.
    folds
        The number of folds.
    id
        The column of ids, unless it is named `id` or `*_id`.
    group
        A column whose groups of rows stay in one fold. By default an id that repeats.
    ignore
        Columns that are no features; repeat the option for each.
    """
    from fusewise.workflows._predict_oof import predict_oof as run

    run(
        table,
        output=output,
        target=target,
        task=task,
        grades=grades,
        test=test,
        pool=pool,
        folds=folds,
        id=id,
        group=group,
        ignore=ignore,
        seed=seed,
        log=sys.stdout,
        **(running or Running()).options(),
    )
