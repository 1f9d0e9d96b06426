"""`reproduce`: a paper's experiment from its data to its tables and plots."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, TextIO, Unpack

from rich.console import Console

from fusewise.files._ledger import ChosenFiles
from fusewise.files.tables._paths import at_home
from fusewise.papers._data import load_sets
from fusewise.papers._findings import Figures
from fusewise.papers._members import Settings, class_codes
from fusewise.papers._output import overview, print_tables, write_files
from fusewise.papers._published import GUZ_SETS, KUZNETSOV_SETS
from fusewise.runtime._errors import InputError
from fusewise.runtime._jobs import JobOptions
from fusewise.workflows._outputs import line_printer


def reproduce(
    paper: str,
    *,
    data_dir: Path | None,
    datasets: Sequence[str] | None,
    splits: Sequence[int] | None,
    folds: int,
    max_rows: int,
    output: Path,
    seed: int,
    log: TextIO,
    **jobs: Unpack[JobOptions],
) -> None:
    """`splits` holds one number for all sets, or one for each."""
    output = at_home(output)
    from fusewise.papers import _guz, _kuznetsov, _kuznetsov_tables  # they import Matplotlib

    if paper == "guz2011":
        paper_sets, paper_splits, kinds = GUZ_SETS, 100, ["curves", "defects"]
        run, tabulate = _guz.run, _guz.tables
    else:
        paper_sets, paper_splits, kinds = KUZNETSOV_SETS, 20, ["searches"]
        run, tabulate = _kuznetsov.run, _kuznetsov_tables.tables
    settings = [Settings(n, folds, max_rows, seed) for n in splits or [paper_splits]]
    if len(settings) > 1 and len(settings) != len(set(datasets or ())):
        raise InputError(
            f"--splits has {len(settings)} numbers. Give one, or one for each set in --datasets."
        )
    sets = load_sets(datasets, paper_sets, at_home(data_dir) if data_dir else None)
    runs = list(zip(sets, cycle(settings)))
    for dataset, each in runs:  # refuse an unusable set before hours go into the others
        class_codes(dataset, each)
    names = [f"{paper}-{dataset.name}-{kind}.png" for dataset in sets for kind in kinds]
    names += [f"{paper}.md", f"{paper}.csv"]
    files = ChosenFiles("reproduce", [output / name for name in names])
    results: dict[str, Figures] = {}
    plots: dict[str, Any] = {}
    for dataset, each in runs:
        results[dataset.name], drawn = run(dataset, each, **jobs)
        plots |= {f"{dataset.name}-{kind}": figure for kind, figure in drawn.items()}
    tables = [overview(runs), *tabulate(results)]
    with files.writing():
        write_files(output, paper, results, tables, plots)
    print_tables(tables, Console(file=log))
    line_printer(log)(f"Wrote the tables, each split's figures and the plots to {output}")
