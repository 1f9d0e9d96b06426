"""`fusewise export`: a saved model as SQL or ONNX."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from fusewise.workflows._options import Prior


def export(
    model: Path,
    /,
    *,
    to: Literal["sql", "onnx"],
    table: str = "scores",
    dialect: str = "duckdb",
    reasons: int = 0,
    prior: Prior = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
) -> None:
    """Write a saved model as SQL or ONNX, to run without Python.

    Parameters
    ----------
    model
        A model file from `blend --save`.
    to
        The form to write.
    table
        The table that the SQL reads, with a column for each source.
    dialect
        duckdb, postgres, sqlite, bigquery, databricks or snowflake.
    reasons
        In SQL, add this many of the sources that raise each row's result most.
    output
        Where to write. By default SQL is printed, and ONNX goes beside the model.
    """
    from fusewise.workflows._export import export as run

    run(model, to, output, prior, sys.stdout, table=table, dialect=dialect, reasons=reasons)
