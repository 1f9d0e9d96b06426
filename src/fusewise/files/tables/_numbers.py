"""Numbers as people write them: with decimal commas, separators of thousands or a currency."""

from typing import Literal

import polars as pl

Mark = Literal[".", ","]

NO_NUMBER = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?")

_CURRENCY = r"(?:[A-Z]{1,2}\$|\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)"
_LEAD = r"^[+-]?[1-9]\d{0,2}"


def plain(cells: pl.Series) -> pl.Series:
    """Without a currency, a sign for per cent, or spaces between thousands."""
    cells = cells.str.normalize("NFKC").str.replace("−", "-").str.replace(r"\s*%$", "e-2")
    if cells.str.extract(f"({_CURRENCY})").drop_nulls().n_unique() == 1:
        # Where these signs lead, a comma is never a decimal mark.
        cells = cells.str.replace(r"([$£¥₹]\s*-?[1-9]\d{0,2}),(\d{3})(\)?)$", "${1}${2}${3}")
        cells = cells.str.replace(rf"\s*{_CURRENCY}\s*", "")
    is_in_lakhs = cells.str.contains(r"^-?[1-9]\d?(,\d\d)+,\d{3}(\.\d+)?$").fill_null(False)
    cells = cells.str.replace_all(",", "").zip_with(is_in_lakhs, cells)
    cells = cells.str.replace(r"^\((\d[\d,]*\.\d+|\d+)\)$", "-${1}")  # a loss, in accounts
    is_spaced = cells.str.contains(rf"{_LEAD}([ '’]\d{{3}})+([.,]\d+)?$").fill_null(False)
    return cells.str.replace_all("[ '’]", "").zip_with(is_spaced, cells)


def doubtful(cells: pl.Series, mark: str) -> pl.Series:
    """The cells such as 1.234, whose mark may be a decimal one or part thousands."""
    return cells.str.contains(rf"{_LEAD}[{mark}]\d{{3}}$").fill_null(False)


def shown_marks(cells: pl.Series) -> list[Mark]:
    """The decimal marks that some cell leaves no doubt about, as 0.5 and 1,234,567 do."""
    cells = cells.filter(~doubtful(cells, ".,"))
    others: dict[Mark, Mark] = {".": ",", ",": "."}
    return [
        mark
        for mark, other in others.items()
        if cells.str.contains(rf"^[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?$").any()
        or _grouped(cells, other, mark).any()
    ]


def as_numbers(cells: pl.Series, decimal: Mark) -> pl.Series:
    """Null where a cell is no number. `decimal` settles the doubtful cells."""
    other = "," if decimal == "." else "."
    for thousands, mark in ((other, decimal), (decimal, other)):
        is_grouped = _grouped(cells, thousands, mark) & ~doubtful(cells, decimal)
        cells = cells.str.replace_all(thousands, "", literal=True).zip_with(is_grouped, cells)
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _grouped(cells: pl.Series, thousands: str, decimal: str) -> pl.Series:
    pattern = rf"{_LEAD}([{thousands}]\d{{3}})+([{decimal}]\d+)?$"
    return cells.str.contains(pattern).fill_null(False)
