"""`infer`: from tables to their `Schema`. Every guess about prediction files is made here."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from fusewise.data._keys import label_text, usual_spellings
from fusewise.data._roles import TARGET_NAMES
from fusewise.files.sources import _ambiguities
from fusewise.files.sources._carried import holds_text
from fusewise.files.sources._classes import (
    ClassFinder,
    in_order,
    without_score_word,
    without_shared_start,
)
from fusewise.files.sources._columns import (
    File,
    label_file,
    prediction_file,
    repeating_ids,
    sample_file,
)
from fusewise.files.sources._folds import merged, with_stacks
from fusewise.files.sources._grouping import Grouper, are_rivals
from fusewise.files.sources._join import with_index_as_ids
from fusewise.files.sources._options import Columns, ReadOptions
from fusewise.files.sources._pairing import name_sources, paired
from fusewise.files.sources._positive import class_as_trained, find_positive, with_opposite_classes
from fusewise.files.sources._schema import Schema, Source
from fusewise.files.sources._scores import with_own_scales, with_scales
from fusewise.files.sources._truth import (
    class_cells,
    find_classes,
    find_labels,
    grade_text,
    holds_amounts,
)
from fusewise.files.tables._cells import Table, name_key
from fusewise.files.tables._limits import check_class_count
from fusewise.files.tables._totals import refuse_total
from fusewise.runtime._errors import InputError, quoted
from fusewise.tasks._amounts import Amounts
from fusewise.tasks._grades import grades_of

Truth = Literal["needed", "if given", "unused"]


class Tables(NamedTuple):
    scores: Sequence[Table]
    sample: Table | None = None
    labels: Table | None = None

    @property
    def all(self) -> list[Table]:
        return [table for table in (self.sample, *self.scores, self.labels) if table is not None]


def infer(
    tables: Tables,
    options: ReadOptions,
    like: Schema | None = None,
    *,
    truth: Truth = "unused",
    any_scale: bool = False,
    declared: Collection[str] = (),
) -> Schema:
    """With `like`, the tables hold its sources. `declared` sources are surely scores.

    `any_scale` lets scores lie outside [0, 1] even where no fit will learn their scale.
    """
    if like is not None:
        said, options, reasons = options, _inherited(options, like), list[str]()
        if truth != "unused":
            options, reasons = _with_trained_group(tables, options, said, like)
        schema = _paired_schema(_files(tables, options, False), options, like, any_scale)
    else:
        for table in tables.scores:
            _ambiguities.refuse_long_votes(table, options)
        options, reasons = _with_group(tables, options) if truth == "needed" else (options, [])
        files = _files(tables, options, truth == "needed")
        if truth != "unused" and options.task is None:
            files, options = _with_task(files, tables, options, truth)
        schema = _first_schema(with_stacks(files, options.allow_absent), options, truth, any_scale)
    schema = replace(schema, reasons=(*schema.reasons, *reasons))
    if schema.options.columns != "sources":
        if schema.options.kind.has_rivals:
            _ambiguities.refuse_confidences(schema, like is None and truth != "unused")
        if like is None:
            _ambiguities.refuse_strays(schema, declared)
    for name in options.carried:
        if not any(file.table.find(name) for file in schema.files):
            raise InputError(
                f"No file has the column {quoted([name])}; {tables.all[-1].name} has "
                f"{quoted(tables.all[-1].columns, 12)}. Correct the option, or add a file with "
                "the ids and that column."
            )
    return schema


def _inherited(options: ReadOptions, like: Schema) -> ReadOptions:
    trained = like.options
    confidence = [s.column for s in like.sources if s.kind == "confidence" and s.column]
    return replace(
        ReadOptions(context=trained.context, task=trained.task, grades=trained.grades),
        id=options.id or trained.id,
        target=options.target or trained.target,
        scale=options.scale,
        columns=options.columns or trained.columns,
        ignore=(*options.ignore, *like.passed_over),
        allow_absent=options.allow_absent or trained.allow_absent,
        confidence=(*options.confidence, *confidence),
        pair=options.pair,
    )


def _with_group(tables: Tables, options: ReadOptions) -> tuple[ReadOptions, list[str]]:
    """A verdict that takes one patient's rows for strangers is too sure."""
    if options.group:
        return options, []
    taken = [options.id, *options.ignore, *options.carried]
    names = [options.target] if options.target else TARGET_NAMES
    for table in tables.all:
        truth = next(filter(None, map(table.find, names)), None)
        if found := repeating_ids(table, taken, truth):
            group, *others = found
            return replace(options, group=group, ignore=(*options.ignore, *others)), [
                f"rows are grouped by {quoted([group])}, an id that repeats; if it ties no rows "
                "together, name it with --ignore"
            ]
    return options, []


