"""Whether a file's columns are the classes of one source, or sources of their own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusewise.files.sources._classes import ClassFinder, by_number, without_score_word
from fusewise.files.sources._columns import ROWS_TO_TELL, File, describe
from fusewise.files.sources._options import Columns, ReadOptions
from fusewise.files.sources._schema import Source
from fusewise.files.tables._cells import inner_column, is_printed_array, name_key
from fusewise.files.tables._limits import check_class_count
from fusewise.files.tables._numbers import NO_NUMBER
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, quoted
from fusewise.tasks._grades import grades_of, worth_of

TRUTH_WORDS = "(?:y_true|true|truth|target|label|actual|gt|y)"

_ROWS_TO_REPEAT = 200  # among which a score in whole points has some value twice
# Such as kr 401, $1.2k or 3.5 tonnes; not a date or 12.jpg.
_WITH_UNIT = r"^(\D{0,4}(\d[\d,]*\.\d+|\d[\d.]*,\d+)[^\d.]*|\d+ ?[^\d.,]{1,4}|\D{1,4} \d+)$"


@dataclass(frozen=True)
class Grouper:
    """Finds the sources in a file. `finder` is None where nothing has shown the classes yet."""

    finder: ClassFinder | None
    options: ReadOptions
    any_scale: bool  # whether scores that are all whole numbers are to be expected
    any_whole: bool = False  # whether even those that count the rows are

    def sources(self, file: File, hint: Columns | None) -> list[Source]:
        """`hint` is what other files show its columns to be."""
        if not self.options.kind.has_rivals:
            return self._of_numbers(file)
        found = self._nested(file, hint)
        if file.confident:
            found.append(Source(file.number, "confidence", file.confident, (), file.confident[1]))
        taken = {column for source in found for column in source.columns}
        file = replace(file, scores=tuple(column for column in file.scores if column not in taken))
        if found and not any(file.facts[column].numeric_share for column in file.scores):
            return found
        return found + self._plain(file, None if found else hint)

    def _nested(self, file: File, hint: Columns | None) -> list[Source]:
        """Each nested array of numbers is read like a file of its own."""
        free, found = set(file.scores), []
        arrays = [
            outer
            for outer, keys in file.table.nested.items()
            if all(inner_column(outer, key) in free for key in keys)
            and file.facts[inner_column(outer, keys[0])].numeric_share
        ]
        for outer in arrays:
            table = file.table.inner(outer)
            inner = replace(file, table=table, facts=describe(table), scores=tuple(table.columns))
            sources = self._plain(inner, "classes" if len(arrays) > 1 else hint)
            for source in sources:
                columns = tuple(inner_column(outer, key) for key in source.columns)
                name = source.name if table.has_header else columns[0]
                found.append(replace(source, columns=columns, name=name if sources[1:] else outer))
        return found

    def _plain(self, file: File, hint: Columns | None) -> list[Source]:
        finder, said = self.finder, self.options.columns or hint
        numeric, worded = _by_content(file, finder)
        if numeric and not (finder and _are_labels(file.values(numeric), finder)):
            self._refuse_counters(file, numeric)
        if len(numeric) > 1 and said != "sources":
            if finder and (found := _named_classes(file, numeric, finder, said)):
                return found
            if not finder and (said or _are_one_model(file, numeric)):
                check_class_count(file.name, len(numeric))
                classes = tuple(without_score_word(numeric))
                return [Source(file.number, "classes", tuple(numeric), classes)]
        # Without classes, nothing says that words beside numbers are predictions.
        words = set(worded if finder or not numeric else ())
        columns = words.union(numeric)
        return [self._single(file, c, c in words) for c in file.scores if c in columns]

    def _single(self, file: File, column: str, is_worded: bool) -> Source:
        finder, scale = self.finder, self.options.scale
        is_scaled = scale == "ranks" or (scale is not None and finder is None)
        if is_worded or (not is_scaled and _holds_codes(file.values([column]), finder)):
            return Source(file.number, "labels", (column,), name=column)
        if finder and len(finder.classes) > 2:
            raise InputError(
                f"{file.name}, column {quoted([column])}: one score a row serves two classes, but "
                f"there are {len(finder.classes)}: {quoted(finder.classes)}. Give a column for "
                "each class, or correct the labels. If it is the confidence in a predicted label, "
                "say so with --confidence. For grades pass --task ordinal, and for amounts --task "
                "regression."
            )
        named = finder.named_in(column) if finder else ()
        return Source(file.number, "lone", (column,), named, column)

    def _refuse_counters(self, file: File, columns: list[str]) -> None:
        """Whole numbers that count the rows, or never repeat in many, are ids by another name."""
        if self.any_whole or self.options.scale == "ranks" or self.options.columns == "sources":
            return
        values = file.values(columns)
        is_whole = (np.isfinite(values) & (values == np.floor(values))).all(axis=0)
        is_bare = len(columns) == 1 and self.finder is None
        if len(values) < 5 or is_bare or (self.any_scale and is_whole.all()):
            return
        # Large amounts need never repeat.
        must_repeat = len(values) >= _ROWS_TO_REPEAT and self.options.kind.has_chances
        for place in np.flatnonzero(is_whole):
            cells = values[:, place]
            counts = np.ptp(cells) < 2 * len(cells) or (not file.id and (np.diff(cells) > 0).all())
            if (counts or must_repeat) and len(np.unique(cells)) == len(cells):
                raise InputError(
                    f"{file.name}, column {quoted([columns[place]])}, holds a different whole "
                    "number in each row. Pass --id if these are the ids, --scale ranks if they "
                    "are ranks, --columns sources if they are scores, or leave them out with "
                    "--ignore."
                )

    def _of_numbers(self, file: File) -> list[Source]:
        """Where the truth is numbers: marks of labels, grades or amounts."""
        assert self.finder is not None
        grades, outputs = self.options.grades, self.finder.classes
        numeric = _by_content(file, ClassFinder(grades or outputs))[0]
        if not numeric:
            raise InputError(f"{file.name} has no column of numbers. Give scores or probabilities.")
        replace(self, any_scale=True)._refuse_counters(file, numeric)
        if self.options.kind.has_chances:
            return _of_several_labels(file, numeric, self.finder)
        _refuse_units(file, [column for column in file.scores if column not in numeric])
        found = _complete(file, numeric, ClassFinder(grades)) if grades else []
        found = [source for source in found if _are_shares(file.values(source.columns))]
        rest = _others(numeric, found)
        rest = [column for column in rest if not (found and file.facts[column].is_predicted_label)]
        if grades and rest and any(_are_shares(file.values(each)) for each in (rest, numeric)):
            raise InputError(
                f"{file.name} has probabilities in {quoted(numeric, 12)}, but the grades are "
                f"{quoted(grades)}. Name a column after each, and give them all to --grades."
            )
        if outputs and not found:
            raise InputError(
                f"{file.name} has the columns {quoted(numeric, 12)}. Give a probability for each "
                f"of the grades {quoted(outputs, 12)}, as in training."
            )
        if outputs:
            return [replace(source, classes=outputs) for source in found]
        worth = tuple(worth_of(grades_of((), grades))) if found else ()
        found = [replace(s, kind="lone", classes=(), scale="own", worth=worth) for s in found]
        return found + [Source(file.number, "lone", (c,), (), c, "own") for c in rest]


def _by_content(file: File, finder: ClassFinder | None) -> tuple[list[str], list[str]]:
    """The columns of numbers and those of class names. Other text is left out."""
    numeric, worded = [], []
    for name in file.scores:
        column = file.facts[name]
        if column.numeric_share == 1:
            numeric.append(name)
            continue
        cells = column.text.head(200)
        is_distinct = column.n_distinct == len(column.text) > 2
        named = sum(bool(finder and finder.find(cell)) for cell in cells)
        if len(cells) and not named and all(map(is_printed_array, cells[:20])):
            file.table.numbers(name)  # names the cause
        if named > (len(cells) / 2 if column.numeric_share else 0):
            worded.append(name)
        elif column.numeric_share or column.text.str.to_lowercase().is_in(NO_NUMBER).all():
            numeric.append(name)
        elif is_distinct and file.id is None:
            raise InputError(
                f"{file.name}, column {quoted([name])}, holds text such as {quoted(cells[:1])}. "
                "If these are the ids, say so with --id; if not, leave them out with --ignore."
            )
        elif finder is None and not (is_distinct and len(cells) >= ROWS_TO_TELL):
            worded.append(name)
    if not numeric and not worded:
        last = file.facts[file.scores[-1]]
        if finder and last.n_distinct <= len(finder.classes):
            finder.require(last.text[0], f"{file.table.place(0, last.name)} holds")
        file.table.numbers(last.name)
    return numeric, worded


def _refuse_units(file: File, texts: Sequence[str]) -> None:
    """Amounts that are written with a unit must not be left out as text."""
    for column in texts:
        cells = file.facts[column].text.head(200)
        is_varied = 2 * cells.n_unique() > max(len(cells), ROWS_TO_TELL)
        if is_varied and cells.str.contains(_WITH_UNIT).all():
            raise InputError(
                f"{file.name}, column {quoted([column])}: {quoted(cells[:1])} is not a number. "
                "Save the amounts without their unit, or leave the column out with --ignore."
            )


def by_stem(file: File, columns: Sequence[str], finder: ClassFinder) -> list[Source]:
    """The columns that name classes, by the rest of their names: svm in svm_cat and svm_dog."""
    groups: dict[str, tuple[str, dict[str, str]]] = {}
    for column in columns:
        stem, name = finder.split(column)
        if name:
            groups.setdefault(name_key(stem), (stem, {}))[1].setdefault(name, column)
    return [
        Source(file.number, "classes", tuple(group.values()), tuple(group), stem)
        for stem, group in groups.values()
    ]


def _complete(file: File, columns: list[str], finder: ClassFinder) -> list[Source]:
    """The sources with a column for each of the finder's classes, in their order."""
    names, found = finder.classes, []
    if not file.table.has_header:
        is_one_each = len(columns) == len(names)
        return [Source(file.number, "classes", tuple(columns), names)] if is_one_each else []
    for source in by_stem(file, columns, finder):
        if len(source.classes) == len(names):
            column_of = dict(zip(source.classes, source.columns, strict=True))
            ordered = tuple(column_of[name] for name in names)
            found.append(replace(source, columns=ordered, classes=names))
    return found


