"""A benchmark, and methods' ranks, as documents."""

from functools import partial
from itertools import combinations

import numpy as np

from fusewise.evaluation._benchmark import Benchmark
from fusewise.evaluation._ranks import Ranking
from fusewise.report._critical import plot_ranks, size_for
from fusewise.report._words import metric_title
from fusewise.runtime._blocks import Block, Document, Figure, Gallery, Paragraph, Plot, Row, Table
from fusewise.runtime._printable import counted, printable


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
    plot = Plot("Mean ranks", partial(plot_ranks, ranking), size_for(ranking))
    return Document(None, [*blocks, Gallery([Figure("", [plot])], width=50)])


def _spread(scores: np.ndarray) -> str:
    if np.isnan(scores).any():
        return "failed"
    return f"{scores.mean():.4f}" + (f" ± {scores.std(ddof=1):.4f}" if len(scores) > 1 else "")
