"""A benchmark, and methods' ranks, as documents and as the critical-difference plot."""

from functools import partial
from itertools import combinations

import numpy as np

from fusewise.evaluation._benchmark import Benchmark
from fusewise.evaluation._ranks import Ranking
from fusewise.report._style import Axes
from fusewise.report._words import metric_title
from fusewise.runtime._blocks import Block, Document, Figure, Gallery, Paragraph, Plot, Row, Table
from fusewise.runtime._printable import counted, printable

_BAR_GAP = 0.35


def benchmark_document(benchmark: Benchmark) -> Document:
    splits = counted(benchmark.scores.shape[2], "split")
    scores = Table(
        ["", *(printable(name, 16) for name in benchmark.datasets)],
        [
            Row([method, *map(_spread, benchmark.scores[:, place])])
            for place, method in enumerate(benchmark.methods)
        ],
        title=f"Test {metric_title(benchmark.metric)}: mean ± deviation over {splits}",
        style="dense",
    )
    ranks = ranking_document(benchmark.ranking).blocks if benchmark.ranking else []
    failures = [
        Paragraph(f"{method} is not ranked. It failed {reason}")
        for method, reason in benchmark.failures.items()
    ]
    return Document(None, [scores, *ranks, *failures])


def ranking_document(ranking: Ranking) -> Document:
    methods = ranking.methods
    rows = [
        Row([name, f"{rank:.2f}", f"{ranking.pairwise_p[0, place]:.3f}" if place else ""])
        for place, (name, rank) in enumerate(zip(methods, ranking.mean_ranks, strict=True))
    ]
    blocks: list[Block] = [Table(["", "Mean rank", f"p against {methods[0]}"], rows)]
    if ranking.friedman_p is not None:
        blocks.append(Paragraph(f"Friedman test: p = {ranking.friedman_p:.3g}."))
    pairs = "; ".join(
        f"{methods[first]} beats {methods[second]}"
        for first, second in combinations(range(len(methods)), 2)
        if ranking.differ(first, second)
    )
    blocks.append(
        Paragraph(f"Wilcoxon tests with Holm's correction: {pairs or 'no pair differs'}.")
    )
    if ranking.n_datasets < ranking.datasets_needed:
        limit = (
            f"With {len(methods)} methods, no difference can show on fewer than "
            f"{ranking.datasets_needed} data sets."
        )
        blocks.append(Paragraph(limit))
    plot = Plot("Mean ranks", partial(plot_ranks, ranking), _size_for(ranking))
    return Document(None, [*blocks, Gallery([Figure("", [plot])], width=50)])


def _spread(scores: np.ndarray) -> str:
    if np.isnan(scores).any():
        return "failed"
    return f"{scores.mean():.4f}" + (f" ± {scores.std(ddof=1):.4f}" if len(scores) > 1 else "")


def _size_for(ranking: Ranking) -> tuple[float, float]:
    return 8, 1.6 + 0.3 * (_BAR_GAP * len(ranking.cliques) + (len(ranking.methods) + 1) // 2)


def plot_ranks(ranking: Ranking, ax: Axes | None = None) -> Axes:
    """Mean ranks, best at the left. A bar joins methods that the tests cannot tell apart."""
    count, cliques = len(ranking.methods), ranking.cliques
    n_left, top = (count + 1) // 2, 0.9 + _BAR_GAP * len(cliques)
    if ax is None:
        from matplotlib.figure import Figure

        ax = Figure(figsize=_size_for(ranking), layout="constrained").subplots()
    margin = 0.03 * (count - 1)
    for place, (name, rank) in enumerate(zip(ranking.methods, ranking.mean_ranks, strict=True)):
        is_left = place < n_left
        edge, depth = (
            (1 - margin, top + place) if is_left else (count + margin, top + count - 1 - place)
        )
        ax.plot([rank, rank, edge], [0, depth, depth], color="#555555", linewidth=1, clip_on=False)
        label = f"{name}  {rank:.2f} " if is_left else f" {rank:.2f}  {name}"
        ax.text(
            edge, depth, label, ha="right" if is_left else "left", va="center", parse_math=False
        )
    for number, (first, last) in enumerate(cliques):
        ends = ranking.mean_ranks[[first, last]] + np.array([-margin, margin]) / 3
        ax.plot(ends, [0.45 + _BAR_GAP * number] * 2, color="#0072b2", linewidth=4, clip_on=False)
    ax.set(xlim=(1, count), ylim=(top + n_left - 0.5, 0), yticks=[])
    ax.set_xticks(range(1, count + 1, 1 + count // 16))
    ax.xaxis.tick_top()
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.set_title(f"Mean rank over {counted(ranking.n_datasets, 'data set')} (1 is best)")
    ax.set_xlabel(f"Bars join methods that do not differ at the {ranking.alpha:.0%} level")
    return ax
