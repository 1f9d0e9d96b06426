"""`to_sql` and `to_onnx`: a fitted fusion for places without Python."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from fusewise.core._fusion import Fusion
from fusewise.export._fusion import Traced, traced
from fusewise.files._ledger import ChosenFiles
from fusewise.files.model._opening import open_model
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._paths import PathLike, at_home, one_file
from fusewise.files.tables._writing import check_outputs
from fusewise.runtime._atomic import atomic_write, is_stream
from fusewise.runtime._errors import InputError
from fusewise.runtime._tensor import NotExportableError
from fusewise.workflows._outputs import teller


def to_sql(model: Any, *, table: str | Sequence[str] = "scores", dialect: str = "duckdb") -> str:
    """One SELECT that gives a table's columns, and last the positive class's `probability`.

    The table has a column for each source, by its name and as it was in training. NULL is an
    absent source. If the model has a cut-off, its `decision` comes before the probability. Both
    are NULL in a row that `predict_proba` would refuse.

    Parameters
    ----------
    model : fitted combiner of two classes, or the path of a model file
    table : str or list of str, default="scores"
        Such as "risk.applicants". For a name with a dot in it, give a list of the parts.
    dialect : {"duckdb", "postgres", "sqlite", "bigquery", "databricks", "snowflake"}
    """
    with _needing_the_extra():
        from fusewise.export._sql import Result, Select

    select, (fusion, graph) = Select(table, dialect), _traced(model)
    layout = fusion.layout
    if len(layout.classes) != 2:
        raise InputError(
            f"SQL takes a model of two classes, and this one has {len(layout.classes)}. Export it "
            "to ONNX."
        )
    results = {"probability": Result(graph.proba[layout.positive])}
    if graph.decision is not None:
        results = {"decision": Result(graph.decision, layout.classes.tolist()), **results}
    return select.text(graph.scores, layout.sources, results)


def to_onnx(model: Any, path: PathLike) -> None:
    """Write an ONNX graph from `scores` to `probabilities`, rows × classes, both in float64.

    `scores` is rows × sources × classes, or for two classes rows × sources. Each source is given as
    it was in training, and is NaN where absent. If the model has a cut-off,
    the second output is its `decision`, a position in `classes_`. Both are NaN in a row that
    `predict_proba` would refuse. The metadata name the sources and classes, in their order.

    Parameters
    ----------
    model : fitted combiner, or the path of a model file
    path : path
    """
    with _needing_the_extra():
        from fusewise.export._onnx import onnx_model

    path = at_home(path)
    check_outputs([path], [] if hasattr(model, "fit") else [one_file(model)])
    fusion, graph = _traced(model)
    outputs = {"probabilities": graph.proba}
    if graph.decision is not None:
        outputs["decision"] = graph.decision
    names = {"sources": fusion.layout.sources, "classes": fusion.layout.classes.tolist()}
    about = {key: json.dumps(value, default=str) for key, value in names.items()}
    data = onnx_model(graph.scores, outputs, about).SerializeToString()
    with atomic_write(path) as file:
        file.write(data)


def export(
    model: Path, to: str, table: str, dialect: str, output: Path | None, out: TextIO
) -> None:
    """What `fusewise export` does."""
    if to == "onnx" and output is None:
        output = one_file(model).with_suffix(".onnx")
        with ChosenFiles("export", [output]).writing():
            to_onnx(model, output)
    elif to == "onnx" and output is not None:
        to_onnx(model, output)
    elif output is None:
        print(to_sql(model, table=table, dialect=dialect), file=out)
    else:
        check_outputs([output := at_home(output)], [one_file(model)])
        text = to_sql(model, table=table, dialect=dialect)
        with atomic_write(output) as file:
            file.write(f"{text}\n".encode())
    if output and not is_stream(output):
        teller(out)(f"Wrote the model to {output}.")


def _traced(model: Any) -> tuple[Fusion, Traced]:
    if hasattr(model, "fit") and not hasattr(model, "_as_fusion"):
        raise InputError(
            f"A {type(model).__name__} cannot be exported. Give a fitted combiner; of a "
            "FusionClassifier, its combiner_."
        )
    fusion = model._as_fusion() if hasattr(model, "fit") else open_model(one_file(model))[0]
    try:
        graph = traced(fusion, Schema.of(fusion).turned)
    except NotExportableError as error:
        cause = f", because of {error}" if error.args else ""
        raise InputError(
            f"This model cannot be exported{cause}. These methods can: scorecard, stacking, "
            "recalibrated, evidence, auto without a monotone part or context, and every pool but "
            "rank."
        ) from None
    return fusion, graph


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'Exporting needs {error.name}. Install it with: pip install "fusewise[export]"'
        ) from None
