"""Label Studio's exports: JSON, JSON-MIN and CSV."""

import json
from typing import Any

import polars as pl

from fusewise.files.tables._cells import Table, name_key
from fusewise.files.votes._export import (
    Export,
    Record,
    chosen_question,
    export_of,
    like_labels,
    object_in,
    objects_in,
    records_table,
    text_frame,
)
from fusewise.runtime._errors import InputError, quoted

_FIELDS = {"id", "annotation_id", "annotator", "created_at", "updated_at"}
_FIELDS |= {"lead_time", "agreement"}
_KINDS = ("choices", "rating", "number", "taxonomy")


def label_studio(name: str, tasks: list[Record], question: str | None) -> Export:
    questions = {
        result.get("from_name"): None
        for task in tasks
        for each in (*objects_in(task, "annotations"), *objects_in(task, "predictions"))
        for result in objects_in(each, "result")
        if result.get("type") in _KINDS
    }
    question = chosen_question(name, [str(each) for each in questions], question)

    def answer(annotation: Record) -> str | None:
        results = objects_in(annotation, "result")
        values = [each.get("value") for each in results if each.get("from_name") == question]
        return _one_answer(name, values)

    rows, fields, models = [], [], []
    for number, task in enumerate(tasks, 1):
        said = {
            str(each.get("model_version") or "model"): answer(each)
            for each in objects_in(task, "predictions")
        }
        done = [each for each in objects_in(task, "annotations") if not each.get("was_cancelled")]
        for annotation in done or [{}]:
            person = annotation.get("completed_by", "annotator")
            if isinstance(person, dict):
                person = person.get("email") or person.get("id")
            if annotation.get("ground_truth"):
                rows.append({"task": task.get("id", number), "truth": answer(annotation)})
            else:
                row = {"person": person, "answer": answer(annotation)}
                rows.append({"task": task.get("id", number), **row})
            fields.append(object_in(task, "data"))
            models.append(said)
    ids, people, answers, truth = text_frame(rows, ("task", "person", "answer", "truth"))
    table, judged = records_table(name, fields, "annotation"), text_frame(models)
    return export_of("Label Studio", table, ids, people, answers, truth, judged)


def label_studio_table(table: Table, question: str | None) -> Export:
    """The CSV and JSON-MIN exports, in which answers and the task's fields look alike."""
    task = table.text(table.require("id", "--columns"))
    others = {c: table.text(c) for c in table.columns if name_key(c) not in _FIELDS}
    # A task's fields are the same in all its annotations.
    varying = {
        name: cells
        for name, cells in others.items()
        if pl.DataFrame({"task": task, "cell": cells}).n_unique() > task.n_unique()
    }
    answers = others if question else like_labels(varying) or like_labels(others)
    question = chosen_question(table.name, list(answers), question)
    cells = others[question]
    plain = {text: _one_answer(table.name, _parsed(text)) for text in cells.drop_nulls().unique()}
    fields = table.select(set(others) - {question} - set(varying))
    person = table.text(table.require("annotator", "--columns")).fill_null("annotator")
    return export_of("Label Studio", fields, task, person, cells.replace(plain))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith(("[{", '{"')) else text
    except (ValueError, RecursionError):
        return text


def _one_answer(name: str, value: Any) -> str | None:
    """From the lists and objects in which Label Studio wraps it."""
    while isinstance(value, list | dict):
        if isinstance(value, dict):
            value = next((value[kind] for kind in _KINDS if kind in value), None)
        elif len(value) > 1:
            raise InputError(
                f"{name} has several answers in one annotation, such as {quoted(value, 3)}. Votes "
                "are one label an item: ask a question for each label that an item may have."
            )
        else:
            value = value[0] if value else None
    return None if value is None else str(value)