def _others(columns: Sequence[str], sources: Sequence[Source]) -> list[str]:
    taken = {column for source in sources for column in source.columns}
    return [column for column in columns if column not in taken]


def _of_several_labels(file: File, columns: list[str], finder: ClassFinder) -> list[Source]:
    found = _complete(file, columns, finder)
    if _others(columns, found):
        raise InputError(
            f"{file.name} has the columns {quoted(columns, 12)}, but the labels are "
            f"{quoted(finder.classes, 12)}. Give each source a column for each label, and leave "
            "other columns out with --ignore."
        )

    def is_truth(source: Source) -> bool:
        is_named = re.fullmatch(f"{TRUTH_WORDS}?", source.name, re.IGNORECASE)
        return bool(is_named) and len(file.marked(source.columns)) == len(source.columns)

    return [source for source in found if not is_truth(source)] or found[:1]


def _named_classes(
    file: File, columns: list[str], finder: ClassFinder, said: Columns | None
) -> list[Source]:
    """The sources if some have a column for each class, and else none."""
    values, is_binary = file.values(columns), len(finder.classes) == 2
    if not is_binary and _are_labels(values, finder) and not sums_to_one(values):
        return []
    is_one_model = said == "classes" or sums_to_one(values)
    if file.table.has_header:
        found = _grouped(file, columns, finder, is_one_model)
    elif is_one_model or not is_binary or are_rivals(values):
        found = _complete(file, columns, finder)
    else:
        found = []
    if found or (is_binary and not (is_one_model and len(values) > 2)):
        return found
    raise InputError(
        f"{file.name} has the columns {quoted(columns)}, but the classes are "
        f"{quoted(finder.classes)}. Name one column after each class"
        + (
            ", or pass --columns sources if each is a source."
            if is_binary
            else ". For grades pass --task ordinal, and for amounts --task regression."
        )
    )


