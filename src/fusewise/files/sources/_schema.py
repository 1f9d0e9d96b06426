"""`Schema`: how a set of files is read. It is printed, and a model keeps what new files need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.data._coarse import all_sets
from fusewise.data._keys import label_text
from fusewise.data._predictions import Predictions
from fusewise.data._scales import SourceScale
from fusewise.files.sources._classes import ClassFinder, in_order
from fusewise.files.sources._columns import File
from fusewise.files.sources._options import Kind, ReadOptions
from fusewise.files.tables._cells import INDEX
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import quoted
from fusewise.runtime._printable import printable

_SOURCES_LISTED = 30


@dataclass(frozen=True)
class Source:
    """Where a source's scores are. `classes` are those that its columns name, one each.

    A source that is absent, or only remembered by a model, has no file: its `file` is -1.
    """

    file: int
    kind: Kind | None
    columns: tuple[str, ...]
    classes: tuple[str, ...] = ()
    name: str = ""  # at first, the part of its columns' names that is not a class
    scale: SourceScale = "probabilities"
    folds: tuple["Source", ...] = ()  # the same source in further files
    path: str = ""  # what the names of those files have in common
    worth: tuple[float, ...] = ()  # of the grades, if a lone score is expected from their columns

    @property
    def parts(self) -> tuple["Source", ...]:
        """The source in each of its files."""
        return (self, *self.folds) if self.file >= 0 else ()

    @property
    def is_labels(self) -> bool:
        """Whether its first column holds predicted labels."""
        return self.kind in ("labels", "confidence")

    @property
    def column(self) -> str | None:
        """The name of its column, if it has just one: for a label, the confidence in it."""
        parts = (self, *self.folds)
        names = {name for part in parts for name in part.columns[-1:]}
        is_single = all(len(part.columns) == 1 or part.kind == "confidence" for part in parts)
        return names.pop() if is_single and len(names) == 1 else None


@dataclass(frozen=True)
class Schema:
    """All that was guessed about the files, so that reading them takes no guess.

    `options` are the user's, completed by what was found, such as the task and the groups.
    """

    sources: tuple[Source, ...]
    # The classes, labels or grades, in the order of columns without names. For sources that give
    # one amount or grade a row, there are none.
    finder: ClassFinder
    positive: str | None
    options: ReadOptions
    files: tuple[File, ...] = ()
    reasons: tuple[str, ...] = ()  # for the guesses that the lines of the sources do not show
    categories: frozenset[str] = frozenset()  # the columns of context that are text
    any_scale: bool = False  # whether probabilities may leave [0, 1]
    named: bool = True  # False for a model that was fitted on a bare array
    converted: frozenset[str] = frozenset()  # the sources that were logits or ranks in training
    unkept: tuple[str, ...] = ()  # sources that a model was offered, and does without
    labels: Labels | None = field(default=None, compare=False)  # a model's classes, of any type

    @classmethod
    def of(cls, trained: Fusion | Predictions) -> Self:
        """What is known of the files that a model was fitted on, or would be."""
        if isinstance(trained, Predictions):
            labels = np.arange(trained.shape[2]) if trained.classes is None else trained.classes
            sources = tuple(Source(-1, None, (), name=name) for name in trained.sources)
            context = {k: cells.dtype.kind == "f" for k, cells in (trained.context or {}).items()}
            finder = ClassFinder(list(map(label_text, labels)), coarse=all_sets(trained._coarse))
            schema = cls(sources, finder, None, ReadOptions(), named=trained._named)
            return schema._completed(labels, 1, context)
        task, layout, stored = trained.task, trained.layout, dict(trained.reading or {})
        forms = stored.pop("sources", [{"kind": None, "column": None}] * len(layout.sources))
        sources = tuple(
            Source(-1, form["kind"], tuple(filter(None, [form["column"]])), (), name, scale)
            for name, scale, form in zip(layout.sources, layout.scales, forms, strict=True)
        )
        classes = tuple(map(label_text, layout.classes)) if len(layout.classes) > 1 else ()
        if trained.reading and task.has_rivals:
            classes = in_order(classes)
        finder = ClassFinder(classes, stored.pop("aliases", None), all_sets(layout.coarse))
        stored["ignore"], stored["task"] = tuple(stored.get("ignore", ())), task.name
        options = ReadOptions(**stored, grades=tuple(map(str, getattr(task, "grades", ()))))
        unkept = tuple(
            name for name in layout.offered if layout.named and name not in layout.sources
        )
        schema = cls(sources, finder, None, options, named=layout.named, unkept=unkept)
        context = {column.name: column.is_number for column in layout.context}
        return schema._completed(layout.classes, layout.positive, context)

    def _completed(self, labels: Labels, positive: int, is_number: Mapping[str, bool]) -> Self:
        is_binary = len(labels) == 2 and self.options.kind.has_rivals
        return replace(
            self,
            positive=label_text(labels[positive]) if is_binary else None,
            options=replace(self.options, context=tuple(is_number)),
            categories=frozenset(name for name in is_number if not is_number[name]),
            labels=labels if len(labels) > 1 else None,
        )

    def stored(self, sources: Sequence[str]) -> dict[str, Any]:
        """As plain data, what a model of these `sources` does not know already."""
        by_name = {source.name: source for source in self.sources}
        return {
            "sources": [{"kind": by_name[k].kind, "column": by_name[k].column} for k in sources],
            "id": self.options.id,
            "target": self.options.target,
            "group": self.options.group,
            "columns": self.options.columns,
            "ignore": self.passed_over,
            "allow_absent": self.options.allow_absent,
            "aliases": self.finder.aliases,
        }

    @property
    def passed_over(self) -> list[str]:
        """The columns that are no scores in later files either."""
        carried = [column for file in self.files for column in file.carried if column != file.id]
        return [*self.options.ignore, *dict.fromkeys(carried)]

    @property
    def parts(self) -> list[Source]:
        """Every source in each of its files."""
        return [part for source in self.sources for part in source.parts]

    def columns_in(self, file: File) -> set[str]:
        """Those that hold a source."""
        return {name for part in self.parts if part.file == file.number for name in part.columns}

    @property
    def scored(self) -> tuple[str, ...]:
        """The columns of the scores as they are read: the positive class is the second."""
        classes = sorted(self.finder.classes, key=lambda name: name == self.positive)
        return (*classes, *self.finder.coarse)

    @property
    def turned(self) -> list[str]:
        """The sources whose one column is named after the other class, as prob_no is."""
        lone = [s for s in self.sources if s.kind == "lone" and s.scale != "own" and s.column]
        as_written = ((), (self.positive,))
        return [s.name for s in lone if self.finder.named_in(s.columns[0]) not in as_written]

    @property
    def id_name(self) -> str | None:
        """The name under which the ids are written."""
        first = next((file for file in self.files if file.id), None)
        if first is None:
            return None
        return "id" if first.id == INDEX or not first.table.has_header else first.id

    def without_cells(self) -> Self:
        """A sample keeps its rows, which show what the results should be."""
        return replace(self, files=tuple(f if f.is_sample else f.emptied() for f in self.files))

    def account(self, title: str, n_rows: int | None = None, used: Sequence[str] = ()) -> list[str]:
        """A heading, then a line for each source and for whatever was unusual."""
        count = "" if n_rows is None else f"{n_rows:,} rows, "
        width = min(24, max(len(source.name) for source in self.sources))
        lines = [f"{s.name:<{width}}  {self._about(s)}" for s in self.sources[:_SOURCES_LISTED]]
        if len(self.sources) > _SOURCES_LISTED:
            lines.append(f"and {len(self.sources) - _SOURCES_LISTED:,} more sources")
        if not self.options.kind.has_rivals:
            lines.append(f"the task is {self.options.task}")
        elif self.positive and not any(part.kind == "lone" for part in self.parts):
            lines.append(f"the positive class is {quoted([self.positive])}")
        later_folds, said = {part.file for s in self.sources for part in s.folds}, []
        for file in self.files:
            notes = self._notes(file, used)
            if notes and not (file.number in later_folds and notes in said):
                said.append(notes)
                lines.append(f"{file.name}: {'; '.join(notes)}")
        indented = [f"  {line}" for line in (*lines, *self.reasons)]
        return [printable(line) for line in (f"{title}: {count}{self._joining()}", *indented)]

    def _joining(self) -> str:
        ids = [file.id for file in self.files if file.id]
        if not ids:
            return "no ids, so joined by position" if len(self.files) > 1 else "no ids"
        name = "the unnamed first column" if set(ids) == {INDEX} else quoted(dict.fromkeys(ids))
        return f"joined by {name}" if len(ids) > 1 else f"ids in {name}"

    def _about(self, source: Source) -> str:
        if not source.parts:
            return "absent from every row"
        file, columns = self.files[source.file], quoted(source.columns, 4)
        name = file.name
        if source.folds:
            name += f" and {len(source.folds)} more, {'end to end' if file.stack else 'averaged'}"
        scale = "scores, on a scale of their own," if source.scale == "own" else source.scale
        if source.kind == "confidence":
            return f"{name}, columns {columns}: predicted labels with their confidence"
        if source.kind == "labels":
            return f"{name}, column {columns}: hard labels"
        if not self.options.kind.has_rivals:
            return (
                f"{name}: {'probabilities' if source.columns[1:] else 'predictions'} in {columns}"
            )
        if source.kind == "lone":
            scored = quoted(source.classes or [self.positive])
            return f"{name}, column {columns}: {scale} of class {scored}"
        where = "" if source.columns == source.classes else f" in columns {columns}"
        return f"{name}: {scale} of classes {quoted(source.classes, 4)}{where}"

    def _notes(self, file: File, used: Sequence[str]) -> list[str]:
        notes = list(file.table.notes)
        if context := list(filter(None, map(file.table.find, self.options.context))):
            notes.append(f"context from {quoted(context)}")
        if file.is_sample:
            notes.append("gives the rows and the columns of the results")
        read = self.columns_in(file).union(filter(None, map(file.table.find, used)))
        unused = [c for c in file.ignored + file.scores if not c.startswith("(column ")]
        unused = [c for c in dict.fromkeys(unused) if c not in read]
        if unused and file.scores:
            notes.append(f"left out {quoted(unused)}")
        if file.id is None and any(other.id for other in self.files):
            notes.append("no ids, so joined by position")
        if file.id is None and len(file.gaps):
            notes.append("skipped empty rows")
        return notes
