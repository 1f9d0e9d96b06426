"""A comparison as one HTML page that needs no network and runs no script."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from hashlib import file_digest
from pathlib import Path

from matplotlib.axes import Axes

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._results import Gain
from fusewise.report import _plots, _source_plots, _text, _words
from fusewise.report._findings import miscalibrations
from fusewise.report._page import in_frame, picture, render
from fusewise.report._scale import gain_range
from fusewise.report._words import HEADLINES
from fusewise.runtime._progress import progress

Plot = Callable[[Comparison, Axes], Axes]


@dataclass(frozen=True)
class _Bar:
    """An interval's place on the axis of gains, in percent; `beyond` if its estimate is off it."""

    left: float
    width: float
    dot: float
    beyond: bool


def to_html(comparison: Comparison, *, files: Iterable[str | Path] = ()) -> str:
    """The report as one self-contained page.

    Parameters
    ----------
    comparison : Comparison
        Without `details`, the page holds the verdict and the tables only.
    files : paths, optional
        Files to record on the page, each with its size and SHA-256 hash.

    Returns
    -------
    str
        Write it to a file as UTF-8.
    """
    sections = _text.sections(comparison)
    low, high = gain_range(
        [row.result.gain for rows in sections.values() for row in rows], comparison.gain
    )
    return render(
        "page.html",
        comparison=comparison,
        headline=HEADLINES[comparison.verdict],
        sections=sections,
        bar=partial(_bar, low=low, high=high),
        zero=_bar(Gain(0, 0, 0), low, high).dot,
        pictures=_pictures(comparison),
        miscalibrations=miscalibrations(comparison),
        files=[(str(path), *_size_and_hash(Path(path))) for path in files],
        text=_text,
        words=_words,
    )


def notebook_frame(comparison: Comparison) -> str:
    return in_frame(to_html(comparison))


def _size_and_hash(path: Path) -> tuple[int | None, str | None]:
    if not path.is_file():  # a pipe cannot be read again
        return None, None
    with path.open("rb") as file:
        return path.stat().st_size, file_digest(file, "sha256").hexdigest()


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
    if (found := comparison.diagnostics) and found.residuals:
        plots["residuals"] = _plots.plot_residuals
    elif found:
        plots["calibration"] = _plots.plot_calibration
        plots["roc"] = _plots.plot_roc
        plots["precision"] = _plots.plot_precision_recall
        if found.conflict:
            plots["conflict"] = _plots.plot_conflict
        if found.boundary:
            plots["boundary"] = _plots.plot_boundary
    curves = comparison.validation.curves if comparison.validation else []
    pictures = {}
    with progress("Drawing the report", len(plots) + len(curves)) as advance:
        for name, plot in plots.items():
            pictures[name] = picture(partial(plot, comparison))
            advance()
        for curve in curves:
            draw = partial(_source_plots.plot_fitted_curve, comparison, source=curve.source)
            pictures[f"curve of {curve.source}"] = picture(draw, (3.0, 2.3))
            advance()
    return pictures
