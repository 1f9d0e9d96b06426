"""The plan for files that follow the training files: the same sources, under the same names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fusewise.files.sources._classes import ClassFinder, class_text
from fusewise.files.sources._grouping import Source, find_sources
from fusewise.files.sources._options import Columns, ReadOptions, SourceFormat, TrainingFormat
from fusewise.files.sources._pairing import name_sources, pair
from fusewise.files.sources._plan import Plan, format_of
from fusewise.files.sources._roles import File
from fusewise.files.sources._scores import with_scales
from fusewise.files.tables._cells import name_key
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._errors import InputError, quoted


def bare_format(sources: Sequence[str], classes: Any, positive: int, named: bool) -> TrainingFormat:
    """What is known of training that did not come from files."""
    names = tuple(class_text(name) for name in classes)
    formats = tuple(SourceFormat(name) for name in sources)
    return TrainingFormat(formats, names, names[positive] if len(names) == 2 else None, named)


def with_classes(predictions: Predictions, own: Any) -> Predictions:
    """Put a model's `own` classes, which need not be text, in the place of their names."""
    if own is None or predictions.classes is None:
        predictions.classes = None
    else:
        places = {class_text(label): place for place, label in enumerate(own)}
        predictions.classes = own[[places[name] for name in predictions.classes]]
    return predictions


def inherited(options: ReadOptions, training: TrainingFormat) -> ReadOptions:
    """The options, completed by those of training."""
    return replace(
        options,
        id=options.id or training.id,
        target=options.target or training.target,
        columns=options.columns or training.columns,
        ignore=(*options.ignore, *training.ignore),
        allow_absent=options.allow_absent or training.allow_absent,
    )


def matching_plan(
    files: Sequence[File],
    training: TrainingFormat,
    options: ReadOptions,
) -> Plan:
    classes = sorted(training.classes, key=lambda name: name == training.positive)
    finder = ClassFinder(classes, training.aliases)
    found: list[Source] = []
    ranked = any(source.scale == "ranks" for source in training.sources)
    finding = replace(options, scale="ranks") if ranked else options
    whole = any(source.scale == "own" for source in training.sources)
    for number, file in enumerate(files):
        # Without a header, columns follow the sorted classes, whichever is positive.
        in_file = finder if file.table.has_header else ClassFinder(training.classes)
        found += find_sources(number, file, in_file, finding, _hint(file, training), whole)
    found = name_sources(found, files)
    if training.named:
        pairs = pair(training.sources, [format_of(source) for source in found])
    else:
        pairs = {n: n for n in range(len(found)) if len(found) == len(training.sources)}
    _check_pairs(pairs, found, files, training, options.allow_absent)
    paired = [_as_trained(found[pairs[n]], training.sources[n], files, finder) for n in pairs]
    trained = [training.sources[n] for n in pairs]
    scales = [s.scale if s.kind or s.scale != "probabilities" else None for s in trained]
    by_place = dict(zip(pairs, with_scales(paired, files, options.scale, scales), strict=True))
    sources = tuple(by_place.get(n) for n in range(len(training.sources)))
    names = tuple(source.name for source in training.sources)
    converted = frozenset(s.name for s in training.sources if s.scale in ("logits", "ranks"))
    return Plan(names, sources, finder, options, converted)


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
    pairs: dict[int, int],
    found: Sequence[Source],
    files: Sequence[File],
    training: TrainingFormat,
    allow_absent: bool,
) -> None:
    names = [source.name for source in training.sources]
    if not training.named and not pairs:
        raise InputError(
            f"The files hold {len(found)} sources, but the model was fitted on {len(names)} "
            "without names. Give the same sources in the same order."
        )
    missing = [name for n, name in enumerate(names) if n not in pairs]
    spare = [source for n, source in enumerate(found) if n not in pairs.values()]
    used = {found[n].file for n in pairs.values()}
    unused = [file.name for n, file in enumerate(files) if n not in used]
    if missing and spare:
        raise InputError(
            f"The source {quoted(missing)} of training does not clearly pair with "
            f"{quoted([source.name for source in spare])} in {files[spare[0].file].name}. "
            "Give each source's files or columns a name in common, as in oof_xgb and pred_xgb."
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
