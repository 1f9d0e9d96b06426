"""Which of two classes a lone column scores."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusewise.data._scales import is_within
from fusewise.files.sources._classes import ClassFinder, usual_positive, without_score_word
from fusewise.files.sources._grouping import Source, named_class
from fusewise.files.sources._join import Join
from fusewise.files.sources._options import ReadOptions, SourceFormat
from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import name_key
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted

_OF_CLASS = re.compile(r"(.*[\W_])?(p|proba?s?|probability|class)", re.IGNORECASE)


def positive_last(
    classes: tuple[str, ...],
    sources: Sequence[Source],
    files: Sequence[File],
    said: str | None,
    strict: bool,
) -> tuple[str, ...]:
    if len(classes) > 2:
        if said is not None:
            raise InputError(
                f"--positive is for two classes, but there are {len(classes)}: {quoted(classes)}. "
                "Leave it out."
            )
        return classes
    lone = [source for source in sources if source.kind == "lone"]
    named = {name for source in lone for name in source.classes}
    unnamed = next((source for source in lone if not source.classes), None)
    positive = usual_positive(classes)
    if said is not None:
        positive = ClassFinder(classes).require(said, "--positive is")
    elif positive is None and len(named) == 1 and unnamed is None:
        positive = named.pop()
    elif positive is None and unnamed and strict:
        raise InputError(
            f"{files[unnamed.file].name}, column {quoted(unnamed.columns)}, may score either of "
            f"the classes {quoted(classes)}. Say which with --positive."
        )
    return classes[::-1] if positive == classes[0] else classes


def with_named_sides(sources: Sequence[Source], classes: Sequence[str]) -> list[Source]:
    """Once other files have shown the classes, prob_ham scores ham."""
    finder = ClassFinder(classes)
    return [
        replace(s, classes=s.classes or named_class(s.columns[0], finder))
        if s.kind == "lone"
        else s
        for s in sources
    ]


def with_opposite_sides(
    sources: list[Source], files: Sequence[File], rows: Join, options: ReadOptions, strict: bool
) -> list[Source]:
    """Without labels, only their values tell prob_spam and prob_ham from prob_xgb and prob_svm."""
    sides: dict[str, list[int]] = {}
    for n, source in enumerate(sources):
        (name,) = without_score_word(source.columns[:1])
        if source.kind == "lone" and name != source.columns[0] and _may_be(name, source, files):
            sides.setdefault(name_key(name), []).append(n)
    if len(sides) != 2 or options.columns == "sources":
        return sources
    pair = [sources[places[0]] for places in sides.values()]
    values = [rows.spread(s.file, files[s.file].table.numbers(s.columns[0]), np.nan) for s in pair]
    if not _are_opposed(np.column_stack(values), options.scale):
        return sources
    names = [without_score_word(source.columns)[0] for source in pair]
    if usual_positive(names) or ClassFinder(names).find(options.positive or ""):
        side = {n: name for name, own in zip(names, sides.values(), strict=True) for n in own}
        return [replace(s, classes=(side[n],)) if n in side else s for n, s in enumerate(sources)]
    first, second = (f"{files[s.file].name}, column {quoted(s.columns)}," for s in pair)
    message = (
        f"{first} and {second} move against each other, so they seem to score different classes. "
        "Name the class that you want with --positive, or pass --columns sources if they score one."
    )
    if strict:
        raise InputError(message)
    warnings.warn(message, FusewiseWarning, 5)
    return sources


def _may_be(name: str, source: Source, files: Sequence[File]) -> bool:
    """Whether `name`, from a file's only column, may be a class, and is not just the model's."""
    file = files[source.file]
    words = re.findall(r"\d+|[^\W\d_]+", Path(file.name).name.casefold())
    is_model = name.isdigit() and name in words
    return len(file.scores) == 1 and file.table.has_header and not is_model


def _are_opposed(values: np.ndarray, scale: str | None) -> bool:
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values) or not (scale or is_within(values)):
        return False
    if len(values) < 3:
        return bool((np.abs(values.sum(axis=1) - 1) < np.ptp(values, axis=1) / 2).all())
    return bool(np.ptp(values, axis=0).all() and np.corrcoef(values.T)[0, 1] < -0.3)


def as_given(source: Source) -> Source:
    """A score such as 300 to 850 has no complement, so it is read as it is, whatever its name."""
    if source.kind != "lone" or source.scale != "own":
        return source
    return replace(source, classes=(), folds=tuple(replace(f, classes=()) for f in source.folds))


def side_as_trained(
    source: Source, trained: SourceFormat, files: Sequence[File], finder: ClassFinder
) -> Source:
    """Turn round prob_0 where training had prob_1. The positive class is the finder's last."""
    source = _with_side(source, trained, files, finder)
    if source.kind != "lone" or trained.scale != "own":
        return source
    before = named_class(trained.column or trained.name, finder) or finder.classes[1:]
    if source.classes not in ((), before):
        raise InputError(
            f"{files[source.file].name}, column {quoted(source.columns)}, scores the class "
            f"{quoted(source.classes)} where training had {quoted(before)}, and scores on a scale "
            "of their own cannot be turned round. Export the same class's score for both."
        )
    return replace(source, classes=())


def _with_side(
    source: Source, trained: SourceFormat, files: Sequence[File], finder: ClassFinder
) -> Source:
    if source.kind != "lone" or source.classes or len(finder.classes) != 2:
        return source
    rest, name = finder.split(source.columns[0]) or ("", "")
    rest_before, before = finder.split(trained.column or "") or ("", "")
    of_class = _OF_CLASS.fullmatch(rest)
    if not rest or name == before or not (of_class or len(files[source.file].scores) == 1):
        return source
    is_twin = name_key(rest) == name_key(rest_before)
    if is_twin and name == finder.classes[1]:
        raise InputError(
            f"{files[source.file].name} has the column {quoted(source.columns)} where training had "
            f"{quoted([trained.column])}, which was read as scoring class {quoted([name])}. "
            "Export the same class's score for both."
        )
    if is_twin or (of_class and trained.kind == "classes"):
        return replace(source, classes=(name,))
    doubt_side(source, files, finder)
    return source


def numbered_class(column: str, finder: ClassFinder) -> tuple[str, ...]:
    """The class in a name such as prob_0 or class_0, where no model can be meant."""
    rest, name = finder.split(column) or ("", "")
    return (name,) if _OF_CLASS.fullmatch(rest) else ()


def doubt_side(source: Source, files: Sequence[File], finder: ClassFinder) -> None:
    """Warn if a column such as prob_0 is read as the score of class 1."""
    named = numbered_class(source.columns[0], finder)
    is_open = source.kind == "lone" and not source.classes and named
    if is_open and (name := named[0]) == finder.classes[0] and _may_be(name, source, files):
        warnings.warn(
            f"{files[source.file].name}, column {quoted(source.columns)}, is read as scoring class "
            f"{quoted(finder.classes[1:])}. If it scores {quoted([name])}, give a column for each "
            "class; if not, rename it.",
            FusewiseWarning,
            5,
        )