def _grouped(file: File, columns: list[str], finder: ClassFinder, is_one: bool) -> list[Source]:
    """`is_one` says that all the columns are of one model."""
    is_binary, found = len(finder.classes) == 2, []
    for source in by_stem(file, columns, finder):
        # With classes 0 and 1, model_0 and model_1 may be two sources.
        by_word = not source.name and not any(map(by_number, source.columns, source.classes))
        is_plain = not is_binary or by_word or is_one
        if len(source.columns) > 1 and (is_plain or are_rivals(file.values(source.columns))):
            found.append(source)
    others = [c for c in _others(columns, found) if not _are_labels(file.values([c]), finder)]
    if not found or not others:
        return found
    are_complete = all(len(source.classes) >= len(finder.classes) for source in found)
    if len(found) == 1 and is_one and not sums_to_one(file.values(found[0].columns)):
        # The rest are classes that no label shows, unless a label is spelled otherwise.
        kept = (*found[0].columns, *others)
        classes = (*found[0].classes, *without_score_word(kept)[-len(others) :])
        return [Source(file.number, "classes", kept, classes)] if are_complete else []
    if is_binary:
        return [*found, *(Source(file.number, "lone", (c,), name=c) for c in others)]
    return found if are_complete else []


def _are_one_model(file: File, columns: list[str]) -> bool:
    """Without labels. Specialists move against each other too, so that alone does not tell."""
    values = file.values(columns)
    if not are_rivals(values):
        return False
    are_shares = np.nanmin(values) >= 0 and np.nansum(values, axis=1).max() < 1.021
    if are_shares or sums_to_one(values) or all(map(str.isdigit, without_score_word(columns))):
        return True
    raise InputError(
        f"{file.name} has the columns {quoted(columns)}, which move against each other but do "
        "not sum to 1. Say what they are with --columns classes or --columns sources."
    )


