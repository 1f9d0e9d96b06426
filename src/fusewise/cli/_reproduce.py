"""`fusewise reproduce`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from fusewise.workflows._options import Running, Seed


def reproduce(
    paper: Literal["guz2011", "kuznetsov2017"],
    /,
    *,
    data_dir: Path | None = None,
    datasets: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    splits: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    folds: int = 5,
    max_rows: int = 10_000,
    output: Annotated[Path, Parameter(alias="-o")] = Path("reproduction"),
    seed: Seed = 0,
    running: Running | None = None,
) -> None:
    """Rerun a paper's experiment, and show our figures beside the published ones.

    Parameters
    ----------
    paper
        Guz's monotone composition, or Kuznetsov's evidence rules.
    data_dir
        A folder of tables, each with a column named target. Without it, sets come from OpenML.
    datasets
        Sets to run, by their file names without endings. By default, all of the paper's.
    splits
        The number of random splits, or one number for each set in --datasets. By default 100 for
        guz2011 and 20 for kuznetsov2017.
    folds
        Folds for the out-of-fold scores.
    max_rows
        Each split of a larger set draws this many rows.
    output
        The folder for the tables, each split's figures and the plots.
    """
    from fusewise.workflows._reproduce import reproduce as run

    run(
        paper,
        data_dir=data_dir,
        datasets=datasets,
        splits=splits,
        folds=folds,
        max_rows=max_rows,
        output=output,
        seed=seed,
        log=sys.stdout,
        **(running or Running()).options(),
    )
