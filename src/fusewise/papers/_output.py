"""A reproduction in the terminal and in files."""

import re
from pathlib import Path

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fusewise.files.tables._writing import atomic_write, write_table
from fusewise.papers._findings import Results, ResultTable
from fusewise.papers._reproduce import Reproduction
from fusewise.runtime._printable import printable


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


def write_files(reproduction: Reproduction, folder: Path) -> None:
    """The tables as Markdown, every split's figures as CSV, and the plots."""
    text = "\n\n".join([f"# {reproduction.paper}", *map(markdown, reproduction.tables)])
    with atomic_write(folder / f"{reproduction.paper}.md") as file:
        file.write(f"{text}\n".encode())
    write_table(_long_form(reproduction.results), folder / f"{reproduction.paper}.csv")
    for stem, figure in reproduction.plots.items():
        with atomic_write(folder / f"{stem}.png") as file:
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
