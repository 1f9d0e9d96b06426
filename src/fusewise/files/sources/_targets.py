"""The truth and the sources in files of amounts, grades or several labels."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from fusewise.files.sources._classes import ClassFinder, class_text, without_score_word
from fusewise.files.sources._grouping import Source, by_content, refuse_counters, sums_to_one
from fusewise.files.sources._join import Join
from fusewise.files.sources._labels import agreed
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._roles import (
    ZEROS_AND_ONES,
    File,
    marked_columns,
    one_hot_matrix,
    predicted_columns,
)
from fusewise.files.tables._cells import Table, name_key
from fusewise.runtime._errors import InputError, quoted
from fusewise.tasks._grades import grades_of, worth_of

_ROWS_TO_TELL = 2_000
_BRACKETS = r"^set\(\)$|^\[(.*)\]$|^\{(.*)\}$|^\((.*)\)$"
LONE = ("rest", "score")  # the columns that hold a lone score while it is read
_TRUTH_WORDS = "(?:y_true|true|truth|target|label|actual|gt|y)"


def read_truth(
    files: Sequence[File], join: Join, options: ReadOptions
) -> tuple[np.ndarray, tuple[str, ...], tuple[str, ...], str]:
    """The truth of each row, the columns of the scores, the grades, and a few words on them."""
    holders = {n: file for n, file in enumerate(files) if file.labels}
    holder = holders[max(holders)]
    if options.task == "multilabel":
        names, marks = _labels(holders, files, join)
        return marks, names, (), f"{len(names):,} labels, {marks.sum() / len(marks):.3g} a row"
    read = _amounts if options.task == "regression" else _grades
    y = agreed("label", {n: read(f.table, f.labels[0]) for n, f in holders.items()}, files, join)
    if options.task == "regression":
        return y.to_numpy(), LONE, (), f"amounts from {y.min():.6g} to {y.max():.6g}"  # type: ignore[str-bytes-safe]
    try:
        grades = tuple(map(str, grades_of(y.unique().sort(), options.grades)))
    except InputError as error:
        raise InputError(f"{holder.name}, column {quoted(holder.labels)}: {error}") from None
    return y.to_numpy().astype(str), LONE, grades, f"grades {quoted(grades, 12)}"


def known_truth(
    files: Sequence[File], join: Join, options: ReadOptions, columns: Sequence[str]
) -> np.ndarray:
    """The truth of new rows, with several labels in the order of the model's `columns`."""
    truth, names = read_truth(files, join, options)[:2]
    if options.task != "multilabel":
        return truth
    finder, marks = ClassFinder(columns), np.zeros((len(truth), len(columns)))
    places = [columns.index(finder.require(name, f"{files[-1].name} holds")) for name in names]
    if marked_columns(files[-1].table, files[-1].labels) and len(names) < len(columns):
        raise InputError(
            f"{files[-1].name} marks only {quoted(names)}. Give it a column for each of the "
            f"labels {quoted(columns)}."
        )
    marks[:, places] = truth
    return marks


def _amounts(table: Table, column: str) -> pl.Series:
    amounts = table.numbers(column)
    if not (is_finite := np.isfinite(amounts)).all():
        row = int(is_finite.argmin())
        raise InputError(
            f"{table.place(row, column)}: the amount is {table.text(column)[row] or 'empty'}, not "
            "a finite number. Correct it, or leave the row out."
        )
    return pl.Series(amounts)


def _grades(table: Table, column: str) -> pl.Series:
    cells = table.filled(column, "grade")
    spellings = cells.unique()
    plain = spellings.str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}")
    return cells.replace_strict(spellings, [class_text(cell) for cell in plain])


def _marks(table: Table, name: str) -> pl.Series:
    cells = table.filled(column := table.require(name, "--labels"), "label").str.to_lowercase()
    if (row := cells.is_in(ZEROS_AND_ONES).index_of(False)) is not None:
        raise InputError(f"{table.place(row, column)}: {quoted([cells[row]])} is neither 0 nor 1.")
    return pl.Series(one_hot_matrix(table, [column])[:, 0])


