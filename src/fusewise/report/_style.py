"""What the plots share: colours, a place to draw, and names that stay text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from fusewise.runtime._errors import InputError
from fusewise.runtime._printable import printable

# Matplotlib is slow to load, and a document that is only printed draws nothing.
if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

Part = TypeVar("Part")

BLUE, ORANGE, GREEN, RED, GREY = "#1f62b4", "#d9822b", "#1b7f4b", "#b8352b", "#737b85"
SIGN_COLOURS = {1: GREEN, 0: GREY, -1: RED}
_LETTERS_ACROSS = 45


def axes(ax: Axes | None, height: float = 3.8) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # the page draws without it, and so without a backend

        ax = pyplot.subplots(figsize=(5.5, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(name: str, width: int = 28) -> str:
    """A user's name for Matplotlib, which reads text between dollar signs as mathematics."""
    return printable(name, width).replace("$", r"\$")


def legend_above(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """For plots with no corner to spare."""
    ax.legend(
        handles,
        names,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=len(names),
        frameon=False,
        fontsize="small",
        handlelength=1.2,
        columnspacing=1,
    )


def name_ticks(ax: Axes, names: Sequence[str]) -> None:
    """Along the x axis, and slanted unless they all fit side by side."""
    labels = [label(name, 14) for name in names]
    if len(labels) * (max(map(len, labels), default=0) + 1) > _LETTERS_ACROSS:
        ax.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(range(len(labels)), labels)
    ax.tick_params(axis="x", labelsize="small")


def percent_axis(ax: Axes) -> None:
    ax.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def needed(part: Part | None, what: str) -> Part:
    if not part:
        raise InputError(f"This comparison has nothing to plot here. The plot needs {what}.")
    return part
