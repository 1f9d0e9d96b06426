"""Whether a file's columns are the classes of one source, or sources of their own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusewise.data._scales import SourceScale
from fusewise.files.sources._classes import (
    ClassFinder,
    check_class_count,
    class_text,
    without_score_word,
)
from fusewise.files.sources._options import Columns, Kind, ReadOptions
from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import NO_NUMBER, Table, inner_column, is_printed_array, name_key
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, quoted

_SAMPLE_CELLS = 2_000_000
_ROWS_TO_TELL = 20
_ROWS_TO_REPEAT = 200  # among which a score in whole points has some value twice


@dataclass(frozen=True)
class Source:
    """Where a source's scores are. `classes` are those that its columns name, one each."""

    file: int
    kind: Kind
    columns: tuple[str, ...]
    classes: tuple[str, ...] = ()
    name: str = ""  # at first, the part of its columns' names that is not a class
    scale: SourceScale = "probabilities"
    folds: tuple["Source", ...] = ()  # the same source in further files
    path: str = ""  # what the names of those files have in common
    worth: tuple[float, ...] = ()  # of the grades, if a lone score is expected from their columns

    @property
    def parts(self) -> tuple["Source", ...]:
        """The source in each of its files."""
        return (self, *self.folds)

    @property
    def is_labels(self) -> bool:
        """Whether its first column holds predicted labels."""
        return self.kind in ("labels", "confidence")


def find_sources(
    number: int,
    file: File,
    finder: ClassFinder | None,
    options: ReadOptions,
    hint: Columns | None,
    whole: bool = False,
) -> list[Source]:
    """The sources in a file. `hint` is what other files suggest that its columns are.

    `whole` says that scores may be whole numbers of any kind.
    """
    found = _nested_sources(number, file, finder, options, hint, whole)
    if file.confident:
        found.append(Source(number, "confidence", file.confident, name=file.confident[1]))
    taken = {column for source in found for column in source.columns}
    file = replace(file, scores=tuple(column for column in file.scores if column not in taken))
    if found and not any(map(file.table.slice(0, 1000).numeric_share, file.scores)):
        return found
    return found + _plain_sources(number, file, finder, options, None if found else hint, whole)


