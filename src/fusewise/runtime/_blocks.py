"""A result as a document of blocks, which `report` renders as text or as a page.

Every text in a block is plain: the renderers escape it, so users' names go in as they are.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tone = Literal["plain", "faint", "good", "unsure", "bad"]

TONES: dict[int, Tone] = {1: "good", 0: "plain", -1: "bad"}  # by the sign of a gain


@dataclass(frozen=True)
class Headline:
    """The verdict: a few words, the rest of its sentence, and further sentences."""

    title: str
    tone: Tone
    reason: str = ""
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Paragraph:
    """A "note" is small print. A "warning" or an "alarm" stands out, after its `label`.

    `facts` say the same for programs, as fields of JSON.
    """

    text: str
    kind: Literal["plain", "note", "warning", "alarm"] = "plain"
    _: KW_ONLY
    label: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)
    page_only: bool = False


@dataclass(frozen=True)
class Cell:
    """`note` is small print beside the text, and `tag` a badge.

    `shade` colours the cell on the page: blue up to 1, and orange down to -1.
    """

    text: str
    note: str = ""
    _: KW_ONLY
    tone: Tone = "plain"
    tag: str = ""
    shade: float = 0.0


@dataclass(frozen=True)
class Bar:
    """An interval on its table's axis, with a `dot` for the estimate or a `mark` to compare."""

    low: float
    high: float
    _: KW_ONLY
    dot: float | None = None
    mark: float | None = None
    tone: Tone = "faint"


@dataclass(frozen=True)
class Axis:
    """The range of a column of bars, which follows `after` other columns, or else all."""

    title: str
    low: float
    high: float
    after: int | None = None


@dataclass(frozen=True)
class Row:
    """The first cell names the row. A "heading" has no other."""

    cells: Sequence[str | Cell]
    role: Literal["plain", "heading", "judged", "off"] = "plain"
    bar: Bar | None = None


@dataclass(frozen=True)
class Table:
    """`style` is for the page: "stacked" sets notes below their text, "dense" suits many columns,
    "packed" does both, "grid" suits a matrix, and "record" names with long values.
    """

    header: Sequence[str]
    rows: Sequence[Row]
    _: KW_ONLY
    title: str = ""
    axis: Axis | None = None
    style: Literal["plain", "stacked", "dense", "packed", "grid", "record"] = "plain"
    page_only: bool = False
    text_only: bool = False


@dataclass(frozen=True)
class Plot:
    """`draw` is called only for a page, so text never loads Matplotlib. `size` is in inches."""

    description: str
    draw: Callable[["Axes"], object]
    size: tuple[float, float] = (4.5, 3.4)


@dataclass(frozen=True)
class Figure:
    """Plots or tables under a title."""

    title: str | Cell
    parts: Sequence[Plot | Table]
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    """Figures side by side, each at least `width` characters wide. Only a page shows them."""

    figures: Sequence[Figure]
    width: float = 22


@dataclass(frozen=True)
class Section:
    """A page shows its title, and if it is `folded` nothing more until it is opened."""

    title: str
    blocks: Sequence["Block"]
    _: KW_ONLY
    folded: bool = False
    page_only: bool = False


Block = Paragraph | Table | Gallery | Section


@dataclass(frozen=True)
class Document:
    """A page has the headline first. Text has it after the tables, where it stays on the screen."""

    headline: Headline | None
    blocks: Sequence[Block]
    footer: str = ""


def aside(text: str) -> Paragraph:
    """Small print that only the page has room for."""
    return Paragraph(text, "note", page_only=True)


def warning(text: str) -> Paragraph:
    return Paragraph(text, "warning", label="Warning")
