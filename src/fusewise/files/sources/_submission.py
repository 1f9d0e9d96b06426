"""A sample submission: the ids, the order of rows and the columns that the results must have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from fusewise.files.sources._classes import ClassFinder, in_order
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._numbers import NO_NUMBER
from fusewise.runtime._errors import InputError, quoted


@dataclass(frozen=True)
class Submission:
    """`columns` are all of the sample's, in its order. `slots` are those for the results."""

    name: str
    columns: tuple[str, ...]
    slots: tuple[str, ...]
    example: str | None  # a result in its only slot that cannot be a probability

    @classmethod
    def of(cls, schema: Schema) -> Self | None:
        file = schema.files[0]
        if not file.is_sample:
            return None
        slots = tuple(column for column in file.table.columns if column != file.id)
        head = file.table.slice(0, 1000)
        cells, values = head.text(slots[0]), head.numbers(slots[0], strict=False)
        labels = cells.filter(~((values >= 0) & (values <= 1))).drop_nulls()
        labels = labels.filter(~labels.str.to_lowercase().is_in(NO_NUMBER))
        example = labels[0] if len(labels) and len(slots) == 1 else None
        return cls(file.name, tuple(file.table.columns), slots, example)

    def wants_labels(self, schema: Schema) -> bool:
        """Whether it shows labels, or has no room for the probabilities."""
        if len(self.slots) > 1 or schema.positive is None:
            return len(self.slots) == 1
        if self.example and not schema.finder.find(self.example):
            if schema.finder.with_synonyms().find(self.example) and self.example != "-1":
                raise InputError(
                    f"{self.name} holds labels such as {quoted([self.example])}, but the classes "
                    f"are {quoted(schema.finder.classes)}. Spell each class the same way "
                    "everywhere, or pass --write."
                )
            return False
        return self.example is not None

    def results(self, classes: Sequence[str], positive: str | None, write: str) -> dict[str, str]:
        """The class whose probability goes in each column; for labels, the one column."""
        finder, classes, slots = ClassFinder(classes), in_order(classes), self.slots
        if len(slots) == 1 and write == "labels":
            return {slots[0]: ""}
        if len(slots) == 1 and positive is not None:
            named = (*finder.named_in(slots[0]), *finder.numbered_in(slots[0]), positive)
            return {slots[0]: named[0]}
        if write == "labels" or len(slots) == 1:
            other = "probabilities" if write == "labels" else "labels"
            raise InputError(
                f"{self.name} has the column(s) {quoted(slots)}, which cannot hold the {write} "
                f"of {len(classes)} classes. Pass --write {other}."
            )
        named = tuple(finder.split(column)[1] for column in slots)
        if sorted(named) == sorted(classes):
            return dict(zip(slots, named, strict=True))
        if classes != tuple(map(str, range(len(slots)))):
            raise InputError(
                f"{self.name} has the columns {quoted(slots)}, but the classes are "
                f"{quoted(classes)}. Spell each class the same way everywhere."
            )
        if slots != in_order(slots):
            raise InputError(
                f"{self.name} has the columns {quoted(slots)}, and the classes "
                f"{quoted(classes, 3)} may be numbered in that order or in sorted order. Give the "
                "labels by name, or name each column of the sample after its class's number."
            )
        return dict(zip(slots, classes, strict=True))

    def named(self, results: Sequence[str]) -> list[str]:
        """For another task than plain classes: the column that each of the results goes in."""
        if len(self.slots) == len(results) == 1:
            return list(self.slots)
        finder = ClassFinder(results)
        found = {finder.split(column)[1]: column for column in self.slots}
        if len(self.slots) != len(results) or set(found) != set(results):
            raise InputError(
                f"{self.name} has the column(s) {quoted(self.slots)}, which cannot hold the "
                f"results {quoted(results)}. Change --write, or spell each the same way everywhere."
            )
        return [found[name] for name in results]
