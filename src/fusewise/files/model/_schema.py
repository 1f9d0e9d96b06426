"""The fields of a model file. A change here needs a new version, and a reader for the old one."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fusewise.data._keys import label_texts
from fusewise.data._scales import SourceScale
from fusewise.files.sources._options import Columns, Kind
from fusewise.files.tables._limits import MAX_CLASSES, MAX_COLUMNS
from fusewise.tasks._table import find_task

FORMAT = "fusewise-model"


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class SourceReading(_Part):
    kind: Kind | None
    column: str | None


class StoredReading(_Part):
    """How the training files were read, for reading others like them."""

    sources: list[SourceReading]
    id: str | None
    target: str | None
    group: str | None = None
    columns: Columns | None
    ignore: list[str]
    allow_absent: bool
    aliases: dict[str, str]


class StoredColumn(_Part):
    name: str
    categories: list[str] | None
    codes: list[float] = []
    blanks: list[str] = []


class ModelFile(_Part):
    format: Literal["fusewise-model"]
    version: Literal[3]
    written_by: str
    method: str | None
    options: dict[str, Any]
    sources: Annotated[list[str], Field(min_length=1, max_length=MAX_COLUMNS)]
    named: bool
    classes: Annotated[
        list[str] | list[bool] | list[int] | list[float],
        Field(min_length=1, max_length=MAX_CLASSES),
    ]
    positive: int
    known: list[list[bool]]
    insists: bool
    by_number: bool | None = None
    scales: list[SourceScale]
    context: list[StoredColumn] = []
    coarse: dict[str, dict[str, list[str]]] = {}
    offered: list[str] = []
    paired: bool | None = None
    task: str
    grades: list[str] | list[int] | list[float] = []
    sorts_grades: bool = True
    reading: StoredReading | None
    state: dict[str, Any]
    cascade: dict[str, Any] | None = None
    checksum: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        n_sources, n_classes = len(self.sources), len(self.classes)
        task = find_task(self.task)
        checks = {
            "sources repeat": len(set(self.sources)) == n_sources,
            "offered lacks a source": set(self.sources) <= set(self.offered or self.sources),
            "classes repeat": len(set(label_texts(self.classes))) == n_classes,
            "positive is not a class": 0 <= self.positive < n_classes,
            "known is not sources × classes": len(self.known) == n_sources
            and all(len(row) == n_classes and any(row) for row in self.known),
            "grades do not suit the task": bool(self.grades) == ("grades" in task.features),
            "there is only one class": n_classes > 1 or not task.has_chances,
            "scales do not fit the sources": len(self.scales) == n_sources,
            "coarse does not fit the sources and classes": set(self.coarse) <= set(self.sources)
            and {name for sets in self.coarse.values() for each in sets.values() for name in each}
            <= set(label_texts(self.classes)),
            "reading does not fit the sources and classes": self.reading is None
            or (
                len(self.reading.sources) == n_sources
                and set(self.reading.aliases.values()) <= set(map(str, self.classes))
            ),
        }
        for fault, holds in checks.items():
            if not holds:
                raise ValueError(fault)
        return self
