"""Ids are text. Only the way that an accent or a date is written may differ between files."""

import polars as pl

from fusewise.data._times import parse_times
from fusewise.files.tables._cells import Table
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError, quoted


def ids_in(table: Table, column: str) -> pl.Series:
    ids, cells = table.filled(column, "id"), table.cells(column)
    # Excel and pandas keep a date as its midnight.
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone is None:
        return cells.dt.date().cast(pl.String) if (cells == cells.dt.truncate("1d")).all() else ids
    return ids


def places_of(ids: pl.Series, among: pl.Series) -> Ints:
    """The place of each id among others that are distinct, or -1."""
    places = _places(ids, among)
    if (places < 0).any() and (keys := _keys(among)).is_unique().all():
        return _places(_keys(ids), keys)
    return places


def gathered(cells: pl.Series, places: Ints) -> pl.Series:
    """With null for the place -1."""
    return cells.gather(pl.Series(places).replace(-1, None))


def spelled_as(ids: pl.Series, others: pl.Series) -> pl.Series:
    """Each id as it is first written among `others`, if it is there."""
    usual = others.drop_nulls().unique(maintain_order=True)
    usual = usual.filter(_keys(usual).is_first_distinct())
    return gathered(usual, places_of(ids, usual)).fill_null(ids).alias(ids.name)


def loosely(ids: pl.Series) -> pl.Series:
    """What ids share that a spreadsheet or a typist may have changed, such as 007 and 7.0."""
    lowered = ids.str.normalize("NFKC").str.to_lowercase()
    return lowered.str.replace(r"[.,]0+$", "").str.strip_chars_start("0")


def refuse_lookalikes(name: str, ids: pl.Series, other_name: str, others: pl.Series) -> None:
    """Of the ids that two files do not share: 007 and 7 must not quietly become two rows."""
    loose = loosely(ids)
    if (row := loosely(others).is_in(loose.implode()).index_of(True)) is not None:
        twin = ids.filter(loose == loosely(others)[row])[:1]
        raise InputError(
            f"{name} lacks the id {quoted([others[row]])} of {other_name}. It has {quoted(twin)}; "
            "ids are text, so spell them alike in every file."
        )


def _keys(ids: pl.Series) -> pl.Series:
    keys, dates = ids.str.normalize(), ids.str.contains(r"^\d{4}[-/.]\d\d?[-/.]\d").arg_true()
    moments = pl.Series(parse_times(ids.gather(dates))).cast(pl.String)
    return keys.scatter(dates, moments.fill_null(keys.gather(dates)))


def _places(ids: pl.Series, among: pl.Series) -> Ints:
    rows = among.to_frame("id").with_row_index("row")
    found = ids.to_frame("id").join(rows, on="id", how="left", maintain_order="left")
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
