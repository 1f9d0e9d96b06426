"""`apply`: a saved model on new prediction files, a part at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any, TextIO

import numpy as np
import polars as pl

from fusewise.core._checking import Checker
from fusewise.core._fusion import Fusion
from fusewise.files._results import (
    ResultFormat,
    Write,
    check_further_columns,
    result_table,
)
from fusewise.files.model._opening import open_any
from fusewise.files.sources._options import Reading, ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._stream import Batch, Stream, ahead
from fusewise.files.tables._frames import inputs
from fusewise.files.tables._paths import PathLike, at_home, one_file
from fusewise.files.tables._writing import check_outputs, check_table_name, write_parts, write_table
from fusewise.files.votes._votes import consensus_table, read_new_votes, reads_votes
from fusewise.health._trust import Trust
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress
from fusewise.serving.cascade._plan import NO_PROBABILITIES, Plan
from fusewise.workflows._apply_cascade import apply_cascade
from fusewise.workflows._faults import OnFault, check_on_fault, remedy_for, trusted_sources
from fusewise.workflows._outputs import beyond_range_lines, line_printer, under_prior


def apply(
    model: Any,
    files: Any,
    *,
    output: PathLike,
    write: Write | None = None,
    evidence_columns: bool = False,
    reasons: int = 0,
    top: int = 0,
    prior: Any = None,
    on_fault: OnFault = "auto",
    trust: Trust = False,
    asked: str | Iterable[str] = (),
    log: TextIO | None = None,
    **reading: Any,
) -> int:
    """Fuse new prediction files of any length, as `fusewise apply` does.

    Parameters
    ----------
    model : path, fitted combiner or Cascade
        A cascade takes the scores heard so far, and writes each row's label or `next_source`.
    files : path, pattern, data frame or several of them
        The model's sources: a file for each, or one wide file.
    output : path
        Where to write: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    write : {"probabilities", "labels", "both", "intervals"}, optional
        By default probabilities, or labels if the sample submission holds those. "both" writes
        `prediction` and `prob_CLASS`. Amounts are written as they are, or with 90% intervals.
    top : int, default=0
        Write this many of the most probable labels instead, in one column.
    prior : dict, optional
        A base rate other than that of training, as for `set_prior`.
    evidence_columns : bool, default=False
        Add ignorance, conflict, the plausible classes and novelty.
    on_fault : {"auto", "drop", "stop", "warn"}, default="auto"
        If a source has failed. "auto" fuses every row again without it, or raises where the result
        could not be trusted. "drop" goes on although a cut-off no longer holds, "stop" always
        raises, and "warn" uses the source all the same. Nothing is written before that is known.
    trust : bool, source name or several of them, default=False
        Sources to use whatever the check finds; True for all.
    reasons : int, default=0
        Add this many of the sources that push each row most towards the positive class.
    asked : source name or several of them, optional
        For a cascade: sources whose gaps mean no answer, and not that they are yet to be asked.
    log : text stream, optional
        Where to say what the command says, such as `sys.stdout`.
    **reading
        The command's options for reading files, such as `id` and `allow_absent`.

    Returns
    -------
    int
        The number of rows written.
    """
    options, say = Reading.of("apply", reading), line_printer(log)
    paths, output = inputs(files), at_home(output)
    stored = None if hasattr(model, "fit") else one_file(model)
    check_table_name(output)
    check_outputs([output], [stored, *paths, options.sample_submission])
    fusion, plan = _fitted(model) if stored is None else open_any(stored)[:2]
    if plan is not None:
        if write not in (None, "labels") or top or evidence_columns or reasons:
            raise InputError(f"{NO_PROBABILITIES} Do without --write, --top and further columns.")
        if on_fault != "auto" or prior is not None or options.sample_submission is not None:
            raise InputError("A cascade takes no --on-fault, --prior or --sample-submission.")
        return apply_cascade(plan, fusion, paths, options, asked, output, say)
    if asked:
        raise InputError("--asked goes with a cascade. For absent sources, pass --allow-absent.")
    fusion = under_prior(fusion, prior, say)
    check_further_columns(fusion, evidence_columns, reasons)
    check_on_fault(on_fault, fusion.takes)
    if reads_votes(fusion):
        if (
            on_fault not in ("auto", "warn")
            or top
            or write == "intervals"
            or options != ReadOptions()
        ):
            raise InputError("This model fuses votes, and takes only -o and --write.")
        votes, _, id_name, account = read_new_votes(fusion, paths)
        answer, by_class = fusion.answer(votes), write != "labels"
        table = consensus_table(votes, answer.values, id_name, by_class, decided=answer.decided)
        write_table(table, output)
        say(account, f"Wrote {len(votes):,} rows to {output}.")
        return len(votes)
    any_scale = on_fault == "drop"  # a source that has left [0, 1] is then dropped
    stream = Stream(paths, Schema.of(fusion), options, any_scale)
    form = ResultFormat.of(stream.schema, write, evidence_columns, reasons, top)
    say(*stream.lines)
    sound = trusted_sources(fusion, trust)
    checker = Checker(fusion)
    remedy = cache(partial(remedy_for, checker, on_fault, sound))

    def arranged(is_checked: bool) -> Iterator[Batch]:
        for ids, scores in stream:
            part = fusion.arranged(scores)
            yield ids, checker.add(part) if is_checked else part
        if is_checked and remedy().fusion is not fusion:
            raise _FuseAgainError  # which discards what has been written

    try:
        if on_fault == "drop":  # scores outside [0, 1] cannot be fused until they are dropped
            deque(arranged(is_checked=True), maxlen=0)
        n_rows, lines = _write_fused(fusion, arranged(on_fault != "drop"), form, output)
    except _FuseAgainError:
        n_rows, lines = _write_fused(remedy().fusion, arranged(is_checked=False), form, output)
    remedy().tell(say)
    say(*lines, f"Wrote {n_rows:,} rows to {output}.")
    return n_rows


def _fitted(model: Any) -> tuple[Fusion, Plan | None]:
    if hasattr(model, "replay"):
        return model._fitted()
    if not hasattr(model, "_as_fusion"):
        raise InputError(
            f"apply fuses prediction files, which a {type(model).__name__} does not take. Give a "
            "fitted combiner; of a FusionClassifier, its combiner_."
        )
    return model._as_fusion(), None


class _FuseAgainError(Exception):
    """The rows have shown a source that must be left out."""


def _write_fused(
    fusion: Fusion, parts: Iterator[Batch], form: ResultFormat, output: PathLike
) -> tuple[int, list[str]]:
    """The number of rows, and lines on any scores beyond their range."""
    beyond = np.zeros(len(fusion.layout.sources), int)
    with progress("Fusing rows") as advance:

        def results() -> Iterator[pl.DataFrame]:
            for ids, arranged in parts:
                yield result_table(fusion.answer(arranged), ids, form)
                beyond[:] += fusion.count_beyond_range(arranged)
                advance(len(arranged))

        n_rows = write_parts(ahead(results()), output)
    return n_rows, beyond_range_lines(fusion, beyond)
