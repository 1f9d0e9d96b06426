"""A comparison as one HTML page that needs no network and runs no script."""

import base64
import html
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

import matplotlib.style
from jinja2 import Environment, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._results import Gain
from fusewise.report import _plots, _source_plots, _text, _words
from fusewise.report._scale import gain_range
from fusewise.report._words import HEADLINES
from fusewise.runtime._printable import counted, printable
from fusewise.runtime._progress import task

Plot = Callable[[Comparison, Axes], Axes]

_STYLE = {
    "svg.fonttype": "none",  # the browser has fonts for every script; Matplotlib does not
    "svg.hashsalt": "fusewise",
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.edgecolor": "#737b85",
}


@dataclass(frozen=True)
class _Bar:
    """An interval's place on the axis of gains, in percent; `beyond` if its estimate is off it."""

    left: float
    width: float
    dot: float
    beyond: bool


def to_html(comparison: Comparison) -> str:
    """The report as one self-contained page.

    Parameters
    ----------
    comparison : Comparison
        Without `details`, the page holds the verdict and the tables only.

    Returns
    -------
    str
        Write it to a file as UTF-8.
    """
    sections = _text.sections(comparison)
    low, high = gain_range(
        [row.result.gain for rows in sections.values() for row in rows], comparison.gain
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["name"], environment.globals["counted"] = printable, counted
    folder = files("fusewise.report")
    page = environment.from_string(folder.joinpath("page.html").read_text("utf-8"))
    return page.render(
        comparison=comparison,
        css=folder.joinpath("page.css").read_text("utf-8"),
        headline=HEADLINES[comparison.verdict],
        sections=sections,
        bar=partial(_bar, low=low, high=high),
        zero=_bar(Gain(0, 0, 0), low, high).dot,
        pictures=_pictures(comparison),
        text=_text,
        words=_words,
    )


def notebook_frame(comparison: Comparison) -> str:
    """The page in a frame, so that its styles and the notebook's do not meet."""
    return (
        f'<iframe srcdoc="{html.escape(to_html(comparison))}" title="Fusewise report" sandbox '
        'style="width: 100%; height: 720px; border: 0; resize: vertical"></iframe>'
    )


def _bar(gain: Gain, low: float, high: float) -> _Bar:
    left, dot, right = (
        round(100 * min(max((value - low) / (high - low), 0), 1), 2)
        for value in (gain.low, gain.estimate, gain.high)
    )
    return _Bar(left, round(right - left, 2), dot, gain.estimate < low)


def _pictures(comparison: Comparison) -> dict[str, str]:
    plots: dict[str, Plot] = {}
    if comparison.source_analysis:
        plots["sources"] = _source_plots.plot_sources
        plots["diversity"] = _source_plots.plot_diversity
        plots["size"] = _source_plots.plot_size_curve
    if found := comparison.diagnostics:
        plots["calibration"] = _plots.plot_calibration
        plots["roc"] = _plots.plot_roc
        plots["precision"] = _plots.plot_precision_recall
        if found.conflict:
            plots["conflict"] = _plots.plot_conflict
        if found.boundary:
            plots["boundary"] = _plots.plot_boundary
    pictures = {}
    with task("Drawing the report", len(plots)) as advance:
        for name, plot in plots.items():
            pictures[name] = _picture(plot, comparison)
            advance()
    return pictures


def _picture(plot: Plot, comparison: Comparison) -> str:
    """The plot as the address of an inline SVG image."""
    stream = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((4.5, 3.4), layout="constrained")
        plot(comparison, figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
