"""A paper's experiment from its data to its tables and plots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Unpack

import sklearn
from matplotlib.figure import Figure

from fusewise import __version__
from fusewise.files._datasets import Dataset
from fusewise.papers import _guz, _kuznetsov, _kuznetsov_tables
from fusewise.papers._data import load_sets
from fusewise.papers._findings import Figures, Results, ResultTable
from fusewise.papers._members import Settings, class_codes
from fusewise.papers._published import GUZ_SETS, KUZNETSOV_SETS
from fusewise.runtime._errors import InputError
from fusewise.runtime._jobs import JobOptions


class Paper(NamedTuple):
    sets: Sequence[str]
    splits: int
    run: Callable[..., tuple[Figures, dict[str, Figure]]]
    tables: Callable[[Results], list[ResultTable]]


PAPERS = {
    "guz2011": Paper(GUZ_SETS, 100, _guz.run, _guz.tables),
    "kuznetsov2017": Paper(KUZNETSOV_SETS, 20, _kuznetsov.run, _kuznetsov_tables.tables),
}


@dataclass(frozen=True)
class Reproduction:
    paper: str
    results: Results
    tables: list[ResultTable]
    plots: dict[str, Figure]  # by the stems of their files


def reproduce(
    name: str,
    *,
    data_dir: Path | None = None,
    datasets: Sequence[str] | None = None,
    splits: Sequence[int] | None = None,
    folds: int = 5,
    max_rows: int = 10_000,
    seed: int = 0,
    **jobs: Unpack[JobOptions],
) -> Reproduction:
    """Run a paper's experiment. `splits` holds one number for all sets, or one for each."""
    paper = PAPERS[name]
    settings = [Settings(n, folds, max_rows, seed) for n in splits or [paper.splits]]
    if len(settings) > 1 and len(settings) != len(set(datasets or ())):
        raise InputError(
            f"--splits has {len(settings)} numbers. Give one, or one for each set in --datasets."
        )
    sets = load_sets(datasets, paper.sets, data_dir)
    runs = list(zip(sets, settings if settings[1:] else settings * len(sets), strict=True))
    for dataset, each in runs:  # refuse an unusable set before hours go into the others
        class_codes(dataset, each)
    results: dict[str, Figures] = {}
    plots: dict[str, Figure] = {}
    for dataset, each in runs:
        results[dataset.name], drawn = paper.run(dataset, each, **jobs)
        plots |= {f"{name}-{dataset.name}-{kind}": figure for kind, figure in drawn.items()}
    return Reproduction(name, results, [_overview(runs), *paper.tables(results)], plots)


def _overview(runs: list[tuple[Dataset, Settings]]) -> ResultTable:
    rows = [
        [data.name, *(f"{n:,}" for n in (*data.X.shape, min(len(data.y), s.max_rows), s.splits))]
        for data, s in runs
    ]
    return ResultTable(
        "Data",
        ["Set", "Rows", "Features", "Rows in a split", "Splits"],
        rows,
        f"Splits are stratified, 70% to 30%, and out-of-fold scores come from {runs[0][1].folds} "
        "folds. Cells below give the mean, ± the standard deviation between splits, and the "
        f"published figure in brackets. Made with seed {runs[0][1].seed}, "
        f"Fusewise {__version__} and scikit-learn {sklearn.__version__}.",
    )
