"""A document as text: tables and notes, then the verdict and what follows from it."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

import rich.table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from fusewise.runtime._blocks import Block, Cell, Document, Headline, Paragraph, Section, Table
from fusewise.runtime._printable import printable

_WIDTH, _GAP, _WIDEST_NAME = 100, 2, 40
_TONES = {"plain": "", "faint": "dim", "good": "green", "unsure": "yellow", "bad": "red"}
_KINDS = {"plain": "", "note": "dim", "warning": "", "alarm": "yellow"}
_ROLES = {"plain": "", "heading": "dim", "judged": "bold", "off": "yellow"}


def show(document: Document, file: TextIO | None) -> None:
    """Print to `file`, if there is one, in colour if it is a terminal."""
    if file is not None:
        _print(document, Console(file=file))


def as_text(document: Document) -> str:
    stream = io.StringIO()
    _print(document, Console(file=stream, width=_WIDTH, force_jupyter=False, color_system=None))
    return "\n".join(line.rstrip() for line in stream.getvalue().rstrip().split("\n"))


def _print(document: Document, console: Console) -> None:
    width = min(console.width, _WIDTH)
    blocks = list(_for_text(document.blocks))
    paragraphs = [each for each in blocks if isinstance(each, Paragraph) and each.text]
    notes = [_paragraph(each) for each in paragraphs if each.kind == "note"]
    ending = list(_headline(document.headline)) if document.headline else []
    for kind in ("plain", "alarm", "warning"):
        ending += [_paragraph(each) for each in paragraphs if each.kind == kind]
    tables = [each for each in blocks if isinstance(each, Table)]
    groups: list[Sequence[RenderableType]] = [
        grid for each in tables for grid in _grids(each, width)
    ]
    groups += [notes, ending]
    for number, group in enumerate(filter(None, groups)):
        if number:
            console.print()
        for part in group:
            console.print(part, width=width)


def _for_text(blocks: Iterable[Block]) -> Iterator[Paragraph | Table]:
    for block in blocks:
        if isinstance(block, Section) and not block.page_only and not block.folded:
            yield from _for_text(block.blocks)
        elif isinstance(block, Paragraph | Table) and not block.page_only:
            yield block


def _text(words: str, style: str = "", width: int | None = None) -> Text:
    """In a str, Rich would read markup and emoji codes."""
    return Text(printable(words, width), style)


def _headline(headline: Headline) -> Iterator[Text]:
    rest = f": {headline.reason}" if headline.reason else "."
    yield Text.assemble(_text(headline.title, _TONES[headline.tone]), _text(rest), style="bold")
    yield from map(_text, headline.lines)


def _paragraph(paragraph: Paragraph) -> Text:
    label = _text(f"{paragraph.label}: " if paragraph.label else "", "bold yellow")
    return Text.assemble(label, _text(paragraph.text, _KINDS[paragraph.kind]))


def _cell(cell: str | Cell, width: int | None = None) -> Text:
    if isinstance(cell, str):
        return _text(cell, width=width)
    parts = [_text(cell.text, _TONES[cell.tone], width), _text(cell.note, "dim"), _text(cell.tag)]
    return Text(" ").join(filter(None, parts))


def _grids(table: Table, width: int) -> Iterator[list[Text | rich.table.Table]]:
    """A table that is too wide comes in parts, each with the names of the rows."""
    lines = [("dim", list(map(_text, table.header)))] if table.header else []
    indent = ""
    for row in table.rows:
        name, *values = row.cells
        if row.role == "heading":
            lines.append((_ROLES[row.role], [_cell(name, _WIDEST_NAME)]))
            indent = "  "
        else:
            first = Text.assemble(indent, _cell(name, _WIDEST_NAME))
            lines.append((_ROLES[row.role], [first, *map(_cell, values)]))
    for number, columns in enumerate(_fitting([cells for _, cells in lines], width)):
        grid = rich.table.Table.grid(padding=(0, _GAP))
        for column in columns:
            is_left = column == 0 or table.style == "record"
            grid.add_column(justify="left" if is_left else "right", overflow="fold")
        for style, cells in lines:
            grid.add_row(*(cells[k] for k in columns if k < len(cells)), style=style)
        yield [_text(table.title, "bold"), grid] if table.title and not number else [grid]


def _fitting(lines: list[list[Text]], width: int) -> list[list[int]]:
    """The columns of each part."""
    sizes = [
        max(cell_len(cells[column].plain) for cells in lines if column < len(cells))
        for column in range(max(map(len, lines), default=0))
    ]
    parts = [[0]]
    for column in range(1, len(sizes)):
        if len(parts[-1]) > 1 and sum(sizes[k] + _GAP for k in parts[-1]) + sizes[column] > width:
            parts.append([0])
        parts[-1].append(column)
    return parts
