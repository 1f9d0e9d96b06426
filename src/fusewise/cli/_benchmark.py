"""`fusewise benchmark`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fusewise.cli._options import Metric, Pool, Running, Seed
from fusewise.cli._outputs import prepare_outputs
from fusewise.runtime._printable import printable

_USUAL = ["auto", "evidence", "monotone", "greedy", "mean", "best-single"]


def benchmark(
    tables: list[Path],
    /,
    *,
    target: str | None = None,
    methods: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    metric: Metric = "log_loss",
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
    from rich.console import Console

    from fusewise.combiners._methods import make_combiner
    from fusewise.evaluation._benchmark import Problem, run_benchmark
    from fusewise.files._datasets import dataset_name, read_dataset
    from fusewise.files.sources._predictions import expand
    from fusewise.learners._pools import make_pool
    from fusewise.report._ranks import print_benchmark

    methods, tables = list(dict.fromkeys(methods or _USUAL)), expand(tables)
    for method in methods:
        make_combiner(method)
    paths = [output / name for name in ("scores.csv", "tests.csv", "ranks.png")]
    prepare_outputs(paths, tables)
    names, problems = [dataset_name(path) for path in tables], {}
    for name, path in zip(names, tables, strict=True):
        data = read_dataset(path, target, group=group, ignore=ignore)
        problems[name if names.count(name) == 1 else str(path)] = Problem(
            data.X, data.y, data.groups
        )
    found = run_benchmark(
        problems,
        make_pool(pool, random_state=seed),
        methods,
        metric=metric,
        n_splits=splits,
        cv=folds,
        random_state=seed,
        **(running or Running()).options(),
    )
    print_benchmark(found, Console())
    print(printable(f"Wrote {', '.join(map(str, _write(found, *paths)))}."))


def _write(found: Any, scores: Path, tests: Path, plot: Path) -> list[Path]:
    import polars as pl

    from fusewise.files.tables._writing import atomic_write, write_table
    from fusewise.report._critical import plot_ranks

    write_table(pl.DataFrame(found.records()), scores)
    if found.ranking is None:
        return [scores]
    write_table(pl.DataFrame(found.ranking.records()), tests)
    figure: Any = plot_ranks(found.ranking).figure
    with atomic_write(plot) as file:
        figure.savefig(file, format="png", dpi=150)
    return [scores, tests, plot]
