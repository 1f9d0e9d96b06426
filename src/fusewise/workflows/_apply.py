"""`apply`: a saved model on new prediction files, a part at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TextIO

import numpy as np
import polars as pl

from fusewise.core._checking import Checker
from fusewise.files._results import (
    ResultFormat,
    Write,
    check_further_columns,
    result_table,
)
from fusewise.files._votes import consensus_table, read_new_votes, reads_votes
from fusewise.files.model._opening import open_model
from fusewise.files.sources._matching import training_format, with_classes
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._streaming import Stream, ahead
from fusewise.files.tables._paths import PathLike, at_home, expand, one_file
from fusewise.files.tables._writing import check_outputs, check_table_name, write_parts, write_table
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress
from fusewise.workflows._check import OnFault, check_on_fault, health_of, heeded
from fusewise.workflows._outputs import beyond_range_lines, read_options, teller

_READING = (
    "id",
    "scale",
    "columns",
    "ignore",
    "allow_absent",
    "confidence",
    "pair",
    "sample_submission",
)


def apply(
    model: Any,
    files: PathLike | Iterable[PathLike],
    *,
    output: PathLike,
    write: Write = "probabilities",
    evidence_columns: bool = False,
    reasons: int = 0,
    top: int = 0,
    on_fault: OnFault = "warn",
    log: TextIO | None = None,
    **reading: Any,
) -> int:
    """Fuse new prediction files of any length, as `fusewise apply` does.

    Parameters
    ----------
    model : path or fitted combiner
    files : path, pattern or several of them
        The model's sources: a file for each, or one wide file.
    output : path
        Where to write: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    write : {"probabilities", "labels", "intervals"}, default="probabilities"
        Amounts are written as they are, or with their 90% intervals.
    top : int, default=0
        Write this many of the most probable labels instead, in one column.
    evidence_columns : bool, default=False
        Add ignorance, conflict, the plausible classes and novelty.
    on_fault : {"warn", "drop", "stop"}, default="warn"
        If a source has failed: only warn, fuse every row without it, or raise and write nothing.
        The last two read the files twice.
    reasons : int, default=0
        Add this many of the sources that push each row most towards the positive class.
    log : text stream, optional
        Where to say what the command says, such as `sys.stdout`.
    **reading
        The command's options for reading files, such as `id` and `allow_absent`.

    Returns
    -------
    int
        The number of rows written.
    """
    options, say = read_options("apply", reading, _READING), teller(log)
    paths, output = expand(files), at_home(output)
    stored = None if hasattr(model, "fit") else one_file(model)
    if stored is None and not hasattr(model, "_as_fusion"):
        raise InputError(
            f"apply fuses prediction files, which a {type(model).__name__} does not take. Give a "
            "fitted combiner; of a FusionClassifier, its combiner_."
        )
    check_table_name(output)
    check_outputs([output], [stored, *paths, options.sample_submission])
    fusion = model._as_fusion() if stored is None else open_model(stored)[0]
    check_further_columns(fusion, evidence_columns, reasons)
    check_on_fault(on_fault, fusion.takes)
    if reads_votes(fusion):
        if on_fault != "warn" or top or write == "intervals" or options != ReadOptions():
            raise InputError("This model fuses votes, and takes only -o and --write.")
        votes, _, id_name, account = read_new_votes(fusion, paths)
        answer, by_class = fusion.answer(votes), write == "probabilities"
        table = consensus_table(votes, answer.values, id_name, by_class, decided=answer.decided)
        write_table(table, output)
        say(account, f"Wrote {len(votes):,} rows to {output}.")
        return len(votes)
    training = training_format(fusion.task, fusion.reading)
    options = replace(options, any_scale=on_fault == "drop")  # that source is then dropped
    stream = Stream(paths, training, options, fusion.model._takes_columns)
    form = ResultFormat(
        stream.id_name, training.target, write, evidence_columns, stream.submission, reasons, top
    )
    form.check(training)
    say(*stream.lines)
    if on_fault != "warn":
        fusion = heeded(fusion, health_of(fusion, (part for _, part in stream)), on_fault, say)
    checker = Checker(fusion)
    beyond = np.zeros(len(fusion.layout.sources), int)

    with progress("Fusing rows") as advance:

        def results() -> Iterator[pl.DataFrame]:
            for ids, scores in stream:
                arranged = fusion.arranged(with_classes(scores, fusion.layout.classes))
                yield result_table(fusion.answer(checker.add(arranged)), ids, form)
                beyond[:] += fusion.count_beyond_range(arranged)
                advance(len(scores))

        n_rows = write_parts(ahead(results()), output)
    if on_fault == "warn":
        heeded(fusion, checker.health(), on_fault, say)
    say(*beyond_range_lines(fusion, beyond), f"Wrote {n_rows:,} rows to {output}.")
    return n_rows
