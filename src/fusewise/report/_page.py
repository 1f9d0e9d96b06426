"""A document as one HTML page that needs no network and runs no script."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable
from datetime import date

from jinja2 import Environment, PackageLoader, StrictUndefined

from fusewise import __version__
from fusewise.runtime._blocks import Axis, Block, Cell, Document, Gallery, Plot, Section
from fusewise.runtime._printable import printable
from fusewise.runtime._progress import progress

_STYLE = {
    "svg.fonttype": "none",  # the browser has fonts for every script; Matplotlib does not
    "svg.hashsalt": "fusewise",
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.edgecolor": "#737b85",
}


def as_page(document: Document) -> str:
    """Whatever the page shows is escaped."""
    environment = Environment(
        loader=PackageLoader("fusewise.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": printable,
        "kind": lambda block: type(block).__name__,
        "as_cell": lambda cell: Cell(cell) if isinstance(cell, str) else cell,
        "along": _along,
    }
    with progress("Drawing the report", _count_plots(document.blocks)) as advance:
        return environment.get_template("page.html").render(
            document=document,
            picture=lambda plot: _picture(plot, advance),
            version=__version__,
            today=date.today(),
        )


def in_frame(page: str) -> str:
    """The page for a notebook, so that its styles and the notebook's do not meet."""
    return (
        f'<iframe srcdoc="{html.escape(page)}" title="Fusewise report" sandbox '
        'style="width: 100%; height: 720px; border: 0; resize: vertical"></iframe>'
    )


def _along(value: float, axis: Axis) -> float:
    """The value's place on the axis, in percent."""
    return round(100 * min(max((value - axis.low) / (axis.high - axis.low or 1), 0), 1), 2)


def _count_plots(blocks: Iterable[Block]) -> int:
    count = 0
    for block in blocks:
        if isinstance(block, Section):
            count += _count_plots(block.blocks)
        elif isinstance(block, Gallery):
            count += sum(isinstance(part, Plot) for each in block.figures for part in each.parts)
    return count


def _picture(plot: Plot, advance: Callable[[], None]) -> str:
    """The plot as the address of an inline SVG image."""
    import matplotlib.style  # slow to load, and not every page has plots
    from matplotlib.figure import Figure

    stream = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(plot.size, layout="constrained")
        plot.draw(figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    advance()
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
