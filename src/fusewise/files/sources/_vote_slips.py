"""Files of votes, given where scores are wanted."""

import shlex
import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

from fusewise.data.votes._forms import LABEL_NAMES, SOURCE_NAMES, id_columns, named
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import Table
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted


def refuse_long_votes(table: Table, options: ReadOptions) -> None:
    said = [options.id, options.group, *options.ignore, *options.context, *options.by]
    taken = {table.find(name) for name in said if name}
    roles = [named(names, table.columns)[:1] for names in (SOURCE_NAMES, LABEL_NAMES)]
    roles.insert(0, id_columns(table.columns)[:1])
    if all(roles) and roles[1][0] not in taken and roles[0][0] not in taken:
        ids = table.text(roles[0][0])
        if ids.n_unique() < len(ids):
            raise InputError(
                f"{table.name} repeats its ids, with one vote a row in "
                f"{quoted(role[0] for role in roles)}. Fuse such votes with `fusewise consensus "
                f"{shlex.quote(table.name)}`; scores need one row an id and a column a source."
            )


def doubt_abstentions(files: Sequence[File], y: pl.Series | None, options: ReadOptions) -> None:
    """Class numbers with -1 among them are Snorkel's votes, unless -1 is a class."""
    if options.scale or (y is not None and "-1" in y):
        return
    for file in (file for file in files if len(file.scores) > 1):
        table = file.table.slice(0, 1000)
        if not all(map(table.is_numeric, file.scores[:1])):
            continue
        values = np.concatenate([table.numbers(column, strict=False) for column in file.scores])
        values = np.unique(values[np.isfinite(values)])
        if (
            len(values) < 3
            or values[0] != -1
            or not np.array_equal(values, np.arange(len(values)) - 1)
        ):
            continue
        message = (
            f"{file.name} holds class numbers and -1, which Snorkel writes for no vote. Fuse such "
            f"votes with `fusewise consensus {shlex.quote(file.name)} --abstain=-1`."
        )
        if y is not None and set(y.unique()) >= {str(int(value)) for value in values[1:]}:
            raise InputError(f"{message} If they are scores, add 2 to each.")
        if y is None:
            warnings.warn(f"{message} Here -1 counts as a class.", FusewiseWarning, stacklevel=5)
