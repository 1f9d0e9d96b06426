"""`fusewise reproduce`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from fusewise.cli._options import Running, Seed
from fusewise.runtime._printable import printable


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
    from fusewise.workflows._outputs import prepare_outputs

    prepare_outputs([output / f"{paper}.md", output / f"{paper}.csv"], [])

    from rich.console import Console

    from fusewise.papers import _reproduce
    from fusewise.papers._output import print_tables, write_files

    found = _reproduce.reproduce(
        paper,
        data_dir=data_dir,
        datasets=datasets,
        splits=splits,
        folds=folds,
        max_rows=max_rows,
        seed=seed,
        **(running or Running()).options(),
    )
    write_files(found, output)
    print_tables(found.tables, Console())
    print(printable(f"Wrote the tables, each split's figures and the plots to {output}"))
