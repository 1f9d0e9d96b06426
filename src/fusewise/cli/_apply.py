"""`fusewise apply`: a saved model on new prediction files."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.cli._options import trust_of
from fusewise.files.sources._options import Reading, Several
from fusewise.workflows._options import EvidenceColumns, OnFault, Prior, Top, Trust, Write


def apply(
    model: Path,
    files: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    write: Write = None,
    top: Top = 0,
    prior: Prior = None,
    evidence_columns: EvidenceColumns = False,
    reasons: int = 0,
    on_fault: OnFault = "auto",
    trust: Trust = None,
    asked: Several = (),
    reading: Reading | None = None,
) -> None:
    """Fuse new prediction files, of any length, with a saved model.

    Parameters
    ----------
    model
        A model file from `blend --save`, or a cascade, which takes the scores heard so far.
    files
        The model's sources: a file for each, or one wide file.
    output
        Where to write: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    reasons
        Add this many of the sources that push each row most towards the positive class.
    asked
        For a cascade: sources whose gaps mean no answer, and not that they are yet to be asked.
    """
    from fusewise.workflows._apply import apply as run
    from fusewise.workflows._outputs import log_beside

    log, options = log_beside(output), vars(reading or Reading())
    run(
        model,
        files,
        output=output,
        write=write,
        top=top,
        prior=prior,
        evidence_columns=evidence_columns,
        reasons=reasons,
        on_fault=on_fault,
        trust=trust_of(trust),
        asked=asked,
        log=log,
        **options,
    )
