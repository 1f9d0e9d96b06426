"""A benchmark in the terminal."""

from itertools import combinations

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fusewise.evaluation._benchmark import Benchmark
from fusewise.evaluation._ranks import Ranking
from fusewise.report._words import metric_title
from fusewise.runtime._printable import counted, printable

_COLUMN_WIDTH = 18


def print_benchmark(benchmark: Benchmark, console: Console) -> None:
    splits = counted(benchmark.scores.shape[2], "split")
    console.print(
        Text(f"Test {metric_title(benchmark.metric)}: mean ± deviation over {splits}", "bold")
    )
    at_once = max(1, (console.width - max(map(len, benchmark.methods))) // _COLUMN_WIDTH)
    for start in range(0, len(benchmark.datasets), at_once):
        part = slice(start, start + at_once)
        headings = [printable(name, _COLUMN_WIDTH - 2) for name in benchmark.datasets[part]]
        rows = [
            [method, *map(_spread, benchmark.scores[part, place])]
            for place, method in enumerate(benchmark.methods)
        ]
        console.print(_table(headings, rows), "")
    if ranking := benchmark.ranking:
        rows = [
            [
                name,
                f"{ranking.mean_ranks[place]:.2f}",
                f"{ranking.pairwise_p[0, place]:.3f}" * (place > 0),
            ]
            for place, name in enumerate(ranking.methods)
        ]
        console.print(_table(["mean rank", f"p against {ranking.methods[0]}"], rows), "")
        console.print(Text("\n".join(_findings(ranking))))
    for method, reason in benchmark.failures.items():
        console.print(Text(printable(f"{method} is not ranked. It failed {reason}")))


def _findings(ranking: Ranking) -> list[str]:
    lines = [] if ranking.friedman_p is None else [f"Friedman test: p = {ranking.friedman_p:.3g}."]
    pairs = [
        f"{ranking.methods[first]} beats {ranking.methods[second]}"
        for first, second in combinations(range(len(ranking.methods)), 2)
        if ranking.differ(first, second)
    ]
    lines.append(f"Wilcoxon tests with Holm's correction: {'; '.join(pairs) or 'no pair differs'}.")
    if ranking.n_datasets < ranking.datasets_needed:
        lines.append(
            f"With {len(ranking.methods)} methods, no difference can show on fewer than "
            f"{ranking.datasets_needed} data sets."
        )
    return lines


def _spread(scores: np.ndarray) -> str:
    if np.isnan(scores).any():
        return "failed"
    return f"{scores.mean():.4f}" + (f" ± {scores.std(ddof=1):.4f}" if len(scores) > 1 else "")


def _table(headings: list[str], rows: list[list[str]]) -> Table:
    table = Table("", box=None, pad_edge=False)
    for heading in headings:
        table.add_column(Text(heading), justify="right")
    for row in rows:
        table.add_row(*map(Text, row))
    return table
