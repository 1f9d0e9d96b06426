"""`Export`: the one form that the exports of labelling tools are brought to."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fusewise.data._roles import GOLD_NAMES, OPPONENT_NAMES, SYSTEM_NAMES, id_columns, named
from fusewise.files.tables._cells import Table, name_key
from fusewise.files.tables._limits import check_shape
from fusewise.runtime._errors import InputError, quoted

_MOST_CHOICES = 20

Record = dict[str, Any]

# A task's "label" or "target" may be anything, such as a model's output.
_TRUTH = rf"(?!label$|target$)({GOLD_NAMES})"


@dataclass(frozen=True)
class Export:
    """A row for each person's answer to a task, or one for a task that nobody answered.

    `table` holds the tasks' own fields. `truth` is what the tool marks as right. `labels` and
    `scores` have a column for each model that judged, as classes and as numbers where it has both.
    """

    tool: str
    table: Table
    ids: pl.Series
    person: pl.Series
    answer: pl.Series
    truth: pl.Series
    labels: pl.DataFrame
    scores: pl.DataFrame

    def as_votes(self) -> Table:
        """People and models vote, a row each."""
        people = {"id": self.ids, "source": self.person, "label": self.answer, "gold": self.truth}
        parts = [pl.DataFrame(people | {"position": self.table.positions})]
        for model in self.labels:
            votes = parts[0].with_columns(source=pl.lit(model.name), label=model)
            parts.append(votes.unique("id", keep="first", maintain_order=True))
        frame = pl.concat(parts).with_columns(pl.col("gold").drop_nulls().first().over("id"))
        frame = frame.drop_nulls(["source", "label"])
        if frame.is_empty():
            raise InputError(f"{self.table.name} holds no answers yet. Export it once it has some.")
        unused = ["position", "gold"] if frame["gold"].is_null().all() else ["position"]
        return self._with(frame.drop(unused), frame["position"].to_numpy())

    def as_judged(self) -> Table:
        """People give the gold, and models and the tasks' fields are columns beside it."""
        fields = [cells for cells in self.table.frame if not named(_TRUTH, [cells.name])]
        columns = {"id": self.ids} | {cells.name: cells for cells in (*fields, *self.scores)}
        gold = self.truth.fill_null(self.answer)
        return self._with(pl.DataFrame(columns | {"gold": gold}), self.table.positions)

    def _with(self, frame: pl.DataFrame, positions: np.ndarray) -> Table:
        notes = (f"an export of {self.tool}", *self.table.notes)
        return replace(self.table, frame=frame, positions=positions, notes=notes, nested={})


def export_of(
    tool: str,
    fields: Table,
    task: pl.Series,
    person: pl.Series,
    answer: pl.Series,
    truth: pl.Series | None = None,
    models: pl.DataFrame | None = None,
) -> Export:
    """The tasks keep the user's ids, if a field holds one for each, and the user's true labels."""
    if names := id_columns(fields.columns):
        ids = fields.text(names[0])
        n_pairs = pl.DataFrame({"task": task, "id": ids}).n_unique()
        if not ids.has_nulls() and n_pairs == ids.n_unique() == task.n_unique():
            task = ids
    truth = answer.clear(len(answer)) if truth is None else truth
    if names := named(_TRUTH, fields.columns):
        truth = truth.fill_null(fields.text(names[0]))
    models = pl.DataFrame() if models is None else models
    return Export(tool, fields, task, person, answer, truth, models, models)


def chosen_question(name: str, questions: list[str], question: str | None) -> str:
    if question is not None:
        found = [each for each in questions if name_key(each) == name_key(question)]
        if found:
            return found[0]
        raise InputError(f'{name} has no question "{question}". Choose one of {quoted(questions)}.')
    if not questions:
        raise InputError(
            f"{name} has no answers that are choices or ratings. If some are, name them with "
            "question= (--question in the command)."
        )
    if len(questions) > 1:
        raise InputError(
            f"In {name}, each of {quoted(questions)} could be the answer. Choose one with "
            "question= (--question in the command)."
        )
    return questions[0]


def like_labels(columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Those that are mostly filled and repeat their values, as comments, ids and texts do not."""
    alike = {
        name: cells
        for name, cells in columns.items()
        if 2 * cells.null_count() < len(cells)
        and cells.n_unique() <= max(min(_MOST_CHOICES, len(cells) // 2), len(cells) // 20, 2)
        and not named(f"{SYSTEM_NAMES}|{OPPONENT_NAMES}", [name])
    }
    return {name: cells for name, cells in alike.items() if cells.n_unique() > 1} or alike


def object_in(record: Record, key: str) -> Record:
    return value if isinstance(value := record.get(key), dict) else {}


def objects_in(record: Record, key: str) -> list[Record]:
    values = record.get(key)
    return [each for each in values if isinstance(each, dict)] if isinstance(values, list) else []


def text_frame(records: list[Record], keys: tuple[str, ...] = ()) -> pl.DataFrame:
    def text(value: Any) -> str | None:
        if isinstance(value, list | dict):
            return json.dumps(value, ensure_ascii=False)
        return (
            None if value is None else str(value).encode(errors="replace").decode().strip() or None
        )

    names = keys or tuple(dict.fromkeys(key for record in records for key in record))
    check_shape("The export", len(records), len(names))
    cells = {name: [text(record.get(name)) for record in records] for name in names}
    return pl.DataFrame(cells, dict.fromkeys(names, pl.String))


def records_table(name: str, records: list[Record], unit: str) -> Table:
    return Table(name, text_frame(records), np.arange(len(records)) + 1, unit)
