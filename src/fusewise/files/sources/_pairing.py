"""Naming sources after their files or columns, and finding each again among other files."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from fusewise.files.sources._columns import File, FoldFiles
from fusewise.files.sources._folds import fold_files, merged
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._schema import Schema, Source
from fusewise.files.tables._paths import at_home
from fusewise.runtime._errors import InputError, quoted

_OUT_OF_FOLD = r"out[\s_.-]?of[\s_.-]?folds?"
_STAGES = (
    rf"{_OUT_OF_FOLD}|oofs?|train(?:ing)?|val|valid|validation|holdout|tests?|subs?|submissions?"
    "|preds?|predictions?"
)
_VALUES = "p|y|probs?|probas?|probability|probabilities|scores?|logits?|ranks?|target|labels?"
_SUFFIX = re.compile(
    r"(\.(csv|tsv|txt|tab|parquet|pq|xlsx|xls|ods|np[yz]|jsonl?|ndjson))?(\.gz)?$", re.IGNORECASE
)

_MOST_GUESSES = 10_000

Words = tuple[str, ...]


def _without(words: str, text: str) -> str:
    pattern = rf"(?:^|[\s_.-]+)(?:{words})(?=$|[\s_.-])"
    return re.sub(pattern, "", text, flags=re.IGNORECASE).strip(" _.-")


def _words(text: str | None) -> Words:
    """What tells a name from others: oof_XGB-2 and xgb2_prob both give ("xgb", "2")."""
    parts = re.findall(r"\d+\.\d+|\d+|[^\W\d_]+", re.sub(_OUT_OF_FOLD, "", (text or "").casefold()))
    return tuple(part for part in parts if not re.fullmatch(f"{_STAGES}|{_VALUES}", part))


def name_sources(sources: Sequence[Source], files: Sequence[File]) -> list[Source]:
    """Name each source by the shortest description that no other shares."""
    per_file = Counter(source.file for source in sources)
    choices = [_names(s, files[s.file], per_file[s.file] == 1) for s in sources]
    while True:
        counts = Counter(names[0] for names in choices)
        clashing = [names for names in choices if counts[names[0]] > 1 and len(names) > 1]
        if not clashing:
            return [replace(s, name=names[0]) for s, names in zip(sources, choices, strict=True)]
        for names in clashing:
            del names[0]


def _names(source: Source, file: File, alone: bool) -> list[str]:
    path = Path(source.path or file.name)
    stem = _SUFFIX.sub("", path.name) or "model"  # as of fold0.csv and fold1.csv
    core = _without(f"{_STAGES}|probs?|probas?|logits", stem)
    if re.fullmatch(r"frame( \d+)?", core):  # which says less than the name of a column
        stem, core = core, ""
    folders = (_without(_STAGES, parent.name) for parent in path.parents)
    folder = next(filter(None, folders), "")
    column = source.name if file.table.has_header else f"column {source.name}"
    short = _without(_STAGES, column)
    if not alone:
        column = column or "+".join(source.columns)
        short = short if _is_telling(short) else column
        return [short, f"{core or folder or stem}/{short}", column, f"{file.name}/{column}"]
    short = short if file.table.has_header and _is_telling(column) else ""
    placed = [f"{folder}/{core}" if core else folder] if folder else []
    return [core or short or stem, *placed, stem, file.name]


def _is_telling(name: str) -> bool:
    return any(not word.isdigit() for word in _words(name))


def paired(
    found: list[Source],
    files: Sequence[File],
    like: Schema,
    options: ReadOptions,
    fault: InputError | None,
) -> list[Source]:
    """For each source of `like`, the one that goes with it. `fault` may be why one is missing."""
    spare, names = name_sources(found, files), [source.name for source in like.sources]
    # Sources that the fit did not keep are paired too, so that none is taken for one that it did.
    offered = [*like.sources, *(Source(-1, None, (), name=name) for name in like.unkept)]
    pairs = {
        place: replace(spare[first], folds=tuple(spare[n] for n in others))
        for place, (first, *others) in _said(options.pair, offered, spare, files).items()
    }
    # Files count as the folds of one model only where they do not pair one by one.
    folds = list(filter(_are_plainly_folds, fold_files(files)))
    for groups in ([], folds):
        wanted = [n for n in range(len(offered)) if n not in pairs]
        taken = {(part.file, part.columns) for source in pairs.values() for part in source.parts}
        free = [group for group in groups if not {n for n, _ in taken} & {*group.files}]
        named = name_sources(merged(found, free, files), files)
        spare = [source for source in named if (source.file, source.columns) not in taken]
        if like.named:
            more = _pair([offered[n] for n in wanted], spare)
        else:
            more = {n: n for n in range(len(spare)) if len(spare) == len(wanted)}
        pairs |= {wanted[place]: spare[other] for place, other in more.items()}
        spare = [source for n, source in enumerate(spare) if n not in more.values()]
        if len(pairs) == len(offered) or not folds:
            break
    if missing := [name for n, name in enumerate(names) if n not in pairs]:
        if fault:
            raise fault
        if spare or not (like.named and options.allow_absent):
            raise _unpaired(missing, spare, files, like)
    used = {part.file for source in pairs.values() for part in source.parts}
    if unused := [f.name for f in files if f.number not in used and f.scores and not f.carried]:
        raise InputError(
            f"{unused[0]} pairs with none of the sources of training, {quoted(names)}. "
            "Leave it out, or fit again with its training file."
        )
    return [replace(pairs.get(n, Source(-1, None, ())), name=name) for n, name in enumerate(names)]


def _are_plainly_folds(group: FoldFiles) -> bool:
    counts = group.numbers[0] < 2 and group.numbers[-1] - group.numbers[0] < len(group.numbers)
    return group.is_worded or (counts and len(group.numbers) > 2)


def _unpaired(
    missing: list[str], spare: Sequence[Source], files: Sequence[File], like: Schema
) -> InputError:
    if not like.named:
        return InputError(
            f"The files hold {len(like.sources) - len(missing) + len(spare)} sources, but the "
            f"model was fitted on {len(like.sources)} without names. Give the same sources in the "
            "same order."
        )
    if not spare:
        return InputError(
            f"No file pairs with the source {quoted(missing)} of training, nor does any column in "
            f"{quoted([file.name for file in files])}. Add its scores, or pass --allow-absent."
        )
    return InputError(
        f"The source {quoted(missing)} of training does not clearly pair with "
        f"{quoted([source.name for source in spare])} in {files[spare[0].file].name}. Say which "
        f"goes with which, as in --pair {shlex.quote(f'{missing[0]}={spare[0].name}')}; a * on "
        "the right averages several."
    )


def _pair(wanted: Sequence[Source], found: Sequence[Source]) -> dict[int, int]:
    """For each wanted source that is clearly among `found`, its place there."""
    by_name = _matches(wanted, found, lambda source: source.name)
    by_name = _add(by_name, _matches(wanted, found, lambda source: _words(source.name)))
    by_column = _matches(wanted, found, _column_words)
    for place, other in by_column.items():
        if by_name.get(place, other) != other:
            raise InputError(
                f"The source {quoted([wanted[place].name])} goes with "
                f"{quoted([found[by_name[place]].name])} by the name of its file, but with "
                f"{quoted([found[other].name])} by that of its column. Settle it with --pair."
            )
    pairs = _add(by_name, by_column)
    pairs = _add(pairs, _overlaps(wanted, found, set(pairs), set(pairs.values())))
    if len(wanted) == len(found) == 1 and not (_words(wanted[0].name) and _words(found[0].name)):
        return {0: 0}
    return pairs


def _said(
    said: Sequence[str],
    wanted: Sequence[Source],
    found: Sequence[Source],
    files: Sequence[File],
) -> dict[int, list[int]]:
    """For each source that --pair names, the places in `found` of those that go with it."""
    pairs: dict[int, list[int]] = {}
    for text in said:
        cuts = [(text[: cut.start()], text[cut.end() :]) for cut in re.finditer("=", text)]
        known = [(place, test) for train, test in cuts if (place := _place(train, wanted)) >= 0]
        if not known:
            raise InputError(
                f"--pair {quoted([text])} names no source of training. Write TRAIN=TEST, where "
                f"TRAIN is one of {quoted([source.name for source in wanted])}."
            )
        place, test = known[0]
        places = [n for n, source in enumerate(found) if source.name == test] or [
            n for n, source in enumerate(found) if _is_called(test, source, files[source.file])
        ]
        if not places or (len(places) > 1 and "*" not in test):
            raise InputError(
                f"--pair {quoted([text])} names {len(places) or 'none'} of the sources in the new "
                f"files. After = write one of {quoted([source.name for source in found])}."
            )
        if twice := [n for each in pairs.values() for n in each if n in places]:
            raise InputError(f"--pair names {quoted([found[twice[0]].name])} twice. Name it once.")
        pairs.setdefault(place, []).extend(places)
    return pairs


def _place(text: str, wanted: Sequence[Source]) -> int:
    """Of the source with this name, or named after this file or column; -1 if there is none."""
    path = Path(_SUFFIX.sub("", text))
    for fits in (
        lambda source: text == source.name,
        lambda source: text == source.column,
        lambda source: _words(source.name) == _words(path.name) != (),
        lambda source: _words(source.name) == _words(f"{path.parent.name} {path.name}"),
    ):
        if len(places := [n for n, source in enumerate(wanted) if fits(source)]) == 1:
            return places[0]
    return -1


def _is_called(text: str, source: Source, file: File) -> bool:
    path = Path(file.name)
    names = (source.name, *source.columns[-1:], str(path), path.name, _SUFFIX.sub("", path.name))
    pattern = ".*".join(map(re.escape, str(at_home(text)).split("*")))
    return any(re.fullmatch(pattern, name) for name in names)


def _column_words(source: Source) -> Words:
    return _words(source.column) if _is_telling(source.column or "") else ()


def _add(pairs: dict[int, int], more: dict[int, int]) -> dict[int, int]:
    taken = set(pairs.values())
    return {**{w: f for w, f in more.items() if f not in taken}, **pairs}


def _matches(
    wanted: Sequence[Source],
    found: Sequence[Source],
    key: Callable[[Source], object],
) -> dict[int, int]:
    """Pairs with a key that occurs once on each side."""

    def unique(sources: Sequence[Source]) -> dict[object, int]:
        keys = [key(source) for source in sources]
        counts = Counter(keys)
        return {each: place for place, each in enumerate(keys) if each and counts[each] == 1}

    there = unique(found)
    return {place: there[each] for each, place in unique(wanted).items() if each in there}


def _overlaps(
    wanted: Sequence[Source], found: Sequence[Source], done: set[int], taken: set[int]
) -> dict[int, int]:
    """Pairs whose names share words that no other has, and contradict each other in none."""
    if not 0 < (len(wanted) - len(done)) * (len(found) - len(taken)) <= _MOST_GUESSES:
        return {}
    left, right = _descriptions(wanted, found), _descriptions(found, wanted)
    links = {
        (w, f)
        for w in set(range(len(wanted))) - done
        for f in set(range(len(found))) - taken
        for one in left[w]
        for other in right[f]
        if _agree(one, other)
        and _singles_out(one & other, left)
        and _singles_out(one & other, right)
    }
    lefts, rights = Counter(w for w, _ in links), Counter(f for _, f in links)
    return {w: f for w, f in links if lefts[w] == rights[f] == 1}


def _descriptions(sources: Sequence[Source], others: Sequence[Source]) -> list[list[set[str]]]:
    """The words of each source's name, without those that only mark its side, and of its column."""
    names = [set(_words(source.name)) for source in sources]
    common = set.intersection(*names) if len(names) > 1 else set()
    common -= {word for other in others for word in _words(other.name)}
    return [[each - common, set(_column_words(s))] for each, s in zip(names, sources, strict=True)]


def _agree(one: set[str], other: set[str]) -> bool:
    """One says no more than the other, scores and dates aside."""
    spare = [
        {word for word in each if not re.fullmatch(r"\d+\.\d+|\d{4,}", word)}
        for each in (one - other, other - one)
    ]
    return bool(one & other) and not all(spare)


def _singles_out(words: set[str], descriptions: list[list[set[str]]]) -> bool:
    return sum(any(words <= each for each in source) for source in descriptions) == 1
