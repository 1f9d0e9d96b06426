"""A comparison in the terminal."""

from collections.abc import Collection

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from fusewise.evaluation._comparison import Comparison
from fusewise.report._findings import miscalibrations
from fusewise.report._text import advice, recalibration, remarks, setting, table, where_best
from fusewise.report._words import HEADLINES

_VERDICT_STYLES = {"fusion_helps": "green", "no_clear_gain": "yellow", "single_is_better": "red"}
_ROW_STYLES = {"header": "dim", "heading": "dim", "judged": "bold"}


def print_comparison(
    comparison: Comparison, console: Console | None = None, said: Collection[str] = ()
) -> None:
    """Print the table, then the verdict: the last lines are those that stay on the screen.

    Warnings that were `said` already are only pointed to.
    """
    doubts = [line for line in comparison.warnings if line not in said]
    console = console or Console()
    analysis = comparison.source_analysis
    verdict = Text(comparison.sentence, "bold")
    verdict.stylize(_VERDICT_STYLES[comparison.verdict], 0, len(HEADLINES[comparison.verdict]))
    # Everything is a Text, because Rich would read markup and emoji codes in a str.
    parts: list[RenderableType] = [
        _gains(comparison),
        Text(),
        *(Text(line, "dim") for line in [setting(comparison), *remarks(comparison)]),
        Text(),
        verdict,
        Text(recalibration(comparison)),
        *map(Text, where_best(comparison)),
        *(Text(line) for line in (advice(analysis) if analysis else [])),
        *(Text(line, "yellow") for line in miscalibrations(comparison)),
        *(Text.assemble(("Warning: ", "bold yellow"), line) for line in doubts),
    ]
    if len(doubts) < len(comparison.warnings):
        parts.append(Text("Read these figures with the warnings above in mind.", "bold yellow"))
    console.print(Group(*parts), width=min(console.width, 100))


def _gains(comparison: Comparison) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(overflow="fold")
    for _ in range(3):
        grid.add_column(justify="right", overflow="fold")
    for role, cells in table(comparison):
        grid.add_row(*map(Text, cells), style=_ROW_STYLES.get(role))
    return grid
