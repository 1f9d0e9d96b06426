"""`fusewise benchmark`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fusewise.cli._options import MetricName, Pool
from fusewise.workflows._options import Running, Seed


def benchmark(
    tables: list[Path],
    /,
    *,
    target: str | None = None,
    methods: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    metric: MetricName = "log_loss",
    pool: Pool = "fast",
    splits: int = 5,
    folds: int = 5,
    group: str | None = None,
    ignore: tuple[str, ...] = (),
    output: Annotated[Path, Parameter(alias="-o")] = Path("benchmark"),
    seed: Seed = 0,
    running: Running | None = None,
) -> None:
    """Compare methods over several data sets, with ranks and tests of significance.

    Parameters
    ----------
    tables
        A table of features and labels for each data set.
    target
        The column of labels, unless it is named `target` or `label`.
    methods
        Names, or package.module:name.
        By default auto, evidence, monotone, greedy, mean and best-single.
    splits
        Random splits of each table, which test a quarter of its rows.
    folds
        Folds for the out-of-fold predictions.
    group
        A column whose groups of rows stay on one side of every split.
    ignore
        Columns that are no features; repeat the option for each.
    output
        The folder for scores.csv, tests.csv and ranks.png.
    """
    from fusewise.workflows._benchmark import benchmark as run

    settings = {"metric": metric, "pool": pool, "splits": splits, "folds": folds, "seed": seed}
    reading = {"target": target, "group": group, "ignore": ignore}
    options: dict[str, Any] = settings | reading | (running or Running()).options()
    run(tables, methods=methods, output=output, log=sys.stdout, **options)
