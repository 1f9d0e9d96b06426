"""`fusewise check`: whether a saved model's sources still work."""

from dataclasses import replace
from pathlib import Path

from fusewise.files.sources._options import Reading, Several


def check(
    model: Path,
    files: list[Path],
    /,
    *,
    labels: Path | None = None,
    by: Several = (),
    compare: Path | None = None,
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
        A file with the true labels of some or all rows, for loss, Gini and calibration.
    by
        Columns, such as a month or a region, by whose values the outcomes are shown.
    compare
        A challenger's model file, to be judged on the same rows.
    json
        Print the outcome as one JSON object, and all else to standard error.
    report
        Where to write an HTML page that plots training against now.
    """
    from fusewise.report._terminal import show
    from fusewise.workflows._check import check_files
    from fusewise.workflows._outputs import line_printer, log_beside, write_report

    log = log_beside(report, json=json)
    say = line_printer(log)
    options = replace((reading or Reading()).options(), by=by)
    found, has_failed = check_files(model, files, labels, report, options, say, compare)
    show(found._document(), log)
    write_report(found, report, say)
    if json:
        print(found.to_json())
    return int(has_failed)
