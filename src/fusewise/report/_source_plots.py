"""Plots of the sources: what each does and is worth, how alike they are, how many are enough."""

import numpy as np

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._results import SourceAnalysis
from fusewise.report._style import BLUE, GREY, ORANGE, Axes, axes, label, legend_above, needed
from fusewise.report._text import SOURCES_SHOWN
from fusewise.report._words import metric_title
from fusewise.runtime._errors import InputError, quoted

_MOST_NUMBERED = 7


def plot_sources(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot each leading source's gain when added and loss when removed, on `ax`."""
    analysis, ax = _analysis(comparison), axes(ax)
    values = analysis.sources[:SOURCES_SHOWN]
    added = [value.gain_when_added for value in values]
    removed = [value.loss_when_removed for value in values]
    for gains, shift, colour, marker, name in [
        (added, -0.15, BLUE, "o", "gain when added"),
        (removed, 0.15, ORANGE, "s", "loss when removed"),
    ]:
        places = np.arange(len(values)) + shift
        ax.hlines(places, [gain.low for gain in gains], [gain.high for gain in gains], colour)
        ax.plot([gain.estimate for gain in gains], places, marker, color=colour, ms=4, label=name)
    ax.axvline(0, color=GREY, lw=0.8)
    ax.set_yticks(range(len(values)), [label(value.name, 18) for value in values])
    ax.locator_params(axis="x", nbins=4)
    ax.set(xlabel=f"Difference in {metric_title(analysis.metric)}", ylim=(len(values) - 0.5, -0.5))
    legend_above(ax, *ax.get_legend_handles_labels())
    return ax


def plot_fitted_curve(
    comparison: Comparison, ax: Axes | None = None, *, source: str | None = None
) -> Axes:
    """Plot the log odds that a `source`'s score adds to an average case, on `ax`.

    The source is by default the strongest. All the curves of a comparison have one vertical scale.
    """
    found = comparison.validation
    curves = {each.source: each for each in found.curves} if found else {}
    needed(curves, "two classes, and details=True")
    if source is not None and source not in curves:
        raise InputError(f"There is no curve for {quoted([source])}. Give one of {quoted(curves)}.")
    curve, ax = curves[source or next(iter(curves))], axes(ax)
    ax.axhline(0, color=GREY, lw=0.6)
    marker = "o" if len(curve.scores) < 12 else ""
    ax.plot(curve.scores, curve.points, color=BLUE, marker=marker, ms=4)
    if curve.absent is not None:
        ax.axhline(curve.absent, color=ORANGE, ls="--", lw=1.2, label="when absent")
        ax.legend(fontsize="small", frameon=False)
    heights = [0, *(h for each in curves.values() for h in [*each.points, each.absent or 0])]
    margin = 0.06 * np.ptp(heights) or 0.1
    ax.locator_params(axis="x", nbins=4)
    ax.set(xlabel=label(curve.source), ylabel="Log odds added")
    ax.set_ylim(min(heights) - margin, max(heights) + margin)
    return ax


def plot_diversity(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot the correlation between the errors of each pair of leading sources, on `ax`."""
    analysis, ax = _analysis(comparison), axes(ax)
    names = [label(value.name, 14) for value in analysis.sources[:SOURCES_SHOWN]]
    matrix = np.array(analysis.error_correlation)[: len(names), : len(names)]
    low, places = min(matrix.min(), 0.9), np.arange(len(names))
    cells = ax.pcolormesh(places, places, matrix, cmap="Blues", vmin=low, vmax=1, ec="white")
    if len(names) > _MOST_NUMBERED:
        ax.figure.colorbar(cells, ax=ax, aspect=30)
    else:
        for (row, column), value in np.ndenumerate(matrix):
            colour = "white" if value > low + 0.6 * (1 - low) else "black"
            ax.text(column, row, f"{value:.2f}", color=colour, ha="center", va="center")
    ax.set_xticks(places, names, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_yticks(places, names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_size_curve(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot the metric on training and on test rows against the number of sources, on `ax`."""
    analysis, ax = _analysis(comparison), axes(ax)
    steps = analysis.size_curve
    sizes, test = [step.size for step in steps], np.array([step.test for step in steps])
    noise = np.array([step.gain_over_all.high - step.gain_over_all.estimate for step in steps])
    ax.fill_between(sizes, test - noise, test + noise, color=BLUE, alpha=0.12, lw=0)
    ax.plot(sizes, test, "o-", color=BLUE, ms=4, label="test rows")
    ax.plot(sizes, [step.train for step in steps], "s--", color=ORANGE, ms=3, label="training rows")
    ax.axvline(len(analysis.subset), color=GREY, ls=":", label="enough sources")
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Number of sources", ylabel=metric_title(analysis.metric, capital=True))
    ax.legend(fontsize="small", edgecolor="none")
    return ax


def _analysis(comparison: Comparison) -> SourceAnalysis:
    return needed(comparison.source_analysis, "two sources or more, and details=True")
