"""`fusewise cascade`: a saved model's decisions, from only the sources that each row needs."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.files.sources._options import Reading


def cascade(
    model: Path,
    files: list[Path],
    /,
    *,
    cost: Annotated[list[str], Parameter(consume_multiple=True)],
    tolerance: float = 0.02,
    class_tolerance: float = 0.1,
    save: Path | None = None,
    report: Path | None = None,
    labels: Path | None = None,
    group: str | None = None,
    json: bool = False,
    reading: Reading | None = None,
) -> None:
    """Find the order in which to ask a model's sources, and when to stop. It needs no labels.

    Parameters
    ----------
    model
        A model file from `blend --save` or `consensus --save`.
    files
        Every source's predictions or votes, on rows like those to come; 1,000 do well.
    cost
        NAME=COST for each source: what it costs to ask about one row, in any unit.
    tolerance
        The share of decisions that may differ from the model's.
    class_tolerance
        The same within each class; 1 promises nothing of classes.
    save
        Where to write the cascade, as a model file for `apply`.
    report
        Where to write an HTML page that plots cost against changed decisions.
    labels
        A file of true labels, unless the files hold them. They add accuracy to the report.
    group
        A column whose groups of rows count as one. By default an id that repeats.
    json
        Print the outcome as one JSON object, and all else to standard error.
    """
    from fusewise.workflows._cascade import cascade_files
    from fusewise.workflows._outputs import log_beside

    fitted = cascade_files(
        model,
        files,
        cost=cost,
        tolerance=tolerance,
        class_tolerance=None if class_tolerance == 1 else class_tolerance,
        save=save,
        report=report,
        labels=labels,
        options=replace((reading or Reading()).options(), group=group),
        log=log_beside(save, report, json=json),
    )
    if json:
        print(fitted.to_json())