def _with_trained_group(
    tables: Tables, options: ReadOptions, said: ReadOptions, like: Schema
) -> tuple[ReadOptions, list[str]]:
    """Rows that are learned from have groups, although later files pass over that column."""
    group = like.options.group
    if group and not any(table.find(group) for table in tables.all):
        group = None
    asked = replace(options, group=said.group or group, ignore=said.ignore)
    found, reasons = _with_group(tables, asked)
    return replace(found, ignore=(*options.ignore, *found.ignore)), reasons


def _with_task(
    files: list[File], tables: Tables, options: ReadOptions, truth: Truth
) -> tuple[list[File], ReadOptions]:
    """The task is amounts if the labels can be nothing else."""
    of_amounts = replace(options, task=Amounts.name)  # type: ignore[arg-type]
    found = files
    if truth == "needed" and not any(file.labels for file in files):
        found = _files(tables, of_amounts, True)  # a "target" of fractions was taken for a score
    holders = [file for file in found if file.labels]
    if not holders or not holds_amounts(holders[-1]):
        return files, options
    of_amounts.check()
    return found, of_amounts


def _files(tables: Tables, options: ReadOptions, has_truth: bool) -> list[File]:
    """The roles of the columns. A sample submission comes first, and a file of labels last."""
    files, last = [], []
    if tables.sample is not None:
        files.append(sample_file(tables.sample, options))
        if not any(options.id and table.find(options.id) for table in tables.scores):
            options = replace(options, id=files[0].id)
    if tables.labels is not None:
        last.append(label_file(len(tables.all) - 1, tables.labels, options))
        options = replace(options, target=_target_name(last[0]) or options.target)
    for table in tables.scores:
        files.append(prediction_file(len(files), table, options, has_truth and not last))
        if last and table.name == last[0].name and not files[-1].labels:
            raise InputError(
                f"{table.name} holds the labels, not predictions. Give it to --labels only."
            )
    return with_index_as_ids([*files, *last])


def _target_name(file: File) -> str | None:
    return file.labels[0] if len(file.labels) == 1 and file.table.has_header else None


def _first_schema(files: list[File], options: ReadOptions, truth: Truth, any_scale: bool) -> Schema:
    """The schema of files that follow no others."""
    holder = next((file for file in reversed(files) if file.labels), files[0])
    if truth == "needed" and not holder.labels:
        raise InputError(
            f"The training files have no labels: {holder.name} has the columns "
            f"{quoted(holder.table.columns)}. Name their column with --target, or give their "
            "file with --labels."
            + ("" if options.task else " For amounts or several labels, pass --task.")
        )
    if not any(file.scores for file in files):
        raise InputError(f"{files[0].name} has no column of scores. Add the predictions' files.")
    is_labelled = truth != "unused" and bool(holder.labels)
    options = replace(options, target=_target_name(holder))
    if options.kind.has_rivals:
        _ambiguities.refuse_several_labels(files, holder)
        schema = _of_classes(files, options, is_labelled, any_scale)
    else:
        schema = _of_numbers(files, options, holder if is_labelled else None)
    sources = name_sources(merged(schema.sources, {f.stack for f in files}, files), files)
    schema = replace(schema, sources=tuple(with_scales(sources, files, options.scale)))
    if schema.any_scale:
        schema = with_own_scales(schema, is_labelled)
    if options.kind.has_rivals and len(schema.finder.classes) == 2 and schema.positive is None:
        if truth != "if given":
            source = next(s for s in schema.parts if s.kind == "lone" and not s.classes)
            raise InputError(
                f"{files[source.file].name}, column {quoted(source.columns)}, may score either of "
                f"the classes {quoted(schema.finder.classes)}. Say which with --positive."
            )
        schema = replace(schema, positive=schema.finder.classes[1])
    if is_labelled and options.kind.has_rivals:
        _ambiguities.refuse_unscored_labels(schema)
    categories = frozenset(name for name in options.context if holds_text(name, files, True))
    return replace(schema, categories=categories)


