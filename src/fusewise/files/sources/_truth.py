"""The truth of every kind: classes, several labels, grades and amounts."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from fusewise.data._keys import label_text, usual_spellings
from fusewise.files.sources._carried import agreed
from fusewise.files.sources._classes import (
    ClassFinder,
    in_order,
    without_score_word,
    without_shared_start,
)
from fusewise.files.sources._columns import ONES, ZEROS, File, ones_in
from fusewise.files.sources._grouping import TRUTH_WORDS
from fusewise.files.sources._join import Join
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._cells import Table, is_printed_array
from fusewise.files.tables._limits import check_class_count
from fusewise.files.tables._numbers import NO_NUMBER
from fusewise.files.tables._totals import refuse_total
from fusewise.runtime._errors import InputError, quoted
from fusewise.tasks._grades import MOST_GRADES

_BRACKETS = r"^set\(\)$|^\[(.*)\]$|^\{(.*)\}$|^\((.*)\)$"
_AND = " | "  # between a row's labels


def holds_amounts(file: File) -> bool:
    """Fractions within [0, 1] may be scores that were named as the labels by mistake."""
    column = file.facts[file.labels[0]]
    if len(file.labels) > 1 or not column.fraction_share:
        return False
    values = np.unique(file.table.numbers(column.name, strict=False))
    is_beyond = ((values < 0) | (values > 1)).any()
    return bool(is_beyond and np.count_nonzero(np.floor(values) < values) > MOST_GRADES)


def _holders(files: Sequence[File]) -> list[File]:
    """The files with labels, but for those that only repeat the first one's, id for id."""
    first, *others = (file for file in files if file.labels)

    def is_repeat(file: File) -> bool:
        has_same_roles = (file.id, file.labels) == (first.id, first.labels)
        return has_same_roles and file.table.repeats(first.table, [file.id or "", *file.labels])

    return [first, *(file for file in others if not is_repeat(file))]


def find_classes(files: Sequence[File], coarse: Sequence[str]) -> tuple[ClassFinder, list[str]]:
    """The classes that the labels show, and a line for those that are spelled in several ways."""
    holders, counts = _holders(files), Counter[str]()
    for file in holders:
        cells = class_cells(file)
        if len(file.labels) == 1:
            _check_class_labels(file, cells)
        for cell, count in cells.rename("cell").value_counts().iter_rows():
            counts[label_text(cell)] += count
    columns = {name for file in files for name in (*file.scores, *without_score_word(file.scores))}
    usual = usual_spellings(counts, apart=columns)
    classes, where = in_order(set(usual.values())), f"The labels in {holders[-1].name}"
    if len(classes) < 2:
        raise InputError(
            f"{where}, column {quoted(holders[-1].labels)}, have one class only, "
            f"{quoted(classes)}. Give rows of at least two classes."
        )
    if wrong := [name for name in classes if name in coarse]:
        raise InputError(
            f"{where} hold the coarse class {quoted(wrong)}. "
            "Give each row one of its classes, or leave those rows out."
        )
    note = respellings(usual)
    lines = [f"among the labels, {note}"] if note else []
    return ClassFinder(classes, _aliases(holders[-1])), lines


def respellings(usual: dict[str, str]) -> str:
    changed = [label for label in usual if usual[label] != label]
    return ", ".join(f"{quoted([old])} is read as {quoted([usual[old]])}" for old in changed[:3])


def _check_class_labels(file: File, cells: pl.Series) -> None:
    table, column, spellings = file.table, file.labels[0], cells.unique(maintain_order=True)
    if all(map(is_printed_array, spellings[:20])):
        if "..." in cells[0]:
            table.numbers(column)  # says that the array was cut short
        raise InputError(
            f"{table.place(0, column)}: {quoted(cells[:1])} is a printed array or a list. Give "
            "one label a row, or pass --task multilabel for lists of labels."
        )
    numbers = spellings.str.replace(",", ".").cast(pl.Float64, strict=False)
    is_wrong = numbers.is_finite() & (numbers != numbers.floor())
    wrong = spellings.filter(is_wrong | spellings.str.to_lowercase().is_in(NO_NUMBER))
    if len(wrong) and numbers.is_finite().any():  # among words, "None" may well be a class
        raise InputError(
            f"{table.place(cells.index_of(wrong[0]) or 0, column)}: {quoted(wrong[:1])} is not a "
            "class label. Correct it, or name the column of true labels with --target. For "
            "amounts pass --task regression, and for grades --task ordinal."
        )
    check_class_count(f"{table.name}, column {quoted([column])},", len(spellings))


