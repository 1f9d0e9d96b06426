"""`Plan`: what a set of prediction files holds, settled once from their first rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fusewise.data._forms import Stacked
from fusewise.data._predictions import Predictions
from fusewise.data._scales import Scale, is_within
from fusewise.files.sources._classes import (
    ClassFinder,
    check_class_count,
    class_text,
    in_order,
    without_shared_start,
)
from fusewise.files.sources._folds import FoldFiles, fold_files, merged
from fusewise.files.sources._grouping import Source, find_sources, hard_classes
from fusewise.files.sources._join import Join, disjoint
from fusewise.files.sources._labels import read_carried
from fusewise.files.sources._options import Columns, ReadOptions, SourceFormat
from fusewise.files.sources._pairing import name_sources
from fusewise.files.sources._roles import File
from fusewise.files.sources._scores import known_classes, read_scores, with_scales
from fusewise.files.sources._sides import positive_last, with_named_sides, with_opposite_sides
from fusewise.files.sources._targets import target_sources
from fusewise.files.tables._cells import INDEX, name_key
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, quoted


@dataclass(frozen=True)
class Plan:
    """The sources in the order of `names`, None where absent. The positive class comes last."""

    names: tuple[str, ...]
    sources: tuple[Source | None, ...]
    finder: ClassFinder
    options: ReadOptions
    converted: frozenset[str] = frozenset()  # the sources that were logits or ranks in training
    # Whether each column of context holds numbers; None leaves that to its cells.
    context: Mapping[str, bool | None] = field(default_factory=dict)

    @property
    def positive(self) -> str | None:
        return self.finder.classes[1] if len(self.finder.classes) == 2 else None

    @property
    def parts(self) -> list[Source]:
        """Every source in each of its files."""
        return [part for source in self.sources if source for part in source.parts]

    def stacks(self, files: Sequence[File]) -> list[FoldFiles]:
        """The folds of one source that hold different rows."""
        folded = {tuple(part.file for part in s.parts) for s in self.sources if s and s.folds}
        groups = [group for group in fold_files(files) if group.files in folded]
        return disjoint(groups, files, self.options.allow_absent)

    def read(self, files: Sequence[File], join: Join, planar: bool = False) -> Predictions:
        """The scores of the joined rows, without their ids. `planar` keeps each column together."""
        classes, coarse = self.finder.scored, self.finder.coarse or None
        scores = read_scores(self.sources, files, join, self.finder, self.options, planar)
        known = np.array([known_classes(source, self.finder) for source in self.sources])
        # As with lone columns, a combiner then takes the last class for the positive one.
        lone = np.full(len(self.names), len(classes) == 2 and self.options.task != "multilabel")
        form = Stacked(scores, lone, scales=tuple(map(self._declared, self.names, self.sources)))
        context = read_carried(files, join, self.context, "--context")
        return Predictions(
            form, sources=self.names, classes=classes, known=known, context=context, coarse=coarse
        )

    def _declared(self, name: str, source: Source | None) -> Scale | None:
        """The scale that a source is known to have come on."""
        if source and source.scale != "probabilities":
            return None if source.scale == "own" else source.scale
        is_known = self.options.scale == "probabilities" or name in self.converted
        return "probabilities" if is_known else None

    def with_own_scales(self, scores: Floats) -> "Plan":
        """Mark the sources whose `scores`, as read, cannot be probabilities."""
        if is_within(scores):
            return self
        sources = [
            source and (source if is_within(scores[:, n]) else replace(source, scale="own"))
            for n, source in enumerate(self.sources)
        ]
        return replace(self, sources=tuple(sources))


def format_of(source: Source) -> SourceFormat:
    columns = {own for part in source.parts for own in part.columns[part.kind == "confidence" :]}
    column = columns.pop() if len(columns) == 1 else None
    return SourceFormat(source.name, source.kind, source.scale, column)


def id_name(files: Sequence[File]) -> str | None:
    """The name under which the ids are written."""
    first = next((file for file in files if file.id), None)
    if first is None:
        return None
    return "id" if first.id == INDEX or not first.table.has_header else first.id


def make_plan(
    files: Sequence[File],
    rows: Join,
    folds: Sequence[FoldFiles],
    finder: ClassFinder | None,
    options: ReadOptions,
    strict: bool,
) -> Plan:
    """The plan for files that stand alone. `finder` has the classes of their labels, if any.

    Unless `strict`, it may stay open which class a lone column scores.
    """
    scored = [(number, file) for number, file in enumerate(files) if file.scores]
    if not scored:
        raise InputError(f"{files[0].name} has no column of scores. Add the predictions' files.")
    found = {n: find_sources(n, file, finder, options, None) for n, file in scored}
    if finder is None:
        for n, file in scored:
            if found[n][0].kind != "classes" and (hint := _hint(file, files, found, options)):
                found[n] = find_sources(n, file, None, options, hint)
    sources = [source for own in found.values() for source in own]
    if finder is None:
        sources = with_opposite_sides(sources, files, rows, options, strict)
        sources, classes = _own_classes(sources, files, options)
    else:
        unseen = {name for source in sources for name in source.classes} - set(finder.scored)
        classes = (*finder.classes, *sorted(unseen))
    classes = tuple(name for name in classes if name not in options.coarse)
    require = ClassFinder(classes).require
    coarse = {
        name: tuple(require(member, f"--coarse {name} lists") for member in members)
        for name, members in options.coarse.items()
    }
    classes = positive_last(in_order(classes), sources, files, options.positive, strict)
    sources = name_sources(merged(sources, folds, files), files)
    sources = with_scales(sources, files, options.scale)
    names = tuple(source.name for source in sources)
    finder = ClassFinder(classes, finder.aliases if finder else {}, coarse)
    return Plan(names, tuple(sources), finder, options, context=dict.fromkeys(options.context))


def target_plan(
    files: Sequence[File], folds: Sequence[FoldFiles], columns: Sequence[str], options: ReadOptions
) -> Plan:
    """The plan for a task other than plain classes, whose scores have these `columns`."""
    scored = [(number, file) for number, file in enumerate(files) if file.scores]
    found = [own for n, file in scored for own in target_sources(n, file, columns, options)]
    if all(source.worth for source in found):
        return target_plan(files, folds, options.grades, options)
    sources = tuple(
        with_scales(name_sources(merged(found, folds, files), files), files, options.scale)
    )
    return Plan(tuple(source.name for source in sources), sources, ClassFinder(columns), options)


def _hint(
    file: File, files: Sequence[File], found: dict[int, list[Source]], options: ReadOptions
) -> Columns | None:
    """Without labels, columns are classes if another file shows columns so named to be."""
    own = set(map(name_key, file.scores))
    if options.columns or len(own) < 2:
        return None
    twins = [n for n in found if files[n] is not file and own <= {*map(name_key, files[n].scores)}]
    if any(found[n][0].kind == "classes" for n in twins):
        return "classes"
    if twins and all(source.kind == "lone" for source in found[twins[0]]):
        raise InputError(
            f"{file.name} and {files[twins[0]].name} both have the columns {quoted(file.scores)}, "
            "which do not sum to 1. Say what they are with --columns classes or --columns sources."
        )
    return None


def _own_classes(
    sources: list[Source], files: Sequence[File], options: ReadOptions
) -> tuple[list[Source], tuple[str, ...]]:
    """Without labels, the classes are those that the columns and the hard labels name."""
    by_class = [source for source in sources if source.kind == "classes"]
    counts = Counter(name_key(name) for source in by_class for name in source.classes)
    if len(by_class) > 1 and max(counts.values()) == 1:  # as in xgb_cat and svm_cat
        sources = [
            replace(s, classes=tuple(without_shared_start(s.classes))) if s in by_class else s
            for s in sources
        ]
    spelled = {name: name for coarse, own in options.coarse.items() for name in (coarse, *own)}
    for source in sorted(sources, key=lambda source: source.kind != "classes"):
        own = source.classes
        if source.is_labels:
            own = tuple(hard_classes(files[source.file].table, source.columns[0]))
        finder = ClassFinder(list(spelled))
        new = [name for name in sorted(own) if not finder.find(name)]
        if spelled and own and len(new) == len(own) and source.kind == "classes":
            raise InputError(
                f"{files[source.file].name} scores the classes {quoted(own)}, but the other files "
                f"score {quoted(spelled)}. Spell each class the same way everywhere."
            )
        spelled.update(zip(new, new, strict=True))
    lone = next((source for source in sources if source.kind == "lone"), None)
    if lone and len(spelled) > 2:
        if not set(hard_classes(files[lone.file].table.slice(0, 1000), lone.columns[0])) <= {
            *spelled
        }:
            raise InputError(
                f"{files[lone.file].name} has one score a row, which serves two classes, but the "
                f"other files have {quoted(spelled)}. Give it a column for each class."
            )
        sources = [replace(s, kind="labels") if s.kind == "lone" else s for s in sources]
    if not spelled:
        named = class_text(options.positive or "1")
        return sources, ("0", "1") if named in ("0", "1") else (f"not {named}", named)
    if len(spelled) < 2:
        raise InputError(
            f"{files[0].name} predicts one class only, {quoted(spelled)}. Give training files "
            "with labels, so that the classes are known."
        )
    check_class_count(files[0].name, len(spelled))
    finder = ClassFinder(list(spelled))
    respelled = [tuple(finder.require(name, "") for name in s.classes) for s in sources]
    sources = [replace(s, classes=c) for s, c in zip(sources, respelled, strict=True)]
    return with_named_sides(sources, finder.classes), finder.classes