def sums_to_one(values: Floats) -> bool:
    totals = values[np.isfinite(values).any(axis=1)]
    totals = np.where(np.isfinite(totals), totals, 0).sum(axis=1)
    return len(totals) > 0 and np.mean(np.abs(totals - 1) < 0.021) > 0.9


def _are_shares(values: Floats) -> bool:
    return values.shape[1] > 2 and not (values < 0).any() and sums_to_one(values)


def are_rivals(values: Floats, fewest_rows: int = ROWS_TO_TELL) -> bool:
    """Classes compete for a row, so their scores move apart; sources' scores move together."""
    if sums_to_one(values):
        return True
    values = np.clip(values[np.isfinite(values).all(axis=1)], -1e6, 1e6)
    if len(values) < fewest_rows:
        return False
    values = values[:, np.ptp(values, axis=0) > 1e-9]
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    # Unrelated columns would give their sum a variance of one for each.
    return bool(standard.sum(axis=1).var() < 0.7 * values.shape[1])


def _are_labels(values: Floats, finder: ClassFinder) -> bool:
    present = values[~np.isnan(values)]
    if len(np.unique(present[:2000])) > len(finder.classes):  # spares sorting a long column
        return False
    distinct = np.unique(present)
    fits = 0 < len(distinct) <= len(finder.classes)
    return fits and all(finder.find(str(value)) for value in distinct)


def _holds_codes(values: Floats, finder: ClassFinder | None) -> bool:
    """Whether numbers are hard labels. Without known classes, 0 and 1 serve as scores."""
    values = values[~np.isnan(values)]
    if not len(values) or not (np.isfinite(values) & (values == np.floor(values))).all():
        return False
    if finder:
        return len(finder.classes) > 2 or _are_labels(values, finder)
    distinct = np.unique(values)
    return not set(distinct) <= {0, 1} and len(distinct) <= min(50, max(3, len(values) // 2))