def _aliases(file: File) -> dict[str, str]:
    """Where labels are given both as numbers and one-hot, the class that each column names."""
    columns = file.one_hot(file.ignored) if len(file.labels) == 1 else []
    if not columns:
        return {}
    names = pl.Series(without_shared_start(columns)).gather(ones_in(file.table, columns).argmax(1))
    pairs = pl.DataFrame({"name": names, "label": class_cells(file)}).unique()
    is_one_each = all(cells.is_unique().all() for cells in pairs)
    return {name: label_text(label) for name, label in sorted(pairs.rows())} if is_one_each else {}


def class_cells(file: File) -> pl.Series:
    """Each row's class or grade, as the file spells it."""
    if len(file.labels) == 1:
        return file.table.filled(file.labels[0], "label")
    ones = ones_in(file.table, file.labels)
    if (wrong := ones.sum(axis=1) != 1).any():
        raise InputError(
            f"{file.table.place(int(wrong.argmax()))}: the one-hot labels {quoted(file.labels)} "
            f"mark {ones[wrong.argmax()].sum()} classes. Mark exactly one in each row, or "
            "pass --task multilabel."
        )
    return pl.Series(without_shared_start(file.labels)).gather(ones.argmax(axis=1))


def grade_text(cell: str) -> str:
    return label_text(re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell))


def find_labels(files: Sequence[File], last: File | None) -> Sequence[str]:
    """The labels of which a row may have several. `last` is the last file that has the truth."""
    first = next(file for file in files if file.scores)
    scored = without_score_word([c for c in first.scores if first.facts[c].numeric_share])
    if last is None:
        return scored
    if last.marked(last.labels):
        names = label_names(last.labels)
    else:
        held = (names for file in files if file.labels for names in _lists(file, scored)[1])
        counts = Counter(name for names in held for name in names)
        check_class_count(f"{last.name}, column {quoted(last.labels)},", len(counts), "labels")
        names, finder = sorted(set(usual_spellings(counts, scored).values())), ClassFinder(scored)
        strays = [name for name in names if not finder.find(name)]
        if strays and 2 * len(strays) <= len(names):
            raise InputError(
                f"{last.name}, column {quoted(last.labels)}, holds the label {quoted(strays[:1])}, "
                f"but the scores are of {quoted(scored, 12)}. Spell each the same way everywhere, "
                "and leave a row without labels empty."
            )
        names = names if strays else scored  # the others are labels that no row has
    if len(names) < 2:
        raise InputError(
            f"{last.name}, column {quoted(last.labels)}, holds no lists of labels. For a column "
            "of 0 and 1 for each label, leave --target out."
        )
    return names


def label_names(columns: Sequence[str]) -> list[str]:
    """The labels that columns such as true_cat and true_dog mark."""
    for pattern in (rf"{TRUTH_WORDS}[\s_.](.+)", rf"(.+)[\s_.]{TRUTH_WORDS}"):
        matches = [re.fullmatch(pattern, column, re.IGNORECASE) for column in columns]
        if len({match[1] for match in matches if match}) == len(columns):
            return [label_text(match[1]) for match in matches if match]
    return without_score_word(columns)


def _lists(file: File, scored: Sequence[str]) -> tuple[np.ndarray, list[list[str]]]:
    """The distinct lists of labels in a file, and which of them each row has."""
    if file.marked(file.labels):
        kinds, codes = np.unique(marks_in(file.table, file.labels), axis=0, return_inverse=True)
        names = np.array(label_names(file.labels))
        return codes.ravel(), [names[kind].tolist() for kind in kinds]
    codes, lists = parted_lists(file.table, file.labels)
    width = len(lists[0])
    if set().union(*lists) == {"0", "1"} and width > 1 and {*map(len, lists)} == {width}:
        names = np.array(scored if len(scored) == width else list(map(str, range(width))))
        lists = [names[np.array(row) == "1"].tolist() for row in lists]  # as in [0 0 1]
    return codes, lists


def marks_in(table: Table, columns: Sequence[str]) -> np.ndarray:
    """Rows × columns, each of which must hold 0 and 1."""
    for column in columns:
        marks = table.filled(column, "label").str.to_lowercase()
        if (row := marks.is_in(ONES + ZEROS).index_of(False)) is not None:
            place = table.place(row, column)
            raise InputError(f"{place}: {quoted([marks[row]])} is neither 0 nor 1.")
    return ones_in(table, columns)


