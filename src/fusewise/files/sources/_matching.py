"""The plan for files that follow the training files: the same sources, under the same names."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fusewise.data._coarse import all_sets
from fusewise.data._layout import Layout
from fusewise.data._predictions import Predictions
from fusewise.files.sources._classes import ClassFinder, class_text, in_order
from fusewise.files.sources._folds import FoldFiles, fold_files, merged
from fusewise.files.sources._grouping import Source, find_sources
from fusewise.files.sources._options import Columns, ReadOptions, SourceFormat, TrainingFormat
from fusewise.files.sources._pairing import name_sources, pair, said_pairs
from fusewise.files.sources._plan import Plan, format_of
from fusewise.files.sources._roles import File
from fusewise.files.sources._scores import with_scales
from fusewise.files.sources._sides import side_as_trained
from fusewise.files.sources._slips import doubt_confidence
from fusewise.files.sources._targets import LONE, target_sources
from fusewise.files.tables._cells import name_key
from fusewise.runtime._errors import InputError, quoted
from fusewise.tasks._task import Task


def bare_format(sources: Sequence[str], classes: Any, positive: int, named: bool) -> TrainingFormat:
    """What is known of training that did not come from files."""
    names = tuple(class_text(name) for name in classes)
    formats = tuple(SourceFormat(name) for name in sources)
    return TrainingFormat(formats, names, names[positive] if len(names) == 2 else None, named)


def training_format(task: Task, reading: Mapping[str, Any] | None) -> TrainingFormat:
    """How a model's files are read; `reading` is from `stored_format`, if it had files."""
    layout = task.layout
    columns, positive = (layout.classes, layout.positive) if len(layout.classes) > 1 else (LONE, 1)
    bare = bare_format(layout.sources, columns, positive, layout.named)
    own = reading["sources"] if reading else [{}] * len(layout.sources)
    sources = tuple(
        SourceFormat(name, scale=scale, **more)
        for name, scale, more in zip(layout.sources, layout.scales, own, strict=True)
    )
    context = {column.name: column.is_number for column in layout.context}
    bare = replace(bare, context=context, coarse=all_sets(layout.coarse))
    if not task.has_rivals:
        bare = replace(bare, task=task.name, grades=tuple(map(str, getattr(task, "grades", ()))))  # type: ignore[arg-type]
    if not reading:
        return replace(bare, sources=sources)
    settled = {
        "sources": sources,
        "classes": bare.classes if bare.task else in_order(bare.classes),
        "ignore": tuple(reading["ignore"]),
    }
    return replace(bare, **{**reading, **settled})


def stored_format(training: TrainingFormat, layout: Layout) -> dict[str, Any]:
    """As plain data, what the model's layout does not say already."""
    by_name = {source.name: source for source in training.sources}
    sources = [
        {"kind": by_name[name].kind, "column": by_name[name].column} for name in layout.sources
    ]
    said = ("classes", "positive", "named", "context", "coarse", "task", "grades")
    kept = {key: value for key, value in vars(training).items() if key not in said}
    return kept | {"sources": sources, "ignore": list(training.ignore)}


def with_classes(predictions: Predictions, own: Any) -> Predictions:
    """Put a model's `own` classes, which need not be text, in the place of their names."""
    if own is None or len(own) == 1 or predictions.classes is None:
        predictions.classes = None
    else:
        places = {class_text(label): place for place, label in enumerate(own)}
        predictions.classes = own[[places[name] for name in predictions.classes]]
    return predictions


def inherited(options: ReadOptions, training: TrainingFormat) -> ReadOptions:
    """The options for files that follow training, completed by those of training."""
    confidence = [s.column for s in training.sources if s.kind == "confidence" and s.column]
    return replace(
        options,
        group=None,
        fold=None,
        time=None,
        weight=None,
        by=(),
        id=options.id or training.id,
        target=options.target or training.target,
        columns=options.columns or training.columns,
        ignore=(*options.ignore, *training.ignore),
        allow_absent=options.allow_absent or training.allow_absent,
        confidence=(*options.confidence, *confidence),
        context=tuple(training.context),
        task=training.task,
        grades=training.grades,
    )


def matching_plan(files: Sequence[File], training: TrainingFormat, options: ReadOptions) -> Plan:
    classes = sorted(training.classes, key=lambda name: name == training.positive)
    finder = ClassFinder(classes, training.aliases, training.coarse)
    found, fault = _found(files, training, options)
    pairs, spare = _paired(found, files, training, options.pair)
    if fault and len(pairs) < len(training.sources):
        raise fault
    _check_pairs(pairs, spare, files, training, options.allow_absent)
    trained = [training.sources[n] for n in pairs]
    paired = list(pairs.values())
    if not training.task:
        paired = [_as_trained(pairs[n], training.sources[n], files, finder) for n in pairs]
    scales = [s.scale if s.kind or s.scale != "probabilities" else None for s in trained]
    by_place = dict(zip(pairs, with_scales(paired, files, options.scale, scales), strict=True))
    sources = tuple(by_place.get(n) for n in range(len(training.sources)))
    names = tuple(source.name for source in training.sources)
    converted = frozenset(s.name for s in training.sources if s.scale in ("logits", "ranks"))
    plan = Plan(names, sources, finder, options, converted, training.context)
    doubt_confidence(plan, files)
    return plan


