"""Mechanical Turk's batch results, and Toloka's assignments."""

import re
from dataclasses import replace

import polars as pl

from fusewise.files.tables._cells import Table
from fusewise.files.votes._export import Export, chosen_question, export_of, like_labels
from fusewise.runtime._errors import InputError


def mechanical_turk(table: Table, question: str | None) -> Export:
    answers = _with_prefix(table, "Answer.")
    # A group of radio buttons is a column of true and false for each button.
    for stem in {name.rpartition(".")[0] for name in answers} - {""}:
        buttons = {n[len(stem) + 1 :]: answers[n] for n in answers if n.startswith(f"{stem}.")}
        is_on = pl.DataFrame(
            {n: cells.str.to_lowercase() == "true" for n, cells in buttons.items()}
        )
        if len(buttons) > 1 and is_on.sum_horizontal().max() == 1:
            answers = {n: cells for n, cells in answers.items() if not n.startswith(f"{stem}.")}
            chosen = [pl.when(cells).then(pl.lit(cells.name)) for cells in is_on]
            answers[stem] = pl.select(pl.coalesce(chosen)).to_series()
    answers = {name.removesuffix(".label"): cells for name, cells in answers.items()}
    question = question and re.sub(r"(?i)^Answer\.|\.label$", "", question)
    question = chosen_question(
        table.name, list(answers if question else like_labels(answers)), question
    )
    fields = replace(table, frame=pl.DataFrame(_with_prefix(table, "Input.")))
    task, person = (table.filled(table.require(n, "--columns"), n) for n in ("HITId", "WorkerId"))
    return export_of("Mechanical Turk", fields, task, person, answers[question])


def toloka(table: Table, question: str | None) -> Export:
    answers, inputs = _with_prefix(table, "OUTPUT:"), _with_prefix(table, "INPUT:")
    question = question and re.sub(r"(?i)^OUTPUT:", "", question)
    question = chosen_question(
        table.name, list(answers if question else like_labels(answers)), question
    )
    if column := table.find("ASSIGNMENT:task_id"):
        task = table.filled(column, "task")
    elif inputs:
        task = pl.select(pl.concat_str(inputs.values(), separator=" | ", ignore_nulls=True))[:, 0]
    else:
        raise InputError(f"{table.name} names no task. Download it with the INPUT columns.")
    person = table.filled(table.require("ASSIGNMENT:worker_id", "--columns"), "worker")
    fields, truth = replace(table, frame=pl.DataFrame(inputs)), _with_prefix(table, "GOLDEN:")
    return export_of("Toloka", fields, task, person, answers[question], truth.get(question))


def without_rejected(table: Table) -> Table:
    column = table.find("AssignmentStatus") or table.find("ASSIGNMENT:status")
    if column is None:
        return table
    status = table.text(column).str.to_lowercase()
    kept = ~status.is_in(["rejected", "skipped", "expired"]).fill_null(False)
    if not kept.any():
        raise InputError(f"All the work in {table.name} was rejected or not done. Give other work.")
    notes = () if kept.all() else (f"left out {(~kept).sum():,} rejected or undone",)
    return replace(table.filter(kept.to_numpy()), notes=(*table.notes, *notes))


def _with_prefix(table: Table, prefix: str) -> dict[str, pl.Series]:
    found = [name for name in table.columns if name.lower().startswith(prefix.lower())]
    return {name[len(prefix) :]: table.text(name) for name in found}
