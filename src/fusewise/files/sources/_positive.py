"""Which of two classes a lone column scores."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusewise.data._scales import is_within
from fusewise.files.sources._classes import ClassFinder, usual_positive, without_score_word
from fusewise.files.sources._columns import File
from fusewise.files.sources._grouping import are_rivals
from fusewise.files.sources._join import join
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._schema import Schema, Source
from fusewise.files.tables._cells import name_key
from fusewise.runtime._errors import InputError, quoted


def find_positive(
    classes: Sequence[str], sources: Sequence[Source], files: Sequence[File], said: str | None
) -> str | None:
    """None if there are more than two classes. An open choice is for the caller to refuse."""
    if len(classes) > 2 and said is not None:
        raise InputError(
            f"--positive is for two classes, but there are {len(classes)}: {quoted(classes)}. "
            "Leave it out."
        )
    if len(classes) > 2:
        return None
    if said is not None:
        return ClassFinder(classes).require(said, "--positive is")
    named = {source.classes for source in sources if source.kind == "lone"}
    if usual_positive(classes) or () in named:
        return usual_positive(classes)
    return named.pop()[0] if len(named) == 1 else classes[1]


def with_opposite_classes(
    sources: list[Source], files: Sequence[File], options: ReadOptions
) -> list[Source]:
    """Without labels, only their values tell prob_spam and prob_ham from prob_xgb and prob_svm."""
    if options.columns == "sources":
        return sources
    by_name: dict[str, list[Source]] = {}
    for source in sources:
        (name,) = without_score_word(source.columns[:1])
        if (
            source.kind == "lone"
            and name != source.columns[0]
            and _may_be_class(name, source, files)
        ):
            by_name.setdefault(name_key(name), []).append(source)
    pair = [alike[0] for alike in by_name.values()]
    names = [without_score_word(source.columns)[0] for source in pair]
    if len(pair) == 2 and _are_opposed(pair, files, options):
        is_settled = usual_positive(names) or ClassFinder(names).find(options.positive or "")
    elif any(ClassFinder(("0", "1")).numbered_in(s.columns[0]) == ("0",) for s in pair):
        is_settled = options.positive if set(names) <= {"0", "1"} else None
    else:
        return sources
    if not is_settled:
        places = " and ".join(f"{files[s.file].name}, column {quoted(s.columns)}," for s in pair)
        raise InputError(
            f"{places} may score different classes, or another than is wanted. Name the class "
            "that you want with --positive, or pass --columns sources if all score that one."
        )
    scored = {s: name for name, alike in zip(names, by_name.values(), strict=True) for s in alike}
    return [replace(s, classes=(scored[s],)) if s in scored else s for s in sources]


def _may_be_class(name: str, source: Source, files: Sequence[File]) -> bool:
    """Whether `name`, from a file's only column, may be a class, and is not just the model's."""
    file = files[source.file]
    words = re.findall(r"\d+|[^\W\d_]+", Path(file.name).name.casefold())
    is_model = name.isdigit() and name in words
    return len(file.scores) == 1 and file.table.has_header and not is_model


def _are_opposed(pair: Sequence[Source], files: Sequence[File], options: ReadOptions) -> bool:
    rows = join(files, options.allow_absent)
    columns = [rows.spread(s.file, files[s.file].table.numbers(s.columns[0]), np.nan) for s in pair]
    values = np.column_stack(columns)
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values) or not (options.scale or is_within(values)):
        return False
    if len(values) < 3:
        return bool((np.abs(values.sum(axis=1) - 1) < np.ptp(values, axis=1) / 2).all())
    return are_rivals(values, fewest_rows=3)


def class_as_trained(
    source: Source, trained: Source, files: Sequence[File], like: Schema
) -> Source:
    """Turn round prob_0 where training had prob_1, and refuse what may or may not need that."""
    finder, file, before = like.finder, files[source.file], trained.column or ""
    (negative,) = set(finder.classes) - {like.positive}
    # A number is no proof of a class, so prob_0 in training was taken as it stood.
    was_unsure = trained.kind == "lone" and finder.numbered_in(before) == (negative,)
    scored = _scored_class(source, trained, files, like) if source.kind == "lone" else ()
    if scored is None or (was_unsure and source.kind == "classes"):
        raise InputError(
            f"{file.name} has {quoted(source.columns)} where training had "
            f"{quoted([before or trained.name])}, and they may score different classes. Export "
            "the same class's score for both, under one name."
        )
    if source.kind != "lone" or trained.scale != "own":
        return replace(source, classes=scored or source.classes)
    expected = finder.named_in(before or trained.name) or (like.positive,)
    if scored not in ((), expected):
        raise InputError(
            f"{file.name}, column {quoted(source.columns)}, scores the class {quoted(scored)} "
            f"where training had {quoted(expected)}, and scores on a scale of their own cannot "
            "be turned round. Export the same class's score for both."
        )
    return replace(source, classes=())


def _scored_class(
    source: Source, trained: Source, files: Sequence[File], like: Schema
) -> tuple[str, ...] | None:
    """The class of a lone column: () for the same as in training, None if unclear."""
    finder, file, column = like.finder.with_synonyms(), files[source.file], source.columns[0]
    stem, name = finder.split(column)
    stem_before, before = finder.split(trained.column or "")
    if source.classes or not file.table.has_header or name in ("", before):
        return source.classes
    is_of_class = bool(finder.numbered_in(column))
    is_one_of_many = len(file.scores) > 1 and not is_of_class
    if is_one_of_many or (trained.kind is None and column == trained.name):
        return ()  # the name of a model
    has_same_stem = bool(before) and name_key(stem) == name_key(stem_before)
    was_of_class = bool(finder.numbered_in(trained.column or ""))
    if name == like.positive:
        was_turned = bool(like.finder.named_in(trained.column or ""))
        return None if (has_same_stem or was_of_class) and not was_turned else ()
    had_classes = was_of_class or trained.kind == "classes"
    if stem and (has_same_stem or (had_classes and like.finder.numbered_in(column))):
        return (name,)
    # The name may give the other class, but does not prove it.
    is_hinted = has_same_stem or is_of_class or (stem and was_of_class)
    is_model = len(file.scores) == 1 and not _may_be_class(name, source, files)
    return None if is_hinted and (was_of_class or not is_model) else ()
