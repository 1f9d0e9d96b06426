"""Plots of the judged method: its gain, its curves, its errors, and the monotone boundary."""

from typing import Any

import numpy as np

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._results import Curve, Diagnostics
from fusewise.report._style import (
    BLUE,
    GREY,
    ORANGE,
    SIGN_COLOURS,
    Axes,
    axes,
    label,
    legend_above,
    needed,
    percent_axis,
)
from fusewise.report._text import sections
from fusewise.report._words import gain_axis, metric_title

# The dashes keep the lines apart in black and white.
_LINES = [(BLUE, "-", 2.0), (ORANGE, "--", 1.5), (GREY, ":", 1.5)]


def plot_gains(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot the gain of each method, baseline and source, with its 95% interval.

    An arrow marks a loss beyond the axis.

    Parameters
    ----------
    comparison : Comparison
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure. All the plots take these two, and return `ax`.
    """
    rows = [row for section in sections(comparison).values() for row in section]
    ax = axes(ax, 1 + 0.24 * len(rows))
    axis = gain_axis([row.result.gain for row in rows], comparison.gain)
    low, high = axis.low, axis.high
    for place, row in enumerate(rows):
        gain = row.result.gain
        colour, marker = SIGN_COLOURS[gain.sign], "<" if gain.estimate < low else "o"
        ax.plot([gain.low, gain.high], [place, place], color=colour)
        ax.plot(max(gain.estimate, low), place, marker, color=colour, ms=5, clip_on=False)
    ax.axvline(0, color=GREY, lw=0.8)
    ax.set_yticks(range(len(rows)), [label(row.label) for row in rows])
    for tick, row in zip(ax.get_yticklabels(), rows, strict=True):
        tick.set_fontweight("bold" if row.role == "judged" else "normal")
    ax.locator_params(axis="x", nbins=4)
    ax.set(xlim=(low, high), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel(f"Gain in {metric_title(comparison.metric)}")
    return ax


def plot_calibration(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot how often a class occurs against the probability given to it, on `ax`."""
    found, ax = _of_probabilities(comparison), axes(ax)
    top = min(1.05 * max(max(curve.x + curve.y) for curve in found.calibration), 1.02)
    ax.plot([0, top], [0, top], color=GREY, lw=0.6)
    _draw(ax, found.calibration, "upper left", marker="o")
    ax.set(xlabel=f'Probability given to "{label(found.focus)}"', ylabel="Share observed")
    return ax


def plot_residuals(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot the truth less the prediction against the prediction, for amounts or grades, on `ax`."""
    (rows, *means), ax = needed(_diagnostics(comparison).residuals, "amounts or grades"), axes(ax)
    ax.axhline(0, color=GREY, lw=0.6)
    ax.plot(rows.x, rows.y, ".", color=BLUE, ms=3, alpha=0.25, mew=0)
    _draw(ax, means, "best", marker="o")
    ax.locator_params(axis="x", nbins=5)
    ax.set(xlabel="Prediction", ylabel="Truth less prediction")
    return ax


def plot_roc(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot the ROC curves of the judged method and the best source, on `ax`."""
    found, ax = _of_probabilities(comparison), axes(ax)
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.6)
    _draw(ax, found.roc, "lower right")
    ax.set(xlabel="False positive rate", ylabel=f'Recall of "{label(found.focus)}"')
    return ax


def plot_precision_recall(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot precision against recall for the judged method and the best source, on `ax`."""
    found, ax = _of_probabilities(comparison), axes(ax)
    ax.axhline(found.focus_share, color=GREY, lw=0.6)
    _draw(ax, found.precision_recall, "best", drawstyle="steps-pre")
    ax.set(xlabel=f'Recall of "{label(found.focus)}"', ylabel="Precision", ylim=(0, 1.03))
    return ax


def plot_conflict(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot the judged method's error rate against the conflict between the sources, on `ax`."""
    bins = needed(_diagnostics(comparison).conflict, "rows with two sources or more")
    ax, conflict = axes(ax), [each.conflict for each in bins]
    ax.vlines(conflict, [each.low for each in bins], [each.high for each in bins], BLUE, alpha=0.4)
    ax.plot(conflict, [each.error for each in bins], "o-", color=BLUE, ms=4)
    percent_axis(ax)
    ax.set(xlabel="Conflict between sources", ylabel=f"Error rate of {label(comparison.method)}")
    ax.set_ylim(bottom=0)
    return ax


def plot_boundary(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot the monotone fusion of the two strongest sources, on `ax`.

    The shading is the regularised fit's probability; the line is the rule with the fewest errors.
    """
    found = _diagnostics(comparison)
    boundary, ax = needed(found.boundary, "two sources whose scores vary"), axes(ax)
    x, y, positive = boundary.x, boundary.y, np.array(boundary.positive, dtype=float)
    levels = np.linspace(0, 1, 11)
    shade = ax.contourf(x, y, boundary.probability, levels, cmap="Blues", vmin=0, vmax=1.7)
    ax.figure.colorbar(shade, ax=ax, label=f'Probability of "{label(found.focus)}"', aspect=30)
    marks = [(ORANGE, "x"), ("#123a6b", "o")]
    handles = [
        ax.plot(points.x, points.y, marker, color=colour, ms=2.8, mew=0.7, clip_on=False)[0]
        for points, (colour, marker) in zip(boundary.points, marks, strict=True)
    ]
    names = [label(points.name, 14) for points in boundary.points]
    if np.ptp(positive):
        ax.contour(x, y, positive, [0.5], colors="black", linewidths=1.4, zorder=3)
        handles, names = [*handles, *ax.plot([], [], color="black")], [*names, "fewest errors"]
    legend_above(ax, handles, names)
    ax.set(xlabel=label(boundary.sources[0], 36), ylabel=label(boundary.sources[1], 36))
    return ax


def _diagnostics(comparison: Comparison) -> Diagnostics:
    return needed(comparison.diagnostics, "compare(..., details=True)")


def _of_probabilities(comparison: Comparison) -> Diagnostics:
    needed(_diagnostics(comparison).calibration, "classes or labels")
    return _diagnostics(comparison)


def _draw(
    ax: Axes, curves: list[Curve], legend: Any, marker: str = "", drawstyle: str = "default"
) -> None:
    lines = [
        ax.plot(curve.x, curve.y, c=colour, ls=dash, lw=width, marker=marker, ms=3, ds=drawstyle)[0]
        for curve, (colour, dash, width) in zip(curves, _LINES, strict=False)
    ]
    lines[0].set_zorder(3)
    names = [label(curve.name) for curve in curves]
    ax.legend(lines, names, loc=legend, fontsize="small", edgecolor="none")