def _labels(
    holders: dict[int, File], files: Sequence[File], join: Join
) -> tuple[tuple[str, ...], np.ndarray]:
    last = holders[max(holders)]
    marked = marked_columns(last.table, last.labels)
    if len(last.labels) > 1 and marked:
        columns = [
            agreed(
                "label", {n: _marks(file.table, name) for n, file in holders.items()}, files, join
            )
            for name in last.labels
        ]
        return tuple(_label_names(last.labels)), np.column_stack(columns)
    fault = InputError(
        f"{last.name}, column {quoted(last.labels)}, holds no lists of labels. For a column "
        "of 0 and 1 for each label, leave --target out."
    )
    if marked:
        raise fault
    found = {n: _lists(file.table, file.labels) for n, file in holders.items()}
    cells, codes = np.unique(agreed("label", found, files, join).to_numpy(), return_inverse=True)
    # Lists such as ['a b', 'c'], a|b or a;b are parted by their marks, and others by spaces.
    gap = r"[,;|]" if any(re.search(r"[,;|'\"]", cell) for cell in cells) else r"\s"
    gap += r"""|['"]\s+['"]"""
    parted = (re.split(gap, re.sub(_BRACKETS, r"\1\2\3", cell, flags=re.DOTALL)) for cell in cells)
    lists = [[class_text(item) for raw in own if (item := raw.strip(" '\""))] for own in parted]
    names = sorted(set().union(*lists))
    scored = without_score_word(next((file.scores for file in files if file.scores), ()))
    if set(names) == {"0", "1"} and len(widths := set(map(len, lists))) == 1 and widths != {1}:
        marks = np.array(lists) == "1"  # as in [0 0 1]
        names = scored if len(scored) == marks.shape[1] else list(map(str, range(marks.shape[1])))
        return tuple(names), marks[codes]
    is_scored = np.isin(names, scored)
    if is_scored.all():  # the others are labels that no row has
        names = scored
    elif is_scored.mean() >= 0.5:
        stray = names[is_scored.argmin()]
        raise InputError(
            f"{last.name}, column {quoted(last.labels)}, holds the label {quoted([stray])}, but "
            f"the scores are of {quoted(scored, 12)}. Spell each the same way everywhere, and "
            "leave a row without labels empty."
        )
    if len(names) < 2:
        raise fault
    return tuple(names), np.array([[name in own for name in names] for own in lists])[codes]


def _lists(table: Table, columns: Sequence[str]) -> pl.Series:
    """Each row's labels as one text."""
    cells = table.frame[columns[0]]
    if len(columns) > 1:
        cells = pl.select(pl.concat_list([table.text(column) for column in columns])).to_series()
    if isinstance(cells.dtype, pl.List | pl.Array):
        return (cells.cast(pl.List(pl.String)).list.join("|") + "|").fill_null("")
    return table.text(columns[0]).fill_null("")


def _label_names(columns: Sequence[str]) -> list[str]:
    """The labels that columns such as true_cat and true_dog mark."""
    for pattern in (rf"{_TRUTH_WORDS}[\s_.](.+)", rf"(.+)[\s_.]{_TRUTH_WORDS}"):
        matches = [re.fullmatch(pattern, column, re.IGNORECASE) for column in columns]
        if len({match[1] for match in matches if match}) == len(columns):
            return [class_text(match[1]) for match in matches if match]
    return without_score_word(columns)


