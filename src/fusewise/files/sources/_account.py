"""Saying how files were read, so that a wrong reading shows."""

from collections.abc import Sequence

from fusewise.files.sources._folds import FoldFiles
from fusewise.files.sources._grouping import Source
from fusewise.files.sources._join import skipped_rows
from fusewise.files.sources._plan import Plan
from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import INDEX
from fusewise.runtime._errors import quoted
from fusewise.runtime._printable import printable

_SOURCES_LISTED = 30


def account(
    title: str, files: Sequence[File], plan: Plan, n_rows: int | None, stacks: Sequence[FoldFiles]
) -> list[str]:
    """A heading, then a line for each source and for whatever was unusual."""
    count = "" if n_rows is None else f"{n_rows:,} rows, "
    lines = [f"{title}: {count}{_joining(files)}"]
    width = min(24, max(map(len, plan.names)))
    for name, source in list(zip(plan.names, plan.sources, strict=True))[:_SOURCES_LISTED]:
        where = "absent from every row"
        if source:
            where = _source(source, files, plan, any(source.file in own.files for own in stacks))
        lines.append(f"  {name:<{width}}  {where}")
    if len(plan.names) > _SOURCES_LISTED:
        lines.append(f"  and {len(plan.names) - _SOURCES_LISTED:,} more sources")
    if plan.options.has_target:
        lines.append(f"  the task is {plan.options.task}")
    elif plan.positive and not any(source and source.kind == "lone" for source in plan.sources):
        lines.append(f"  the positive class is {quoted([plan.positive])}")
    said = []
    for number, file in enumerate(files):
        used = {c for part in plan.parts if part.file == number for c in part.columns}
        unused = [
            c for c in dict.fromkeys(file.ignored + file.scores) if c not in used and file.scores
        ]
        notes = list(file.table.notes)
        if context := [column for name, column in file.carried.items() if name in plan.context]:
            notes.append(f"context from {quoted(context)}")
        if file.is_sample:
            notes.append("gives the rows and the columns of the results")
        if unused := [column for column in unused if not column.startswith("(column ")]:
            notes.append(f"left out {quoted(unused)}")
        if file.id is None and any(other.id for other in files):
            notes.append("no ids, so joined by position")
        if file.id is None and len(skipped_rows(file)):
            notes.append("skipped empty rows")
        is_later_fold = any(part.file == number for s in plan.sources if s for part in s.folds)
        if notes and not (is_later_fold and notes in said):
            said.append(notes)
            lines.append(f"  {file.name}: {'; '.join(notes)}")
    return [printable(line) for line in lines]


def _joining(files: Sequence[File]) -> str:
    ids = list(dict.fromkeys(file.id for file in files if file.id))
    if not ids:
        return "no ids, so joined by position" if len(files) > 1 else "no ids"
    name = "the unnamed first column" if ids == [INDEX] else quoted(ids)
    return f"joined by {name}" if sum(bool(f.id) for f in files) > 1 else f"ids in {name}"


def _source(source: Source, files: Sequence[File], plan: Plan, stacked: bool) -> str:
    name = files[source.file].name
    if source.folds:
        name += f" and {len(source.folds)} more, {'end to end' if stacked else 'averaged'}"
    scale = "scores, on a scale of their own," if source.scale == "own" else source.scale
    if source.kind == "confidence":
        return f"{name}, columns {quoted(source.columns)}: predicted labels with their confidence"
    if source.kind == "labels":
        return f"{name}, column {quoted(source.columns)}: hard labels"
    if plan.options.has_target:
        what = "probabilities" if len(source.columns) > 1 else "predictions"
        return f"{name}: {what} in {quoted(source.columns, 4)}"
    if source.kind == "lone":
        scored = quoted(source.classes or [plan.positive])
        return f"{name}, column {quoted(source.columns)}: {scale} of class {scored}"
    named = "" if source.columns == source.classes else f" in columns {quoted(source.columns, 4)}"
    return f"{name}: {scale} of classes {quoted(source.classes, 4)}{named}"