def _of_numbers(files: list[File], options: ReadOptions, holder: File | None) -> Schema:
    """Where the truth is numbers: marks of labels, grades or amounts."""
    outputs = find_labels(files, holder) if options.kind.has_chances else ()
    if "grades" in options.kind.features and not (holder or options.grades):
        raise InputError("Without labels the grades are unknown. Give them with --grades.")
    if "grades" in options.kind.features and holder:
        if len(holder.labels) == 1 and holder.table.is_numeric(holder.labels[0]):
            refuse_total(holder.table, holder.labels[0])
        seen = {grade_text(cell) for f in files if f.labels for cell in class_cells(f).unique()}
        try:
            grades = grades_of(sorted(seen), options.grades)
        except InputError as error:
            raise InputError(f"{holder.name}, column {quoted(holder.labels)}: {error}") from None
        options = replace(options, grades=tuple(map(str, grades)))

    def schema_for(outputs: Sequence[str]) -> Schema:
        grouper = Grouper(ClassFinder(outputs), options, True)
        found = [s for file in files if file.scores for s in grouper.sources(file, None)]
        return Schema(tuple(found), ClassFinder(outputs), None, options, tuple(files))

    schema = schema_for(outputs)
    return schema_for(options.grades) if all(s.worth for s in schema.sources) else schema


def _of_classes(
    files: list[File], options: ReadOptions, is_labelled: bool, any_scale: bool
) -> Schema:
    sets, finder, reasons = options.sets, None, list[str]()
    if is_labelled:
        finder, reasons = find_classes(files, list(sets))
        finder = ClassFinder(finder.classes, finder.aliases, sets)
    grouper, sources = Grouper(finder, options, any_scale), []
    for file in (file for file in files if file.scores):
        _ambiguities.refuse_abstentions(file, finder, options)
        sources += grouper.sources(
            file, None if finder or options.columns else _shown_by_others(file, files)
        )
    if finder:
        classes = {*finder.classes, *(name for source in sources for name in source.classes)}
    else:
        sources = with_opposite_classes(sources, files, options)
        sources, classes = _classes_of_columns(sources, files, options)
    plain = ClassFinder(in_order(classes - set(sets)))
    coarse = {
        name: tuple(plain.require(member, f"--coarse {name} lists") for member in members)
        for name, members in sets.items()
    }
    is_learned = is_labelled and len(plain.classes) == 2  # a fit then learns any scale
    return Schema(
        tuple(sources),
        ClassFinder(plain.classes, finder.aliases if finder else None, coarse),
        find_positive(plain.classes, sources, files, options.positive),
        options,
        tuple(files),
        tuple(reasons),
        any_scale=(any_scale or is_learned) and options.scale != "probabilities",
    )


def _shown_by_others(file: File, files: Sequence[File]) -> Columns | None:
    """Without labels, columns are classes if other files predict them, or they compete in any."""

    def fractions(other: File) -> list[str]:
        numeric = [c for c in other.scores if other.facts[c].numeric_share == 1]
        return numeric if sum(bool(other.facts[c].fraction_share) for c in numeric) > 1 else []

    names = set(map(name_key, file.scores))
    if len(names) < 2 or len(file.table.nested) > 1:
        return None
    hard = [f.facts[f.scores[0]].text[:1000] for f in files if len(f.scores) == 1]
    if any(set(without_score_word(file.scores)) <= set(cells) for cells in hard):
        return "classes"
    twins = [f for f in files if f is not file and names <= set(map(name_key, f.scores))]
    scored = [twin for twin in (file, *twins) if fractions(twin)] if twins else []
    if any(are_rivals(twin.values(fractions(twin))) for twin in scored):
        return "classes"
    if len(scored) > 1:
        raise InputError(
            f"{file.name} and {twins[0].name} both have the columns {quoted(file.scores)}, "
            "which do not sum to 1. Say what they are with --columns classes or --columns sources."
        )
    return None


