"""`fusewise check`: whether a saved model's sources still work."""

import sys
from json import dumps
from pathlib import Path

from fusewise.files.sources._options import Reading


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
    """Say whether each source is well, shifted or faulty. Exits with 1 if anything has failed.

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
    from fusewise.report._terminal import show
    from fusewise.runtime._atomic import is_stream
    from fusewise.workflows._check import check_files
    from fusewise.workflows._outputs import teller

    log = sys.stderr if json or (report and is_stream(report)) else sys.stdout
    say = teller(log)
    health = check_files(model, files, labels, report, (reading or Reading()).options(), say)
    show(health._document(), log)
    if report:
        say(f"Wrote the report to {report}.")
    if json:
        print(dumps(health.to_dict(), allow_nan=False))
    return int(health.failed)
