"""A `Comparison` as a page, and its plots as functions that draw on a Matplotlib `ax`."""

from typing import TYPE_CHECKING

from fusewise.runtime._lazy import loader

if TYPE_CHECKING:
    from fusewise.report._html import to_html as to_html
    from fusewise.report._plots import plot_boundary as plot_boundary
    from fusewise.report._plots import plot_calibration as plot_calibration
    from fusewise.report._plots import plot_conflict as plot_conflict
    from fusewise.report._plots import plot_gains as plot_gains
    from fusewise.report._plots import plot_precision_recall as plot_precision_recall
    from fusewise.report._plots import plot_residuals as plot_residuals
    from fusewise.report._plots import plot_roc as plot_roc
    from fusewise.report._source_plots import plot_diversity as plot_diversity
    from fusewise.report._source_plots import plot_fitted_curve as plot_fitted_curve
    from fusewise.report._source_plots import plot_size_curve as plot_size_curve
    from fusewise.report._source_plots import plot_sources as plot_sources

# Names load on first use, so that printing to a terminal does not import Matplotlib.
_HOMES = {
    "plot_boundary": "_plots",
    "plot_calibration": "_plots",
    "plot_conflict": "_plots",
    "plot_diversity": "_source_plots",
    "plot_fitted_curve": "_source_plots",
    "plot_gains": "_plots",
    "plot_precision_recall": "_plots",
    "plot_residuals": "_plots",
    "plot_roc": "_plots",
    "plot_size_curve": "_source_plots",
    "plot_sources": "_source_plots",
    "to_html": "_html",
}

__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES)


def __dir__() -> list[str]:
    return list(_HOMES)
