"""The critical-difference plot: methods on a line of mean ranks."""

import numpy as np

from fusewise.evaluation._ranks import Ranking
from fusewise.report._style import Axes

_BAR_GAP = 0.35


def size_for(ranking: Ranking) -> tuple[float, float]:
    return 8, 1.6 + 0.3 * (_BAR_GAP * len(ranking.cliques) + (len(ranking.methods) + 1) // 2)


def plot_ranks(ranking: Ranking, ax: Axes | None = None) -> Axes:
    """Mean ranks, best at the left. A bar joins methods that the tests cannot tell apart."""
    count, cliques = len(ranking.methods), ranking.cliques
    n_left, top = (count + 1) // 2, 0.9 + _BAR_GAP * len(cliques)
    if ax is None:
        from matplotlib.figure import Figure

        ax = Figure(figsize=size_for(ranking), layout="constrained").subplots()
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
    sets = "1 data set" if ranking.n_datasets == 1 else f"{ranking.n_datasets} data sets"
    ax.set_title(f"Mean rank over {sets} (1 is best)")
    ax.set_xlabel(f"Bars join methods that do not differ at the {ranking.alpha:.0%} level")
    return ax
