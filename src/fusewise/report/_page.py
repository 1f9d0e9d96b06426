"""What the HTML pages share: templates that extend `frame.html`, and plots as inline images."""

import base64
import html
import io
import warnings
from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fusewise import __version__
from fusewise.runtime._printable import counted, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE = {
    "svg.fonttype": "none",  # the browser has fonts for every script; Matplotlib does not
    "svg.hashsalt": "fusewise",
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.edgecolor": "#737b85",
}


def render(template: str, **values: Any) -> str:
    """A page that needs no network and runs no script. Whatever it shows is escaped."""
    environment = Environment(
        loader=PackageLoader("fusewise.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["name"] = printable
    environment.globals |= {"counted": counted, "version": __version__, "today": date.today()}
    return environment.get_template(template).render(**values)


def in_frame(page: str) -> str:
    """The page for a notebook, so that its styles and the notebook's do not meet."""
    return (
        f'<iframe srcdoc="{html.escape(page)}" title="Fusewise report" sandbox '
        'style="width: 100%; height: 720px; border: 0; resize: vertical"></iframe>'
    )


def picture(draw: Callable[["Axes"], object], size: tuple[float, float] = (4.5, 3.4)) -> str:
    """The plot as the address of an inline SVG image."""
    import matplotlib.style  # slow to load, and not every page has plots
    from matplotlib.figure import Figure

    stream = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
