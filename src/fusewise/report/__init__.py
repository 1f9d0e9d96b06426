"""A `Comparison` as a page, and its plots as functions that draw on a Matplotlib `ax`."""

from fusewise.report._html import to_html
from fusewise.report._plots import (
    plot_boundary,
    plot_calibration,
    plot_conflict,
    plot_gains,
    plot_precision_recall,
    plot_roc,
)
from fusewise.report._source_plots import plot_diversity, plot_size_curve, plot_sources

__all__ = [
    "plot_boundary",
    "plot_calibration",
    "plot_conflict",
    "plot_diversity",
    "plot_gains",
    "plot_precision_recall",
    "plot_roc",
    "plot_size_curve",
    "plot_sources",
    "to_html",
]
