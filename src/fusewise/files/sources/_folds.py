"""Files that each hold one fold of a model, such as oof_xgb_fold0.csv and oof_xgb_fold1.csv."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import product

import polars as pl

from fusewise.files.sources._columns import File, FoldFiles
from fusewise.files.sources._join import ids_of, refuse_duplicates
from fusewise.files.sources._schema import Schema, Source
from fusewise.files.tables._cells import name_key
from fusewise.files.tables._ids import loosely
from fusewise.runtime._errors import InputError, quoted

_NUMBER = r"(\d{1,3})(?:[ _-]?of[ _-]?\d+)?(?!\.?\d)"
_FOLD = re.compile(rf"[ _.-]?(?:k?fold|(?<![a-z])(?:split|cv|f))[ _.-]?{_NUMBER}", re.IGNORECASE)
_LAST_NUMBER = re.compile(rf"[ _-]?(?<![\dv.]){_NUMBER}(?=\D*$)", re.IGNORECASE)
# Each fold's name may carry its own score or time.
_STAMP = re.compile(r"[ _-]?(\d+\.\d+|(\d{8,}|\d{4}-\d\d-\d\d)([_T-]\d\d+)*)")


def fold_files(files: Sequence[File]) -> list[FoldFiles]:
    free = {n: file.name for n, file in enumerate(files) if file.scores}
    found = []
    for stamped, pattern in product((True, False), (_FOLD, _LAST_NUMBER)):
        alike = defaultdict(list)
        for n, name in free.items():
            plain = _STAMP.sub("", name) if stamped else name
            if numbers := pattern.findall(plain):
                alike[pattern.sub("", plain)].append((int(numbers[-1]), n))
        for name, members in alike.items():
            folds, places = zip(*sorted(members), strict=True)
            if 1 < len(folds) == len(set(folds)):
                found.append(FoldFiles(name, places, folds, pattern is _FOLD))
                free = {n: name for n, name in free.items() if n not in places}
    return found


def with_stacks(
    files: Sequence[File], allow_absent: bool, among: Collection[tuple[int, ...]] | None = None
) -> list[File]:
    """Mark the numbered files that hold different rows, as folds do. `among` limits the groups."""
    stacks: dict[int, FoldFiles] = {}
    for group in fold_files(files):
        members = [files[number] for number in group.files]
        # Where sources may be absent, site_1 and site_2 may well be two.
        may_be = all(file.id for file in members) and (group.is_worded or not allow_absent)
        if may_be and (among is None or group.files in among) and _disjoint(members, allow_absent):
            stacks |= dict.fromkeys(group.files, group)
    return [replace(file, stack=stacks.get(file.number)) for file in files]


def stacked(schema: Schema, files: Sequence[File]) -> list[File]:
    """A source's files are put end to end if they hold different rows, and else averaged."""
    folded = {tuple(part.file for part in source.parts) for source in schema.sources}
    return with_stacks(files, schema.options.allow_absent, among=folded)


def _disjoint(files: Sequence[File], allow_absent: bool) -> bool:
    if ids_of(files[0]).equals(ids_of(files[1])):
        return False
    first, second = (loosely(ids_of(file)) for file in files[:2])
    if 2 * first.is_in(second.implode()).sum() >= min(len(first), len(second)):
        return False  # the same rows, however they are spelled
    ids = pl.concat(map(ids_of, files))
    shared = ids.filter(ids.is_duplicated())
    if shared.is_empty() or allow_absent:
        return shared.is_empty()
    for file in files:
        refuse_duplicates(file, ids_of(file))
    one, other, *_ = (file.name for file in files if shared[0] in ids_of(file))
    raise InputError(
        f"{one} and {other} seem to be folds of one model, but both have the id "
        f"{quoted(shared[:1])}. Keep each row in the one fold that did not train on it."
    )


def merged(
    sources: Sequence[Source], groups: Iterable[FoldFiles | None], files: Sequence[File]
) -> list[Source]:
    """The sources, with those of each group's files made one."""
    by_file: dict[int, list[Source]] = defaultdict(list)
    for source in sources:
        by_file[source.file].append(source)
    for group in filter(None, groups):
        first, *others = folds = [_by_name(by_file[n]) for n in group.files]
        for n, named in zip(group.files, folds, strict=True):
            if named.keys() != first.keys():
                raise InputError(
                    f"{files[group.files[0]].name} and {files[n].name} are folds of one model, but "
                    f"have the columns {quoted(files[group.files[0]].scores)} and "
                    f"{quoted(files[n].scores)}. Save every fold alike."
                )
            by_file[n] = []
        by_file[group.files[0]] = [
            replace(
                source,
                name=_FOLD.sub("", source.name),
                folds=tuple(named[key] for named in others),
                path=group.name,
            )
            for key, source in first.items()
        ]
    return [source for held in by_file.values() for source in held]


def _by_name(sources: list[Source]) -> dict[str, Source]:
    return {name_key(_FOLD.sub("", s.name)) if sources[1:] else "": s for s in sources}
