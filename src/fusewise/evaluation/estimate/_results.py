"""`Estimate`: each system's true score, and which systems differ."""

from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from fusewise.evaluation.estimate._judged import Measure
from fusewise.runtime._blocks import Document
from fusewise.runtime._public import public
from fusewise.runtime._reported import Reported


@public()
@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Reported):
    """What `estimate` found. It prints as the command does, and displays as the report.

    Attributes
    ----------
    means : Polars data frame
        Highest first: `system`, `estimate`, `low`, `high`; the same from the gold alone as
        `gold_estimate`, `gold_low`, `gold_high`; the numbers of `items` and of those with `gold`;
        and how many more gold labels the judges were `worth`. A system without an estimate has
        the `reason`.
    differences : Polars data frame
        For each pair, `system` minus the lower `other`: `estimate`, `low`, `high`, `gold_low` and
        `gold_high`. It is `clear` if it holds after allowing for the number of pairs.
        `more_labels`, for both together, would make it so; null if labelling all would not.
    ranks : Polars data frame
        Each system's `rank`, and the `best` and `worst` that the clear differences allow.
    judges : Polars data frame
        Each judge's `coverage`, and on its `gold` rows its `correlation` with the gold. For a
        judge on the gold's scale, also its `agreement` and its `bias`.
    measure : "mean", "share" or "win rate"
    positive : str or None
        The class whose share is estimated.
    scale : (low, high)
    confidence_level : float
    """

    means: pl.DataFrame
    differences: pl.DataFrame
    ranks: pl.DataFrame
    judges: pl.DataFrame
    measure: Measure
    positive: str | None
    scale: tuple[float, float]
    confidence_level: float

    def to_dict(self) -> dict[str, Any]:
        """Every field, with each data frame as a list of its rows."""
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        frames = {name: v.to_dicts() for name, v in found.items() if isinstance(v, pl.DataFrame)}
        return found | frames | {"scale": list(self.scale)}

    def _document(self) -> Document:
        from fusewise.report._estimate import estimate_document

        return estimate_document(self)
