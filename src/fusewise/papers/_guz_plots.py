"""The figures of Guz 2011: errors against the number of learners, and defects in a plane."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fusewise.learners._monotone import MonotoneClassifier
from fusewise.papers._findings import Figures
from fusewise.papers._members import LabelledScores
from fusewise.papers._style import BLUE, GREEN, GREY, ORANGE, RED, band, new_figure

_COLOURS = {"max": ORANGE, "voting": GREEN, "monotone": BLUE}
_PICTURED_ROWS = 40


def size_curves(name: str, figures: Figures, order: Sequence[str]) -> Figure:
    figure = new_figure(f"{name}: error as learners are added, mean and standard error", 10, 4.4)
    sizes = np.arange(1, len(order) + 1)
    for axes, part in zip(figure.subplots(1, 2), ("training", "test"), strict=True):
        for method, colour in _COLOURS.items():
            band(axes, sizes, figures[f"{method} {part} curve"], colour, method.title(), marker="o")
        axes.set_xticks(sizes, [order[0], *(f"+ {each}" for each in order[1:])], rotation=30)
        axes.set(title=f"{part.title()} error", xlabel="Best first by test error (optimistic)")
        axes.grid(alpha=0.3)
    honest = figures["monotone out of fold test curve"]
    band(axes, sizes, honest, RED, "Monotone, trained and ordered out of fold", linestyle="--")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def defect_picture(name: str, rows: LabelledScores, learners: Sequence[str], seed: int) -> Figure:
    """The exact fit to a few rows, drawn mostly from those on which the two learners hesitate."""
    points = rows.scores[:, :, 1]
    doubt = (points * (1 - points)).sum(axis=1) + 1e-6
    arrival = np.random.default_rng(seed).exponential(size=len(points)) / doubt
    by_class = [np.flatnonzero(rows.y == code) for code in (0, 1)]
    chosen = np.concatenate([at[arrival[at].argsort()[: _PICTURED_ROWS // 2]] for at in by_class])
    points, y = points[chosen], rows.y[chosen]
    model = MonotoneClassifier(rescale=False).fit(points, y)
    defects = [(p, q) for p in points[y == 1] for q in points[y == 0] if (p <= q).all()]
    matching = np.stack(
        [points[model.certificate_.positive], points[model.certificate_.negative]], 1
    )

    figure = new_figure(f"{name}: the monotone fit to {len(y)} rows of out-of-fold scores", 11, 4.6)
    pairs, cover, boundary = panels = figure.subplots(1, 3, sharex=True, sharey=True)
    pairs.add_collection(LineCollection(defects, colors=GREY, linewidths=0.4, label="defect pair"))
    pairs.set(title=f"Defect pairs: {len(defects)}", ylabel=f"Score of {learners[1]}")
    cover.add_collection(LineCollection(list(matching), colors=GREEN, label="matched pair"))
    cover.set_title(f"Largest matching: {len(matching)}; smallest cover: {model.n_errors_}")
    ticks = np.linspace(-0.04, 1.04, 300)
    plane = np.stack(np.meshgrid(ticks, ticks), axis=2).reshape(-1, 2)
    margin = model.decision_function(plane).reshape(len(ticks), -1)
    boundary.contourf(ticks, ticks, margin > 0, [-0.5, 0.5, 1.5], colors=[ORANGE, BLUE], alpha=0.18)
    boundary.set_title("Boundary, once the cover is relabelled")
    for axes in panels:
        axes.scatter(*points[y == 1].T, 22, BLUE, marker="^", zorder=3, label="positive row")
        axes.scatter(*points[y == 0].T, 22, ORANGE, zorder=3, label="negative row")
        axes.set(xlabel=f"Score of {learners[0]}", xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])
    for axes in (cover, boundary):
        axes.scatter(*points[model.overruled_].T, 120, "none", edgecolors="black", label="cover")
    legend = {
        label: handle
        for axes in panels
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend))
    return figure
