"""A reproduction in the terminal and in files."""

import re
from pathlib import Path
from typing import Any

import polars as pl
import sklearn
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fusewise import __version__
from fusewise.files._datasets import Dataset
from fusewise.files.tables._writing import write_table
from fusewise.papers._findings import Results, ResultTable
from fusewise.papers._members import Settings
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._printable import printable


def overview(runs: list[tuple[Dataset, Settings]]) -> ResultTable:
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


def print_tables(tables: list[ResultTable], console: Console) -> None:
    for table in tables:
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for place, heading in enumerate(table.header):
            # Cells break at their spaces, which names do not have.
            is_name = place == 0 and heading == "Set"
            grid.add_column(Text(printable(heading)), overflow="fold", no_wrap=is_name)
        for row in table.rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        console.print(Text(table.title, "bold"))
        console.print(grid)
        console.print(Text(f"{table.note}\n" if table.note else "", "dim"))


def write_files(
    folder: Path, paper: str, results: Results, tables: list[ResultTable], plots: dict[str, Any]
) -> None:
    """The tables as Markdown, every split's figures as CSV, and the plots."""
    text = "\n\n".join([f"# {paper}", *map(markdown, tables)])
    with atomic_write(folder / f"{paper}.md") as file:
        file.write(f"{text}\n".encode())
    write_table(_long_form(results), folder / f"{paper}.csv")
    for stem, figure in plots.items():
        with atomic_write(folder / f"{paper}-{stem}.png") as file:
            figure.savefig(file, format="png", dpi=100)


def markdown(table: ResultTable) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    lines = ["| " + " | ".join(map(_plain, row)) + " |" for row in rows]
    return "\n\n".join(filter(None, [f"## {table.title}", "\n".join(lines), table.note]))


def _plain(text: str) -> str:
    """A set is named by the user's file, so its name must not act as markup."""
    return re.sub(r"[\\`*<>\[\]|&]|\b_|_\b", r"\\\g<0>", printable(text))


def _long_form(results: Results) -> pl.DataFrame:
    rows = [
        (name, key, split, step if values.ndim > 1 else None, value)
        for name, figures in results.items()
        for key, values in figures.items()
        for split, steps in enumerate(values.reshape(len(values), -1).tolist(), start=1)
        for step, value in enumerate(steps, start=1)
    ]
    schema = {"set": str, "figure": str, "split": int, "step": int, "value": float}
    return pl.DataFrame(rows, schema, orient="row")
