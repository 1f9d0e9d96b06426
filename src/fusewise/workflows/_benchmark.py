"""What `fusewise benchmark` does: methods × tables, with ranks and tests of significance."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO, Unpack

import polars as pl

from fusewise.evaluation._benchmark import Benchmark, Problem, run_benchmark
from fusewise.evaluation._setup import Fitting, named_rules
from fusewise.files._datasets import check_ignored, read_dataset
from fusewise.files._ledger import ChosenFiles
from fusewise.files.tables._paths import PathLike, at_home, expand
from fusewise.files.tables._writing import write_table
from fusewise.learners._pools import make_pool
from fusewise.report._benchmark import benchmark_document, plot_ranks
from fusewise.report._terminal import show
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._jobs import JobOptions
from fusewise.scoring._metrics import check_metric
from fusewise.workflows._outputs import line_printer

_USUAL = ["auto", "evidence", "monotone", "greedy", "mean", "best-single"]


def benchmark(
    tables: Iterable[PathLike],
    *,
    methods: Any,
    metric: Any,
    pool: str,
    splits: int,
    folds: int,
    target: str | None,
    group: str | None,
    ignore: Sequence[str],
    output: PathLike,
    seed: int,
    log: TextIO,
    **jobs: Unpack[JobOptions],
) -> None:
    check_metric(metric)
    combiners = {
        name: Fitting(metric=metric, random_state=seed).make(rule, False)
        for name, rule in named_rules(methods or _USUAL).items()
    }
    inputs = expand(tables)
    paths = [at_home(output) / name for name in ("scores.csv", "tests.csv", "ranks.png")]
    files = ChosenFiles("benchmark", paths, inputs)
    datasets = [read_dataset(path, target, group=group, ignore=ignore) for path in inputs]
    check_ignored(ignore, datasets)
    names, problems = [data.name for data in datasets], {}
    for data, path in zip(datasets, inputs, strict=True):
        name = data.name if names.count(data.name) == 1 else str(path)
        problems[name] = Problem(data.X, data.y, data.groups)
        line_printer(log)(*(f"{name}: {note}" for note in data.notes))
    members = make_pool(pool, random_state=seed)
    found = run_benchmark(
        problems,
        members,
        combiners,
        metric=metric,
        n_splits=splits,
        cv=folds,
        random_state=seed,
        **jobs,
    )
    show(benchmark_document(found), log)
    with files.writing():
        written = _write(found, *paths)
    line_printer(log)(f"Wrote {', '.join(map(str, written))}.")


def _write(found: Benchmark, scores: Path, tests: Path, plot: Path) -> list[Path]:
    write_table(pl.DataFrame(found.records()), scores)
    if found.ranking is None:
        return [scores]
    write_table(pl.DataFrame(found.ranking.records()), tests)
    figure: Any = plot_ranks(found.ranking).figure
    with atomic_write(plot) as file:
        figure.savefig(file, format="png", dpi=150)
    return [scores, tests, plot]