def _classes_of_columns(
    sources: list[Source], files: Sequence[File], options: ReadOptions
) -> tuple[list[Source], set[str]]:
    """Without labels, the classes are those that the columns and the hard labels name."""
    by_class = [source for source in sources if source.kind == "classes"]
    counts = Counter(name_key(name) for source in by_class for name in source.classes)
    if len(by_class) > 1 and max(counts.values()) == 1:  # as in xgb_cat and svm_cat
        bare = {s: replace(s, classes=tuple(without_shared_start(s.classes))) for s in by_class}
        sources = [bare.get(source, source) for source in sources]
    classes = list(dict.fromkeys(n for name, held in options.sets.items() for n in (name, *held)))
    for source in sorted(sources, key=lambda source: source.kind != "classes"):
        names = _hard_classes(source, files) if source.is_labels else source.classes
        finder = ClassFinder(classes)
        new = [name for name in sorted(names) if not finder.find(name)]
        if classes and source.kind == "classes" and len(new) == len(names):
            raise InputError(
                f"{files[source.file].name} scores the classes {quoted(names)}, but the other "
                f"files score {quoted(classes)}. Spell each class the same way everywhere."
            )
        classes += new
    lone = [source for source in sources if source.kind == "lone"]
    if lone and len(classes) > 2:
        file = files[lone[0].file]
        if not {*map(label_text, file.facts[lone[0].columns[0]].text[:1000])} <= set(classes):
            raise InputError(
                f"{file.name} has one score a row, which serves two classes, but the other files "
                f"have {quoted(classes)}. Give it a column for each class."
            )
        sources = [replace(s, kind="labels") if s.kind == "lone" else s for s in sources]
    if set(classes) <= {"0"} and len(lone) == len(sources):
        name = label_text(options.positive or "1")
        return sources, {"0", "1"} if name in ("0", "1") else {f"not {name}", name}
    if len(classes) < 2:
        raise InputError(
            f"{files[0].name} predicts one class only, {quoted(classes)}. Give training files "
            "with labels, so that the classes are known."
        )
    check_class_count(files[0].name, len(classes))
    finder = ClassFinder(classes)

    def respelled(source: Source) -> Source:
        if source.kind == "lone" and not source.classes:
            return replace(source, classes=finder.named_in(source.columns[0]))
        return replace(source, classes=tuple(finder.require(name, "") for name in source.classes))

    return list(map(respelled, sources)), set(classes)


def _hard_classes(source: Source, files: Sequence[File]) -> set[str]:
    table, column = files[source.file].table, source.columns[0]
    counts = table.text(column).drop_nulls().rename("cell").value_counts()
    check_class_count(f"{table.name}, column {quoted([column])},", len(counts))
    return set(usual_spellings(dict(counts.rows())).values())


def _paired_schema(
    files: list[File], options: ReadOptions, like: Schema, any_scale: bool
) -> Schema:
    """The schema of files that hold the sources of `like`, under its names."""
    scales = {source.scale for source in like.sources}
    grouping = replace(options, scale="ranks") if "ranks" in scales else options
    grouper = Grouper(like.finder, grouping, any_scale, any_whole="own" in scales)
    found, fault = [], None
    for file in (file for file in files if file.scores):
        try:
            found += grouper.sources(file, _as_in_training(file, like))
        except InputError as error:
            if not file.carried:
                raise
            fault = fault or error  # the file may be there for its context alone
    sources = paired(found, files, like, options, fault)
    if options.kind.has_rivals:
        sources = [
            _as_trained(*pair, files, like) for pair in zip(sources, like.sources, strict=True)
        ]
    trained = [s.scale if s.kind or s.scale != "probabilities" else None for s in like.sources]
    return replace(
        like,
        sources=tuple(with_scales(sources, files, options.scale, trained)),
        options=options,
        files=tuple(files),
        reasons=tuple(
            f"{quoted([now.name])} has {len(was.parts)} training files but {len(now.parts)} here; "
            "check that no fold is missing"
            for now, was in zip(sources, like.sources, strict=True)
            if len(was.parts) > len(now.parts) > 1
        ),
        any_scale=any_scale,
        converted=frozenset(s.name for s in like.sources if s.scale in ("logits", "ranks")),
    )


def _as_in_training(file: File, like: Schema) -> Columns | None:
    """Training settles what a few new rows could not."""
    single = [source for source in like.sources if source.kind != "classes"]
    if not single:
        return "classes"
    names = {name_key(s.name) for s in single}
    # Other sources may each have had one of the columns that this file has for its classes.
    are_classes = len(file.scores) > 1 and all(
        map(like.finder.find, without_score_word(file.scores))
    )
    if not are_classes or len(single) == len(like.sources):
        names |= {name_key(s.column) for s in single if s.column}
    return "sources" if all(name_key(column) in names for column in file.scores) else None


def _as_trained(source: Source, trained: Source, files: Sequence[File], like: Schema) -> Source:
    parts = []
    for part in source.parts:
        file, column = files[part.file], part.columns[0]
        for name in part.classes:
            like.finder.require(name, f"{file.name} scores the class")
        # A few scores may all be 0 or 1 by chance, which does not make them labels.
        by_chance = like.positive is not None and part.kind == "labels" and trained.kind != "labels"
        if by_chance and file.facts[column].numeric_share == 1:
            is_score = trained.kind == "lone" or trained.scale == "own"
            part = replace(part, kind="lone") if is_score or file.facts[column].is_marks else part
        parts.append(part)
    if like.positive and len({part.columns for part in parts}) == 1:  # not numbered by fold
        parts = [class_as_trained(part, trained, files, like) for part in parts]
    return replace(parts[0], folds=tuple(parts[1:])) if parts else source