def target_sources(
    number: int, file: File, columns: Sequence[str], options: ReadOptions
) -> list[Source]:
    """The sources in a file. `columns` name the labels, the grades if all score each, or `LONE`."""
    table = file.table.slice(0, _ROWS_TO_TELL)
    numeric = by_content(file, table, ClassFinder(options.grades or columns))[0]
    if not numeric:
        raise InputError(f"{file.name} has no column of numbers. Give scores or probabilities.")
    values = {column: table.numbers(column) for column in numeric}
    refuse_counters(file, numeric, np.column_stack(list(values.values())), True)
    if options.task == "multilabel":
        groups = _groups(table, numeric, columns)
        if sum(map(len, groups.values())) < len(numeric):
            raise InputError(
                f"{file.name} has the columns {quoted(numeric, 12)}, but the labels are "
                f"{quoted(columns, 12)}. Give each source a column for each label, and leave "
                "other columns out with --ignore."
            )
        for name, own in list(groups.items()):
            is_truth = re.fullmatch(f"{_TRUTH_WORDS}?", name, re.IGNORECASE)
            if len(groups) > 1 and is_truth and marked_columns(table, own) == list(own):
                del groups[name]  # the truth, beside the scores
        return [Source(number, "classes", own, tuple(columns), k) for k, own in groups.items()]

    def are_shares(own: Sequence[str]) -> bool:
        shares = np.column_stack([values[column] for column in own])
        return len(own) > 2 and not (shares < 0).any() and sums_to_one(shares)

    groups = _groups(table, numeric, options.grades) if options.grades else {}
    worth = tuple(worth_of(grades_of((), options.grades))) if groups else ()
    found = [
        Source(number, "lone", own, name=name, scale="own", worth=worth)
        for name, own in groups.items()
        if are_shares(own)
    ]
    rest = [column for column in numeric if not any(column in own.columns for own in found)]
    rest = [column for column in rest if not (found and predicted_columns(table, [column]))]
    if options.grades and rest and (are_shares(rest) or are_shares(numeric)):
        raise InputError(
            f"{file.name} has probabilities in {quoted(numeric, 12)}, but the grades are "
            f"{quoted(options.grades)}. Name a column after each, and give them all to --grades."
        )
    if tuple(columns) != LONE:
        if not found:
            raise InputError(
                f"{file.name} has the columns {quoted(numeric, 12)}. Give a probability for each "
                f"of the grades {quoted(columns, 12)}, as in training."
            )
        return [Source(number, "classes", own.columns, tuple(columns), own.name) for own in found]
    return found + [Source(number, "lone", (own,), name=own, scale="own") for own in rest]


def _groups(table: Table, columns: list[str], names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """By source, its columns in the order of `names`, if it has one for each."""
    if not table.has_header:
        return {"": tuple(columns)} if len(columns) == len(names) else {}
    finder, groups = ClassFinder(names), defaultdict[str, dict[str, str]](dict)
    for column in columns:
        if found := finder.split(column):
            groups[found[0]].setdefault(found[1], column)
    return {k: tuple(own[n] for n in names) for k, own in groups.items() if len(own) == len(names)}


def refuse_several_labels(files: Sequence[File], holder: File) -> None:
    """Scores of other labels must not pass for sources of the one that was named."""
    if len(holder.labels) != 1:
        return
    target, head = holder.labels[0], holder.table.slice(0, 1000)
    scored = [(*f.scores, *f.labels) if f is not holder else f.scores for f in files]
    bare = name_key(_label_names([target])[0])
    if not any(bare in name_key(column) for own in scored for column in own):
        return
    marked = marked_columns(head, [target, *holder.scores, *holder.ignored])
    names = dict(zip(marked, _label_names(marked), strict=True))
    target = names.get(target, target)
    finder, groups = ClassFinder(list(names.values())), defaultdict[tuple[int, str], set[str]](set)
    for number, own in enumerate(scored):
        for column in own:
            is_truth = column in marked and marked_columns(
                files[number].table.slice(0, 1000), [column]
            )
            if not is_truth and (found := finder.split(column)):
                groups[number, found[0]].add(found[1])
    if sum(target in own and len(own) > 1 for own in groups.values()) > bool(holder.scores):
        raise InputError(
            f"{holder.name} marks the labels {quoted(marked)}, and the predictions score each. To "
            "fuse them all, pass --task multilabel in place of --target; for one alone, leave "
            "the others' scores out with --ignore."
        )