def _plain_sources(
    number: int,
    file: File,
    finder: ClassFinder | None,
    options: ReadOptions,
    hint: Columns | None,
    whole: bool,
) -> list[Source]:
    table = file.table.slice(0, max(_ROWS_TO_TELL, _SAMPLE_CELLS // len(file.scores)))
    numeric, worded = by_content(file, table, finder)
    if len(numeric) > (0 if finder else 1) and options.columns != "sources":
        values = np.column_stack([table.numbers(column) for column in numeric])
        if not (whole or options.scale == "ranks" or (finder and _are_labels(values, finder))):
            refuse_counters(file, numeric, values, options.any_scale)
        said = options.columns or hint
        if finder is None:
            found = _unlabelled_classes(number, file, numeric, values, said)
        else:
            found = _labelled_classes(number, table, numeric, values, finder, said)
        if found:
            return found
    if finder is None and numeric:
        worded = []  # nothing says that these words are predictions
    is_worded = dict.fromkeys(numeric, False) | dict.fromkeys(worded, True)
    columns = [column for column in file.scores if column in is_worded]
    return [_single(number, table, c, is_worded[c], finder, options) for c in columns]


def _nested_sources(
    number: int,
    file: File,
    finder: ClassFinder | None,
    options: ReadOptions,
    hint: Columns | None,
    whole: bool,
) -> list[Source]:
    """Each nested array of numbers is read like a file of its own."""
    table, free, found = file.table, set(file.scores), []
    arrays = [
        outer
        for outer, keys in table.nested.items()
        if all(inner_column(outer, key) in free for key in keys)
        and table.slice(0, 1000).numeric_share(inner_column(outer, keys[0]))
    ]
    for outer in arrays:
        inner = replace(file, table=table.inner(outer), scores=table.nested[outer])
        by_class = "classes" if len(arrays) > 1 else hint
        own = _plain_sources(number, inner, finder, options, by_class, whole)
        for source in own:
            columns = tuple(inner_column(outer, key) for key in source.columns)
            name = (source.name if inner.table.has_header else columns[0]) if own[1:] else outer
            found.append(replace(source, columns=columns, name=name))
    return found


def by_content(file: File, table: Table, finder: ClassFinder | None) -> tuple[list[str], list[str]]:
    """The columns of numbers and those of class names. Other text is left out."""
    numeric, worded = [], []
    for column in file.scores:
        share = table.numeric_share(column)
        if share == 1:
            numeric.append(column)
            continue
        cells = table.text(column).drop_nulls()
        distinct = cells.n_unique() == len(cells) > 2
        named = sum(bool(finder and finder.find(cell)) for cell in cells[:200])
        if len(cells) and not named and all(map(is_printed_array, cells[:20])):
            file.table.numbers(column)  # names the cause
        if named > (min(len(cells), 200) / 2 if share else 0):
            worded.append(column)
        elif share > 0 or cells.str.to_lowercase().is_in(NO_NUMBER).all():
            numeric.append(column)
        elif distinct and file.id is None:
            raise InputError(
                f"{file.name}, column {quoted([column])}, holds text such as {quoted(cells[:1])}. "
                "If these are the ids, say so with --id; if not, leave them out with --ignore."
            )
        elif finder is None and not (distinct and len(cells) >= _ROWS_TO_TELL):
            worded.append(column)
    if not numeric and not worded:
        column = file.scores[-1]
        if finder and table.text(column).n_unique() <= len(finder.classes):
            finder.require(table.text(column).drop_nulls()[0], f"{table.place(0, column)} holds")
        file.table.numbers(column)
    return numeric, worded


def refuse_counters(file: File, columns: list[str], values: Floats, any_scale: bool) -> None:
    """Whole numbers that count the rows, or never repeat in many, are ids under another name."""
    is_whole = (np.isfinite(values) & (values == np.floor(values))).all(axis=0)
    if len(values) < 5 or (any_scale and is_whole.all()):
        return
    for place in np.flatnonzero(is_whole):
        own = values[:, place]
        counts = np.ptp(own) < 2 * len(own) or (file.id is None and (np.diff(own) > 0).all())
        if (counts or len(own) >= _ROWS_TO_REPEAT) and len(np.unique(own)) == len(own):
            raise InputError(
                f"{file.name}, column {quoted([columns[place]])}, holds a different whole number "
                "in each row. Pass --id if these are the ids, --scale ranks if they are ranks, "
                "--columns sources if they are scores, or leave them out with --ignore."
            )


def sums_to_one(values: Floats) -> bool:
    totals = values[np.isfinite(values).any(axis=1)]
    totals = np.where(np.isfinite(totals), totals, 0).sum(axis=1)
    return len(totals) > 0 and np.mean(np.abs(totals - 1) < 0.021) > 0.9


def _correlation(values: Floats) -> float:
    """Classes compete for a row, so their scores move apart; sources' scores move together."""
    values = np.clip(values[np.isfinite(values).all(axis=1)], -1e6, 1e6)
    values = values[:, np.ptp(values, axis=0) > 1e-9] if len(values) else values
    if len(values) < _ROWS_TO_TELL or values.shape[1] < 2:
        return 0.0
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    width = values.shape[1]
    return float((standard.sum(axis=1).var() - width) / (width * (width - 1)))


def _are_rivals(values: Floats) -> bool:
    return sums_to_one(values) or _correlation(values) * (values.shape[1] - 1) < -0.3


def _unlabelled_classes(
    number: int, file: File, columns: list[str], values: Floats, said: Columns | None
) -> list[Source]:
    if said == "sources" or (said is None and not _are_rivals(values)):
        return []
    check_class_count(file.name, len(columns))
    return [Source(number, "classes", tuple(columns), tuple(without_score_word(columns)))]


def _labelled_classes(
    number: int,
    table: Table,
    columns: list[str],
    values: Floats,
    finder: ClassFinder,
    said: Columns | None,
) -> list[Source]:
    binary = len(finder.classes) == 2
    votes = not binary and _are_labels(values, finder) and not sums_to_one(values)
    if said == "sources" or len(columns) == 1 or votes:
        return []
    one_model = said == "classes" or sums_to_one(values)
    if not table.has_header:
        if len(columns) == len(finder.classes) and (one_model or not binary or _are_rivals(values)):
            return [Source(number, "classes", tuple(columns), finder.classes)]
    elif found := _named_groups(number, columns, values, finder, one_model):
        return found
    if binary and not (one_model and len(values) > 2):
        return []
    raise InputError(
        f"{table.name} has the columns {quoted(columns)}, but the classes are "
        f"{quoted(finder.classes)}. Name one column after each class"
        + (", or pass --columns sources if each is a source." if binary else ".")
    )


def _named_groups(
    number: int, columns: list[str], values: Floats, finder: ClassFinder, one_model: bool
) -> list[Source]:
    """Sources whose columns name classes, such as cat, dog or forest_cat, forest_dog."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    spelled, others = {}, []
    for place, column in enumerate(columns):
        rest, name = finder.split(column) or ("", "")
        if name and name not in groups[name_key(rest)]:
            groups[name_key(rest)][name], spelled[name_key(rest)] = place, rest
        else:
            others.append(place)
    binary, found = len(finder.classes) == 2, []
    for key, group in groups.items():
        own = values[:, list(group.values())]
        by_word = not key and not any(_by_number(columns[at], n) for n, at in group.items())
        # With classes 0 and 1, model_0 and model_1 may be two sources.
        if len(group) > 1 and (not binary or by_word or one_model or _are_rivals(own)):
            names = tuple(columns[place] for place in group.values())
            found.append(Source(number, "classes", names, tuple(group), spelled[key]))
        else:
            others += group.values()
    others = [place for place in others if not _are_labels(values[:, [place]], finder)]
    if not found or not others:
        return found
    if len(found) == 1 and (one_model and not sums_to_one(values[:, _at(columns, found[0])])):
        # The rest are classes that no label shows, unless a label is spelled otherwise.
        if len(found[0].classes) < len(finder.classes):
            return []
        kept = [*found[0].columns, *(columns[place] for place in others)]
        unseen = without_score_word(kept)[len(found[0].columns) :]
        return [Source(number, "classes", tuple(kept), (*found[0].classes, *unseen))]
    if binary:
        return [*found, *(Source(number, "lone", (columns[p],), name=columns[p]) for p in others)]
    return found if all(len(s.classes) == len(finder.classes) for s in found) else []


def _at(columns: list[str], source: Source) -> list[int]:
    return [columns.index(column) for column in source.columns]


def _are_labels(values: Floats, finder: ClassFinder) -> bool:
    present = values[~np.isnan(values)]
    if len(np.unique(present[:2000])) > len(finder.classes):  # spares sorting a long column
        return False
    distinct = np.unique(present)
    fits = 0 < len(distinct) <= len(finder.classes)
    return fits and all(finder.find(str(value)) for value in distinct)


def _single(
    number: int,
    table: Table,
    column: str,
    worded: bool,
    finder: ClassFinder | None,
    options: ReadOptions,
) -> Source:
    scaled = options.scale == "ranks" or (options.scale is not None and finder is None)
    if worded or (not scaled and _holds_codes(table.numbers(column), finder)):
        return Source(number, "labels", (column,), name=column)
    if finder and len(finder.classes) > 2:
        raise InputError(
            f"{table.name}, column {quoted([column])}: one score a row serves two classes, but "
            f"there are {len(finder.classes)}: {quoted(finder.classes)}. Give a column for each "
            "class, or correct the labels. If it is the confidence in a predicted label, say so "
            "with --confidence. For grades pass --task ordinal, and for amounts --task regression."
        )
    return Source(number, "lone", (column,), named_class(column, finder) if finder else (), column)


def named_class(column: str, finder: ClassFinder) -> tuple[str, ...]:
    """The class that a lone column's name shows it to score, if any."""
    rest, name = finder.split(column) or ("", "")
    # A number in a name, as in model_0, need not be a class; nor need a letter, as in model_a.
    named = name and not _by_number(column, name) and (not rest or _is_score_word(rest))
    return (name,) if named and name in finder.classes else ()


def _by_number(column: str, name: str) -> bool:
    """Whether the column gives the class as a number, as 0 may stand for False."""
    return name.lstrip("-").isdigit() or (column[-1].isdigit() and not name[-1].isdigit())


def _is_score_word(word: str) -> bool:
    return without_score_word([f"{word}_x"]) == ["x"]


def _holds_codes(values: Floats, finder: ClassFinder | None) -> bool:
    """Whether numbers are hard labels. Without known classes, 0 and 1 serve as scores."""
    values = values[~np.isnan(values)]
    if not len(values) or not (np.isfinite(values) & (values == np.floor(values))).all():
        return False
    if finder:
        return len(finder.classes) > 2 or _are_labels(values, finder)
    distinct = np.unique(values)
    return not set(distinct) <= {0, 1} and len(distinct) <= min(50, max(3, len(values) // 2))


def hard_classes(table: Table, column: str) -> Sequence[str]:
    """The classes that a column of hard labels mentions."""
    spellings = table.text(column).drop_nulls().unique()
    check_class_count(f"{table.name}, column {quoted([column])},", len(spellings))
    return [class_text(cell) for cell in spellings]
