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
    paths: Sequence[Path], predictions: Predictions, leading: Mapping[str, Any]
) -> None:
    """After the `leading` columns comes a column for each class, or for 0 and 1 the score of 1."""
    assert predictions.classes is not None
    classes = [str(name) for name in predictions.classes]
    for source, (name, path) in enumerate(zip(predictions.sources, paths, strict=True)):
        scores = dict(zip(classes, predictions.scores[:, source].T, strict=True))
        scores = {name: scores["1"]} if classes == ["0", "1"] else scores
        if clash := leading.keys() & scores.keys():
            raise InputError(f"{quoted(clash)} names both a class and a column. Rename the class.")
        write_table(pl.DataFrame({**leading, **scores}), path)
