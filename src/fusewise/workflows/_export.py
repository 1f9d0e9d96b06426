"""`to_sql` and `to_onnx`: a fitted fusion for places without Python."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from fusewise.core._fusion import Fusion
from fusewise.export._fusion import Traced
from fusewise.export._sources import Forms
from fusewise.files._ledger import ChosenFiles
from fusewise.files._results import check_further_columns
from fusewise.files.model._opening import open_model
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._paths import PathLike, at_home, one_file
from fusewise.files.tables._writing import check_outputs
from fusewise.runtime._atomic import atomic_write, is_stream
from fusewise.runtime._errors import InputError
from fusewise.workflows._outputs import line_printer, under_prior


def to_sql(
    model: Any, *, table: str | Sequence[str] = "scores", dialect: str = "duckdb", reasons: int = 0
) -> str:
    """One SELECT that gives a table's columns, and then the model's answer.

    The table has a column for each source, by its name and as it was in training. NULL is an
    absent source. The answer is the positive class's `probability`, after the `decision` if the
    model has a cut-off; or else the `prediction`, which for a grade follows the `blended` score.
    It is NULL in a row that Python would refuse.

    Parameters
    ----------
    model : fitted combiner of two classes, grades or amounts, or the path of a model file
    table : str or list of str, default="scores"
        Such as "risk.applicants". For a name with a dot in it, give a list of the parts.
    dialect : {"duckdb", "postgres", "sqlite", "bigquery", "databricks", "snowflake"}
    reasons : int, default=0
        Add this many of the sources that raise each row's result most, as `apply` does.
    """
    with _needing_the_extra():
        from fusewise.export._sql import Select

    select, fusion = Select(table, dialect), _fusion_of(model)
    check_further_columns(fusion, evidence_columns=False, reasons=reasons)
    graph = _traced(fusion)
    return select.text(graph.given, fusion.layout.sources, graph.columns(reasons))


def to_onnx(model: Any, path: PathLike) -> None:
    """Write an ONNX graph in float64, from `scores` to `probabilities` or an amount's `prediction`.

    `scores` is rows × sources, or rows × sources × outputs where a source gives several numbers.
    Each source is given as it was in training, and is NaN where absent. If the model has
    thresholds, the second output is its `decision`: a position in `classes_`, or 0 or 1 for each
    label. All are NaN in a row that Python would refuse. The metadata name the sources and
    classes, in their order.

    Parameters
    ----------
    model : fitted combiner, or the path of a model file
    path : path
    """
    check_outputs([path], [] if hasattr(model, "fit") else [one_file(model)])
    _write_onnx(_fusion_of(model), path)


def _write_onnx(fusion: Fusion, path: PathLike) -> None:
    with _needing_the_extra():
        from fusewise.export._onnx import onnx_model

    graph = _traced(fusion)
    names = {"sources": fusion.layout.sources, "classes": graph.names}
    about = {key: json.dumps(value, default=str) for key, value in names.items()}
    data = onnx_model(graph.given, graph.outputs(), about).SerializeToString()
    with atomic_write(path) as file:
        file.write(data)


def export(
    model: Path, to: str, output: Path | None, prior: Any, out: TextIO, **of_sql: Any
) -> None:
    """What `fusewise export` does."""
    if to == "onnx" and of_sql["reasons"]:
        raise InputError("--reasons is for SQL. Leave it out, or use --to sql.")
    model, output = one_file(model), at_home(output) if output else None
    check_outputs([output], [model])
    fusion = under_prior(_fusion_of(model), prior, line_printer(sys.stderr))
    if output is None and to == "sql":
        print(to_sql(fusion, **of_sql), file=out)
    elif output is None:
        output = model.with_suffix(".onnx")
        with ChosenFiles("export", [output], [model]).writing():
            _write_onnx(fusion, output)
    elif to == "onnx":
        _write_onnx(fusion, output)
    else:
        text = to_sql(fusion, **of_sql)
        with atomic_write(output) as file:
            file.write(f"{text}\n".encode())
    if output and not is_stream(output):
        line_printer(out)(f"Wrote the model to {output}.")


def _traced(fusion: Fusion) -> Traced:
    schema = Schema.of(fusion)
    # Models of releases before the audit say nothing of their columns either, but have no repairs.
    is_mixed = (
        fusion.task.has_rivals and fusion.layout.paired is None and fusion.repairs is not None
    )
    if is_mixed and fusion.reading is None:
        raise InputError(
            "This model cannot be exported: a source gave two columns that are no probabilities, "
            "and another gave one. Fit it on one column a source, such as the positive class's "
            "less the other's."
        )
    paired = [
        source.name
        for source in schema.sources
        if source.kind == "classes" or (source.kind is None and fusion.layout.paired)
    ]
    return Traced(fusion, Forms(schema.turned, paired))


def _fusion_of(model: Any) -> Fusion:
    if isinstance(model, Fusion):
        return model
    if hasattr(model, "fit") and not hasattr(model, "_as_fusion"):
        raise InputError(
            f"A {type(model).__name__} cannot be exported. Give a fitted combiner, such as the "
            "combiner_ of a FusionClassifier or FusionRegressor."
        )
    return model._as_fusion() if hasattr(model, "fit") else open_model(one_file(model))[0]


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'Exporting needs {error.name}. Install it with: pip install "fusewise[export]"'
        ) from None