def _found(
    files: Sequence[File], training: TrainingFormat, options: ReadOptions
) -> tuple[list[Source], InputError | None]:
    """The sources, and the fault of a file that may be there for its context alone."""
    # Columns without names follow the sorted classes, whichever is positive.
    finder = ClassFinder(training.classes, training.aliases, training.coarse)
    scales = {source.scale for source in training.sources}
    options = replace(options, scale="ranks") if "ranks" in scales else options
    found: list[Source] = []
    fault = None
    for n, file in enumerate(files):
        try:
            if file.scores and training.task:
                found += target_sources(n, file, training.classes, options)
            elif file.scores:
                found += find_sources(
                    n, file, finder, options, _hint(file, training), "own" in scales
                )
        except InputError as error:
            if not file.carried:
                raise
            fault = fault or error
    return found, fault


def _paired(
    found: list[Source], files: Sequence[File], training: TrainingFormat, said: Sequence[str]
) -> tuple[dict[int, Source], list[Source]]:
    """What goes with each source of training, and what is left over."""
    spare = name_sources(found, files)
    pairs = {
        place: replace(spare[first], folds=tuple(spare[n] for n in others))
        for place, (first, *others) in said_pairs(said, training.sources, spare, files).items()
    }
    # Files count as the folds of one model only where they do not pair one by one.
    folds = [group for group in fold_files(files) if _are_plainly_folds(group)]
    for groups in [[], folds] if folds else [[]]:
        wanted = [n for n in range(len(training.sources)) if n not in pairs]
        taken = {(part.file, part.columns) for own in pairs.values() for part in own.parts}
        free = [group for group in groups if not {n for n, _ in taken} & {*group.files}]
        if groups and not (wanted and free):
            break
        named = name_sources(merged(found, free, files), files)
        spare = [source for source in named if (source.file, source.columns) not in taken]
        if training.named:
            more = pair([training.sources[n] for n in wanted], [format_of(s) for s in spare])
        else:
            more = {n: n for n in range(len(spare)) if len(spare) == len(wanted)}
        pairs |= {wanted[place]: spare[other] for place, other in more.items()}
        spare = [source for n, source in enumerate(spare) if n not in more.values()]
    return pairs, spare


def _are_plainly_folds(group: FoldFiles) -> bool:
    counts = group.numbers[0] < 2 and group.numbers[-1] - group.numbers[0] < len(group.numbers)
    return group.is_worded or (counts and len(group.numbers) > 2)


def _hint(file: File, training: TrainingFormat) -> Columns | None:
    """Training settles what a few new rows could not."""
    kinds = {source.kind for source in training.sources}
    if kinds == {"classes"}:
        return "classes"
    single = [source for source in training.sources if source.kind != "classes"]
    names = {name_key(name) for s in single for name in (s.name, s.column or s.name)}
    if all(name_key(column) in names for column in file.scores):
        return "sources"
    return None


def _as_trained(
    source: Source, trained: SourceFormat, files: Sequence[File], finder: ClassFinder
) -> Source:
    parts = [_as_scores(part, trained, files, finder) for part in source.parts]
    if len({part.columns for part in parts}) == 1:  # or they are numbered after their folds
        parts = [side_as_trained(part, trained, files, finder) for part in parts]
    return replace(parts[0], folds=tuple(parts[1:]))


def _as_scores(
    source: Source, trained: SourceFormat, files: Sequence[File], finder: ClassFinder
) -> Source:
    table = files[source.file].table
    for name in source.classes:
        finder.require(name, f"{table.name} scores the class")
    # A few scores may all be 0 or 1 by chance, which does not make them labels.
    by_chance = source.kind == "labels" and trained.kind != "labels" and len(finder.classes) == 2
    if by_chance and table.is_numeric(source.columns[0]):
        values = table.numbers(source.columns[0])
        is_score = trained.kind == "lone" or trained.scale == "own"
        if is_score or not ((values < 0) | (values > 1)).any():
            return replace(source, kind="lone")
    return source


def _check_pairs(
    pairs: dict[int, Source],
    spare: Sequence[Source],
    files: Sequence[File],
    training: TrainingFormat,
    allow_absent: bool,
) -> None:
    names = [source.name for source in training.sources]
    missing = [name for n, name in enumerate(names) if n not in pairs]
    if missing and not training.named:
        raise InputError(
            f"The files hold {len(pairs) + len(spare)} sources, but the model was fitted on "
            f"{len(names)} without names. Give the same sources in the same order."
        )
    used = {part.file for source in pairs.values() for part in source.parts}
    unused = [f.name for n, f in enumerate(files) if n not in used and f.scores and not f.carried]
    if missing and spare:
        example = shlex.quote(f"{missing[0]}={spare[0].name}")
        raise InputError(
            f"The source {quoted(missing)} of training does not clearly pair with "
            f"{quoted([source.name for source in spare])} in {files[spare[0].file].name}. "
            f"Say which goes with which, as in --pair {example}; a * on the right averages "
            "several."
        )
    if missing and not allow_absent:
        raise InputError(
            f"No file pairs with the source {quoted(missing)} of training, nor does any column in "
            f"{quoted([file.name for file in files])}. Add its scores, or pass --allow-absent."
        )
    if unused:
        raise InputError(
            f"{unused[0]} pairs with none of the sources of training, {quoted(names)}. "
            "Leave it out, or fit again with its training file."
        )
