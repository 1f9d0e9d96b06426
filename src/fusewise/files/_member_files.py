"""Writing each source's predictions to a file of its own, in the form that `blend` reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from fusewise.data._predictions import Predictions
from fusewise.files.tables._writing import write_table
from fusewise.runtime._errors import InputError, quoted


def member_paths(folder: Path, prefix: str, sources: Sequence[str]) -> list[Path]:
    return [folder / f"{prefix}_{source}.csv" for source in sources]


def write_members(
    paths: Sequence[Path], predictions: Predictions, leading: Mapping[str, Any], prefix: str = ""
) -> None:
    """After the `leading` columns comes one for each class or label, named after the `prefix`.

    A lone number, or the score of 1 beside that of 0, goes by its source's name.
    """
    classes: Any = [] if predictions.classes is None else predictions.classes
    columns = [f"{prefix}{name}" for name in classes]
    for source, (name, path) in enumerate(zip(predictions.sources, paths, strict=True)):
        values = predictions.scores[:, source]
        if columns in ([], ["0", "1"]):
            scores = {name: values[:, -1]}
        else:
            scores = dict(zip(columns, values.T, strict=True))
        if clash := leading.keys() & scores.keys():
            raise InputError(f"{quoted(clash)} names both a class and a column. Rename the class.")
        write_table(pl.DataFrame({**leading, **scores}), path)
