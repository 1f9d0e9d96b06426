"""`fusewise apply`: a saved model on new prediction files."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fusewise.cli._outputs import prepare_outputs
from fusewise.cli._reading import EvidenceColumns, Reading, Write
from fusewise.runtime._printable import printable
from fusewise.runtime._progress import task


def apply(
    model: Path,
    files: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    write: Write = "probabilities",
    evidence_columns: EvidenceColumns = False,
    reading: Reading | None = None,
) -> None:
    """Fuse new prediction files, of any length, with a saved model.

    Parameters
    ----------
    model
        A model file from `blend --save`.
    files
        The model's sources: a file for each, or one wide file.
    output
        Where to write: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    """
    from fusewise.combiners._tempered_scorer import TemperedScorer
    from fusewise.files._model_file import open_model
    from fusewise.files._results import ResultFormat, check_evidence_columns, result_table
    from fusewise.files._scorer import restore_scorer
    from fusewise.files.sources._matching import with_classes
    from fusewise.files.sources._predictions import expand
    from fusewise.files.sources._streaming import Stream, ahead
    from fusewise.files.tables._writing import check_table_name, is_stream, write_parts

    files = expand(files)
    check_table_name(output)
    prepare_outputs([output], [model, *files])
    only_probabilities = write == "probabilities" and not evidence_columns
    combiner, training = open_model(model, lambda file: restore_scorer(file, only_probabilities))
    check_evidence_columns(combiner, evidence_columns)
    quick = isinstance(combiner, TemperedScorer)
    stream = Stream(files, training, (reading or Reading()).options(), quick)
    form = ResultFormat(stream.id_name, training.target, write, evidence_columns)
    told = sys.stderr if is_stream(output) else sys.stdout
    print(*stream.lines, sep="\n", file=told, flush=True)

    with task("Fusing rows") as advance:

        def results() -> Iterator[Any]:
            for ids, scores in stream:
                yield result_table(combiner, with_classes(scores, combiner.classes_), ids, form)
                advance(len(scores))

        n_rows = write_parts(ahead(results()), output)
    print(printable(f"Wrote {n_rows:,} rows to {output}."), file=told)
