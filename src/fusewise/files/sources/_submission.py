"""A sample submission: the ids, the order of rows and the columns that the results must have."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from fusewise.files.sources._classes import ClassFinder, in_order
from fusewise.files.sources._grouping import named_class
from fusewise.files.sources._roles import File
from fusewise.files.sources._sides import numbered_class
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted


@dataclass(frozen=True)
class Submission:
    """`columns` are all of the sample's, in its order. `results` says which class each takes."""

    name: str
    id: str | None
    columns: tuple[str, ...]
    example: str | None  # the first result, if that is a word and so no probability

    @classmethod
    def of(cls, file: File) -> "Submission":
        table = file.table
        first = next(column for column in table.columns if column != file.id)
        example = None if table.slice(0, 100).numeric_share(first) else table.text(first)[0]
        return cls(file.name, file.id, tuple(table.columns), example)

    def results(self, classes: Sequence[str], positive: str | None, write: str) -> dict[str, str]:
        """The class whose probability goes in each column; for labels, the one column."""
        columns = [column for column in self.columns if column != self.id]
        finder, classes = ClassFinder(classes), in_order(classes)
        if len(columns) == 1 and write == "labels":
            return {columns[0]: ""}
        if len(columns) == 1 and positive is not None:
            if self.example:
                self._warn(
                    f"holds labels such as {quoted([self.example])}, but probabilities are "
                    "written. Pass --write labels for labels."
                )
            numbered = numbered_class(columns[0], finder)
            return {columns[0]: (*named_class(columns[0], finder), *numbered, positive)[0]}
        if write == "labels" or len(columns) == 1:
            other = "probabilities" if write == "labels" else "labels"
            raise InputError(
                f"{self.name} has the column(s) {quoted(columns)}, which cannot hold the {write} "
                f"of {len(classes)} classes. Pass --write {other}."
            )
        named = [(finder.split(column) or ("", ""))[1] for column in columns]
        if sorted(named) == sorted(classes):
            return dict(zip(columns, named, strict=True))
        if classes != tuple(map(str, range(len(columns)))):
            raise InputError(
                f"{self.name} has the columns {quoted(columns)}, but the classes are "
                f"{quoted(classes)}. Spell each class the same way everywhere."
            )
        if tuple(columns) != in_order(columns):
            self._warn(
                f"gets the classes {quoted(classes, 3)} in the order of its columns, "
                f"{quoted(columns, 3)}. Check that they were not numbered in sorted order."
            )
        return dict(zip(columns, classes, strict=True))

    def named(self, results: Sequence[str]) -> list[str]:
        """For another task than plain classes: the column that each of the results goes in."""
        columns = [column for column in self.columns if column != self.id]
        if len(columns) == len(results) == 1:
            return columns
        finder = ClassFinder(results)
        found = {(finder.split(column) or ("", None))[1]: column for column in columns}
        if len(columns) != len(results) or set(found) != set(results):
            raise InputError(
                f"{self.name} has the column(s) {quoted(columns)}, which cannot hold the results "
                f"{quoted(results)}. Change --write, or spell each the same way everywhere."
            )
        return [found[name] for name in results]

    def _warn(self, doubt: str) -> None:
        warnings.warn(f"{self.name} {doubt}", FusewiseWarning, 3)
