"""`fusewise explain`: why a saved model answers as it does for one row."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.files.sources._options import Reading


def explain(
    model: Path,
    files: list[Path],
    /,
    *,
    row: Annotated[str, Parameter(allow_leading_hyphen=True)],
    reading: Reading | None = None,
) -> None:
    """Give the reasons for one row's result.

    Parameters
    ----------
    model
        A model file from `blend --save`.
    files
        The model's sources: a file for each, or one wide file.
    row
        The row's id or, in files without ids, its number from 1.
    """
    from fusewise.workflows._explain import explain_row

    print(*explain_row(model, files, row, (reading or Reading()).options()), sep="\n")
