"""What the papers' plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusewise.runtime._arrays import Floats, Ints

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#777777"


def new_figure(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure


def standard_error(by_split: Floats) -> Floats:
    return by_split.std(axis=0) / np.sqrt(max(len(by_split) - 1, 1))


def band(
    axes: Axes, x: Floats | Ints, by_split: Floats, colour: str, label: str, **style: Any
) -> None:
    """The mean of the splits' curves, within one standard error."""
    mean, error = by_split.mean(axis=0), standard_error(by_split)
    axes.plot(x, mean, color=colour, label=label, markersize=3, **style)
    axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