def parted_lists(table: Table, columns: Sequence[str]) -> tuple[np.ndarray, list[list[str]]]:
    """Lists such as ['a b', 'c'], a|b or a;b are parted by their marks, and others by spaces."""
    cells = table.cells(columns[0])
    if len(columns) > 1:  # JSON Lines gives each place in a list a column
        cells = pl.select(pl.concat_list(list(map(table.text, columns)))).to_series()
    if isinstance(cells.dtype, pl.List | pl.Array):
        cells = cells.cast(pl.List(pl.String)).list.join("|") + "|"
    else:
        cells = table.text(columns[0])
    texts, codes = np.unique(cells.fill_null("").to_numpy(), return_inverse=True)
    gap = r"[,;|]" if any(re.search(r"[,;|'\"]", text) for text in texts) else r"\s"
    gap += r"""|['"]\s+['"]"""
    parted = (re.split(gap, re.sub(_BRACKETS, r"\1\2\3", text, flags=re.DOTALL)) for text in texts)
    lists = [[label_text(item) for raw in row if (item := raw.strip(" '\""))] for row in parted]
    return codes, lists


def read_truth(schema: Schema, files: Sequence[File], join: Join) -> tuple[np.ndarray, str]:
    """The truth of each joined row, which all files must agree on, and a few words on it."""
    task, holders = schema.options.kind, _holders(files)
    if schema.options.has_several_labels:
        marks = _read_marks(schema.finder, holders, join)
        return marks, f"{marks.shape[1]:,} labels, {marks.sum() / len(marks):.3g} a row"
    if not task.has_rivals and not schema.options.grades:
        amounts = agreed(
            "label", holders, lambda f: amounts_in(f.table, f.labels[0]), join, may_round=True
        )
        y = amounts.to_numpy()
        return y, f"amounts from {y.min():.6g} to {y.max():.6g}"
    finder = schema.finder if task.has_rivals else ClassFinder(schema.options.grades)

    def classes_in(file: File) -> pl.Series:
        cells = class_cells(file)
        spellings = cells.unique(maintain_order=True)
        names = [finder.require(cell, f"{file.name} holds") for cell in spellings]
        return cells.replace_strict(spellings, names)

    labels = agreed("label", holders, classes_in, join)
    counts = dict(labels.rename("label").value_counts().rows())
    told = [f"{counts[name]:,} of {quoted([name])}" for name in finder.classes if name in counts]
    more = f" and {len(told) - 6:,} more" if len(told) > 6 else ""
    y = labels.to_numpy().astype(str)
    if task.has_rivals and schema.labels is not None:
        places = {label_text(label): place for place, label in enumerate(schema.labels)}
        y = schema.labels[labels.replace_strict(places).to_numpy()]
    return y, ", ".join(told[:6]) + more


def _read_marks(finder: ClassFinder, holders: Sequence[File], join: Join) -> np.ndarray:
    def lists_in(file: File) -> pl.Series:
        if file.marked(file.labels) and len(file.labels) < len(finder.classes):
            raise InputError(
                f"{file.name} marks only {quoted(label_names(file.labels))}. Give it a column for "
                f"each of the labels {quoted(finder.classes)}."
            )
        codes, lists = _lists(file, finder.classes)
        names = {name: finder.require(name, f"{file.name} holds") for name in set().union(*lists)}
        texts = [_AND.join(sorted({names[name] for name in row})) for row in lists]
        return pl.Series(texts).gather(codes)

    held = agreed("label", holders, lists_in, join).str.split(_AND)
    names, rows = held.explode(), np.repeat(np.arange(len(held)), held.list.len())
    places = names.replace_strict(finder.classes, range(len(finder.classes)), default=-1).to_numpy()
    marks = np.zeros((len(held), len(finder.classes)), bool)
    marks[rows[places >= 0], places[places >= 0]] = True
    return marks


def amounts_in(table: Table, column: str) -> pl.Series:
    amounts = table.numbers(column)
    if not (is_finite := np.isfinite(amounts)).all():
        row = int(is_finite.argmin())
        raise InputError(
            f"{table.place(row, column)}: the amount is {table.text(column)[row] or 'empty'}, not "
            "a finite number. Correct it, or leave the row out."
        )
    refuse_total(table, column)
    return pl.Series(amounts)
