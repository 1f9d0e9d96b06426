"""`fusewise check`: whether a saved model's sources still work."""

import sys
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from fusewise.cli._reading import Reading

OnFault = Annotated[
    Literal["warn", "drop", "stop"],
    Parameter(help="If a source has failed: only warn, fuse without it, or write nothing."),
]


def check(
    model: Path,
    files: list[Path],
    /,
    *,
    labels: Path | None = None,
    json: bool = False,
    report: Path | None = None,
    reading: Reading | None = None,
) -> int:
    """Say whether each source is well, shifted or faulty. Exits with 1 if one is faulty.

    Parameters
    ----------
    model
        A model file from `blend --save`.
    files
        New predictions of the model's sources: a file for each, or one wide file.
    labels
        A file with these rows' true labels, to compare loss and calibration with training.
    json
        Print the outcome as one JSON object, and all else to standard error.
    report
        Where to write an HTML page that plots training against now.
    """
    from fusewise.runtime._atomic import is_stream
    from fusewise.workflows._check import check_files
    from fusewise.workflows._outputs import teller

    say = teller(sys.stderr if json or (report and is_stream(report)) else sys.stdout)
    health = check_files(model, files, labels, report, (reading or Reading()).options(), say)
    say(*str(health).split("\n"), *[f"Wrote the report to {report}."] * bool(report))
    if json:
        print(dumps(health.to_dict(), allow_nan=False))
    return int(bool(health.faulty or health.suspect))
