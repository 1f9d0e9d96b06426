"""`apply` with a cascade: from the scores heard so far, to decisions and the sources to ask."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fusewise.core._fusion import Fusion
from fusewise.data._predictions import Predictions
from fusewise.files._results import cascade_table
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._stream import Stream, ahead
from fusewise.files.tables._paths import PathLike
from fusewise.files.tables._writing import write_parts
from fusewise.files.votes._votes import read_new_votes, reads_votes
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.runtime._printable import counted
from fusewise.serving.cascade._input import recorded
from fusewise.serving.cascade._plan import Plan, walk


def apply_cascade(
    plan: Plan,
    fusion: Fusion,
    paths: Any,
    options: ReadOptions,
    asked: str | Iterable[str],
    output: PathLike,
    say: Callable[..., None],
) -> int:
    """A gap means that its source is yet to be asked, unless that source is among the `asked`."""
    sources, names = fusion.layout.sources, [asked] if isinstance(asked, str) else list(asked)
    for name in names:
        check_choice("source in --asked,", name, sources)
    is_pending = ~np.isin(sources, names)
    batches: Iterable[tuple[pl.Series | None, Any]]
    if reads_votes(fusion):
        if replace(options, allow_absent=False) != ReadOptions():
            raise InputError("This cascade takes votes, and no option for reading files.")
        votes, _, id_name, account = read_new_votes(fusion, paths)
        batches, target = [(pl.Series(list(map(str, votes.ids.tolist()))), votes)], None
        say(account)
    else:
        stream = Stream(paths, Schema.of(fusion), replace(options, allow_absent=True))
        batches, target = stream, stream.schema.options.target
        id_name = stream.schema.id_name or "id"
        say(*stream.lines)
    waiting, passed_over = np.zeros(len(sources), int), []

    def table(ids: pl.Series | None, given: Any) -> pl.DataFrame:
        rows = recorded(fusion, given)
        # Before any repair, which may turn an answer such as 9999 into a gap.
        is_empty = np.isnan(fusion.layout.with_sources(Predictions(given)).scores[:, :, 0])
        walked = walk(plan, fusion, rows.hear, rows.context, unheard=is_empty & is_pending)
        waiting[:] += np.bincount(walked.waits_for + 1, minlength=len(sources) + 1)[1:]
        passed_over.append(walked.absent.any(axis=1).sum())
        return cascade_table(fusion, walked, None if ids is None else ids.alias(id_name), target)

    tables: Iterator[pl.DataFrame] = (table(*batch) for batch in batches)
    n_rows = write_parts(ahead(tables), output)
    say(f"Wrote {n_rows:,} rows to {output}, of which {n_rows - waiting.sum():,} are decided.")
    if sum(passed_over):
        say(f"A source was passed over in {counted(sum(passed_over), 'row')}.")
    for source in plan.stages.order[waiting[plan.stages.order] > 0]:
        say(f"Ask {quoted([sources[source]])} about {counted(waiting[source], 'row')}.")
    if waiting.any():
        say("If a source was asked and gave no answer, name it with --asked.")
    return n_rows
