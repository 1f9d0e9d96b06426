"""Files that each hold one fold of a model, such as oof_xgb_fold0.csv and oof_xgb_fold1.csv."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from fusewise.files.sources._grouping import Source
from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import name_key
from fusewise.runtime._errors import InputError, quoted

_NUMBER = r"(\d{1,3})(?:[ _-]?of[ _-]?\d+)?(?!\.?\d)"
_FOLD = re.compile(rf"[ _.-]?(?:k?fold|(?<![a-z])(?:split|cv|f))[ _.-]?{_NUMBER}", re.IGNORECASE)
_LAST_NUMBER = re.compile(rf"[ _-]?(?<![\dv.]){_NUMBER}(?=\D*$)", re.IGNORECASE)
# Each fold's name may carry its own score or time.
_STAMP = re.compile(r"[ _-]?(\d+\.\d+|(\d{8,}|\d{4}-\d\d-\d\d)([_T-]\d\d+)*)")


class FoldFiles(NamedTuple):
    """Files whose names differ only in a number, and the name that is left without it."""

    name: str
    files: tuple[int, ...]
    numbers: tuple[int, ...]
    is_worded: bool  # whether the names call the number a fold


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
            own, places = zip(*sorted(members), strict=True)
            if 1 < len(own) == len(set(own)):
                found.append(FoldFiles(name, places, own, pattern is _FOLD))
                free = {n: name for n, name in free.items() if n not in places}
    return found


def merged(
    sources: Sequence[Source], groups: Sequence[FoldFiles], files: Sequence[File]
) -> list[Source]:
    """The sources, with those of each group's files made one."""
    by_file: dict[int, list[Source]] = defaultdict(list)
    for source in sources:
        by_file[source.file].append(source)
    for group in groups:
        first, *others = folds = [_by_name(by_file[n]) for n in group.files]
        for n, own in zip(group.files, folds, strict=True):
            if own.keys() != first.keys():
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
                folds=tuple(own[key] for own in others),
                path=group.name,
            )
            for key, source in first.items()
        ]
    return [source for own in by_file.values() for source in own]


def _by_name(sources: list[Source]) -> dict[str, Source]:
    return {name_key(_FOLD.sub("", s.name)) if sources[1:] else "": s for s in sources}
