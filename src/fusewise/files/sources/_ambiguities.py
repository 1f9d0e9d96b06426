"""Files that would read without a fault, but may well mean something else. Each is refused."""

import shlex
from collections.abc import Collection, Sequence

import numpy as np

from fusewise.data._roles import SOURCE_NAMES, STRAY_NAMES, VOTE_NAMES, id_columns, is_named, named
from fusewise.data._scales import outside
from fusewise.files.sources._classes import ClassFinder, in_order
from fusewise.files.sources._columns import ROWS_TO_TELL, File
from fusewise.files.sources._grouping import by_stem
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._truth import class_cells, label_names
from fusewise.files.tables._cells import Table, name_key
from fusewise.runtime._errors import InputError, quoted


def refuse_long_votes(table: Table, options: ReadOptions) -> None:
    taken = {table.find(name) for name in (options.id, *options.ignore, *options.carried) if name}
    columns = table.columns
    roles = [id_columns(columns), named(SOURCE_NAMES, columns), named(VOTE_NAMES, columns)]
    if not all(roles):
        return
    item, source, vote = (found[0] for found in roles)
    if not taken & {item, source} and table.text(item).is_duplicated().any():
        raise InputError(
            f"{table.name} repeats its ids, with one vote a row in {quoted([item, source, vote])}. "
            f"Fuse such votes with `fusewise consensus {shlex.quote(table.name)}`; scores need one "
            "row an id and a column a source."
        )


def refuse_abstentions(file: File, finder: ClassFinder | None, options: ReadOptions) -> None:
    """Class numbers with -1 among them are Snorkel's votes, unless -1 is a class."""
    numeric = [column for column in file.scores if file.facts[column].numeric_share == 1]
    if options.scale or options.columns or len(numeric) < 2 or (finder and finder.find("-1")):
        return
    values = file.values(numeric)[:1000]
    values = np.unique(values[np.isfinite(values)])
    are_classes = not finder or all(finder.find(str(value)) for value in values[1:])
    if len(values) > 2 and np.array_equal(values, np.arange(len(values)) - 1) and are_classes:
        raise InputError(
            f"{file.name} holds class numbers and -1, which Snorkel writes for no vote. Fuse such "
            f"votes with `fusewise consensus {shlex.quote(file.name)} --abstain=-1`. If -1 is a "
            "class or a score, pass --columns sources."
        )


def refuse_several_labels(files: Sequence[File], holder: File) -> None:
    """Scores of other labels must not pass for sources of the one that was named."""
    if len(holder.labels) != 1 or not holder.marked(holder.labels):
        return
    marked = holder.marked([*holder.labels, *holder.scores, *holder.ignored])
    if len(marked) < 2:
        return
    finder, count = ClassFinder(label_names(marked)), 0
    for file in files:
        columns = file.scores if file is holder else (*file.scores, *file.labels)
        scores = [c for c in columns if not (c in marked and file.facts[c].is_marks)]
        groups = [source.classes for source in by_stem(file, scores, finder)]
        count += sum(finder.classes[0] in group and len(group) > 1 for group in groups)
    if count > (1 if holder.scores else 0):
        raise InputError(
            f"{holder.name} marks the labels {quoted(marked)}, and the predictions score each. To "
            "fuse them all, pass --task multilabel in place of --target; for one alone, leave "
            "the others' scores out with --ignore."
        )


def refuse_unscored_labels(schema: Schema) -> None:
    """A label that no source has a column for is most often misspelled."""
    finder, scored = schema.finder, {name for part in schema.parts for name in part.classes}
    scored |= {member for name in scored for member in finder.coarse.get(name, ())}
    if any(part.kind != "classes" for part in schema.parts) or scored >= set(finder.classes):
        return
    for file in (file for file in schema.files if file.labels):
        cells = class_cells(file)
        if wrong := [c for c in cells.unique(maintain_order=True) if finder.find(c) not in scored]:
            raise InputError(
                f"{file.table.place(cells.index_of(wrong[0]) or 0)}: the label is "
                f"{quoted(wrong[:1])}, but the sources score only {quoted(in_order(scored))}. "
                "Correct it, or add a column for it."
            )


def refuse_confidences(schema: Schema, has_truth: bool) -> None:
    """A score that never falls below a half, beside a label, may be the confidence in that."""
    for source in schema.parts:
        file, column = schema.files[source.file], source.columns[0]
        if source.kind != "lone" or source.classes or source.scale in ("logits", "ranks"):
            continue
        values = file.values([column])
        if not file.facts[column].fraction_share or (values > 100).any():
            continue
        is_sure = not (values < (50 if (values > 1).any() else 0.5)).any()
        for label in _labels_beside(file, column, has_truth):
            names = file.facts[label].text.unique().head(3)
            is_positive = all(schema.finder.find(name) == schema.positive for name in names)
            has_more = len(names) > 2 and len(file.scores) < 3
            if (is_sure and not is_positive) or has_more:
                raise InputError(
                    f"{file.name}, column {quoted([column])}, looks like the confidence in the "
                    f"predicted label, {quoted([label])}. If it is, pass --confidence "
                    f"{shlex.quote(column)}; if it is the probability of class "
                    f"{quoted([schema.positive])}, pass --columns sources."
                )


def _labels_beside(file: File, score: str, has_truth: bool) -> list[str]:
    """The columns that may hold the label that was predicted with this score."""
    is_long = len(file.table) >= ROWS_TO_TELL
    others = [*file.scores, *(file.labels if is_long or not has_truth else ())]
    found = [column for column in others if file.facts[column].is_predicted_label]
    if is_long and not found:
        stem = name_key(score).rpartition("_")[0]
        alike = [column for column in file.scores if stem and name_key(column).startswith(stem)]
        near = file.scores if len(file.scores) == 2 else alike
        found = [column for column in near if file.facts[column].n_distinct == 2]
    return [column for column in found if column != score]


def refuse_strays(schema: Schema, declared: Collection[str]) -> None:
    """A column such as age or batch is no source, though it may well be learned from as one."""
    for file in schema.files:
        beside = [s for s in schema.sources if s.file == file.number]
        has_chances = any(source.scale == "probabilities" for source in beside)
        for source in beside:
            if len(beside) == 1 or len(source.columns) > 1 or source.name in declared:
                continue
            if source.scale == "own" and has_chances:
                values = file.table.numbers(source.columns[0])
                if np.isinf(values).any():
                    continue  # reading names that cell
                row = int(outside(values).argmax())
                doubt = (
                    f"lies outside [0, 1] on {file.table.unit} {file.table.positions[row]}, unlike "
                    "the probabilities beside it"
                )
            elif is_named(STRAY_NAMES, source.columns[0]):
                doubt = "is not named as a prediction is"
            else:
                continue
            raise InputError(
                f"{file.name}, column {quoted(source.columns)}, {doubt}. Leave it out with "
                f"--ignore {shlex.quote(source.columns[0])}; if it is a score on a scale of its "
                "own, pass --columns sources, or for logits --scale logits."
            )
