"""A table of judged answers, and files of their gold, as `Judged`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fusewise.data._keys import label_key
from fusewise.evaluation.estimate._judged import Judged
from fusewise.files.tables._cells import INDEX, Table
from fusewise.files.tables._ids import ids_in, spelled_as
from fusewise.files.votes._export import Export
from fusewise.files.votes._roles import (
    Naming,
    Roles,
    check_not_transposed,
    check_one_answer,
    find_roles,
    gold_columns,
)
from fusewise.files.votes._tools import read_any
from fusewise.files.votes._verdicts import Column, Meaning, meaning_of
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._printable import counted
from fusewise.scoring._judges import Scores

_MOST_SYSTEMS = 1000


class JudgedFile(NamedTuple):
    """`shown` has a row for each of `judged`, with what a person needs to label it."""

    judged: Judged
    shown: pl.DataFrame
    account: str


def read_judged(
    given: Any,
    gold_files: Sequence[Any],
    naming: Naming,
    *,
    question: str | None,
    positive: Any,
    scale: Sequence[float] | None,
) -> JudgedFile:
    """Several rows or labels for one answer, as from repeated runs or people, give their mean."""
    table = _read(given, "", question)
    roles = find_roles(table, naming)
    keys = {name: table.filled(name, "name") for name in roles.keys}
    if roles.item:
        items = ids_in(table, roles.item)
        keys[roles.item] = spelled_as(items, items)
    if INDEX in keys:
        keys["row"] = keys.pop(INDEX)
    if roles.item is None:
        keys["row"] = pl.Series(np.arange(1, len(table) + 1)).cast(pl.String)
    systems, codes = _coded_keys(table, roles, keys)
    answer, first = _answers(codes)
    if len(first) < len(table):
        check_one_answer(table, roles)

    in_long = _rows_by_judge(table, roles)
    labels = [(Column(table, name), answer) for name in roles.gold]
    if roles.long:
        people = [in_long.pop(person) for person in roles.people]
        labels += [(Column(table, roles.long[1], rows), answer[rows]) for rows in people]
    for file in gold_files:
        ids = {name: table.text(name) for name in roles.ids}
        labels += _gold_of(_read(file, "gold", question), keys, ids, answer)
    if not labels:
        check_not_transposed(table)
    meaning = meaning_of([column for column, _ in labels], positive, scale, roles)
    gold = np.full(len(first), np.nan)
    if labels:
        values = np.concatenate([meaning.of_gold(column) for column, _ in labels])
        found = _averaged(np.concatenate([rows for _, rows in labels]), values)
        gold[found.rows] = found.values
    judges = _judges(table, roles, naming, in_long, meaning, answer)

    system, item = codes[0][first], codes[2][first]
    opponent = None if codes[1] is None else codes[1][first]
    judged = Judged(systems, system, opponent, item, gold, judges, meaning.scale, meaning.positive)
    texts = [name for name in roles.others if name not in judges and _is_text(table, name)]
    columns = keys | {name: table.cells(name) for name in roles.ids + ([] if roles.long else texts)}
    shown = pl.DataFrame({name: cells.gather(first) for name, cells in columns.items()})
    unused = [name for name in roles.others if name not in judges]
    return JudgedFile(judged, shown, _account(table, roles, judged, unused))


def _read(given: Any, role: str, question: str | None) -> Table:
    if isinstance(given, dict | list):  # of columns, or of records
        given = pl.DataFrame(given, strict=False, infer_schema_length=None)
    found = read_any(given, role, question)
    return found.as_judged() if isinstance(found, Export) else found


def _coded_keys(
    table: Table, roles: Roles, keys: dict[str, pl.Series]
) -> tuple[list[str], tuple[Ints, Ints | None, Ints]]:
    """The systems' names, and each row's system, opponent and item."""
    item = _codes([*keys.values()][-1])
    if roles.system is None:
        return ["all"], (np.zeros(len(table), np.int32), None, item)
    sides = [keys[name] for name in (roles.system, roles.opponent) if name]
    counts = pl.concat(sides).rename("name").value_counts().sort("count", "name", descending=True)
    usual: dict[str, str] = {}
    spelt = {name: usual.setdefault(label_key(name), name) for name in counts["name"]}
    if renamed := [name for name in spelt if spelt[name] != name]:
        say(f"{quoted(renamed, 3)} is read as the system {quoted(map(spelt.get, renamed), 3)}.")
        sides = [side.replace(spelt) for side in sides]
    if len(usual) > _MOST_SYSTEMS:
        raise InputError(
            f'{table.name} has {len(usual):,} systems in "{roles.system}", and the limit is '
            f"{_MOST_SYSTEMS:,}. Name the column of the systems with --system."
        )
    systems = sorted(usual.values())
    system, *opponent = (_codes(side, systems) for side in sides)
    if opponent and (alone := system == opponent[0]).any():
        raise InputError(f"{table.place(int(alone.argmax()))}: a system meets itself. Remove it.")
    return systems, (system, opponent[0] if opponent else None, item)


def _codes(cells: pl.Series, names: list[str] | None = None) -> Ints:
    """Places in sorted order, so that the order of the rows does not matter."""
    kind = pl.Enum(cells.unique().sort() if names is None else names)
    return cells.cast(kind).to_physical().cast(pl.Int32).to_numpy()


def _answers(codes: tuple[Ints, Ints | None, Ints]) -> tuple[Ints, Ints]:
    """Each row's answer, and a row for each answer."""
    key = np.zeros(len(codes[0]), np.int64)
    for each in codes:
        if each is not None:
            key *= int(each.max()) + 1
            key += each
    distinct = pl.Series(key).unique().sort().to_numpy()
    answer, first = np.searchsorted(distinct, key), np.zeros(len(distinct), np.intp)
    first[answer] = np.arange(len(answer))
    return answer, first


def _rows_by_judge(table: Table, roles: Roles) -> dict[str, Ints]:
    if roles.long is None:
        return {}
    judges = pl.DataFrame({"judge": table.text(roles.long[0])}).with_row_index()
    groups = judges.group_by("judge").agg("index").sort("judge")
    return {name: rows.to_numpy() for name, rows in zip(*groups.get_columns(), strict=True)}


def _judges(
    table: Table,
    roles: Roles,
    naming: Naming,
    in_long: dict[str, Ints],
    meaning: Meaning,
    answer: Ints,
) -> dict[str, Scores]:
    if roles.long:
        names = in_long if naming.judges is None else naming.judges
        if strangers := [name for name in names if name not in in_long]:
            raise InputError(f"{quoted(strangers)} is no judge. Choose among {quoted(in_long)}.")
        said = meaning.of_judge(Column(table, roles.long[1]))
        columns = ((name, answer[in_long[name]], said[in_long[name]]) for name in names)
    else:
        names = [table.require(name, "--judges") for name in naming.judges or ()] or [
            name for name in roles.others if not table.frame[name].dtype.is_nested()
        ]
        columns = ((name, answer, meaning.of_judge(Column(table, name))) for name in names)
    judges = {name: _averaged(rows, meaning.of_classes(values)) for name, rows, values in columns}
    silent = [name for name, judge in judges.items() if not len(judge.rows)]
    if silent and naming.judges:
        raise InputError(
            f"The judge {quoted(silent)} gives neither numbers nor the labels of the gold. Spell "
            "its labels as the gold does."
        )
    if silent and roles.long:
        say(f"{quoted(silent)} gives neither numbers nor the labels of the gold, and is left out.")
    return {name: judge for name, judge in judges.items() if name not in silent}


def _averaged(rows: Ints, values: Floats) -> Scores:
    is_given = np.abs(values) < 1e100  # squares must stay finite
    counts = np.bincount(rows[is_given])
    filled = np.flatnonzero(counts).astype(np.int32)
    return Scores(filled, np.bincount(rows[is_given], values[is_given])[filled] / counts[filled])


def _gold_of(
    table: Table, names: dict[str, pl.Series], ids: dict[str, pl.Series], answer: Ints
) -> list[tuple[Column, Ints]]:
    """The gold columns of a file, on the rows that name an answer, with those answers.

    It may name them by any of the columns that settle the answer, or else by other `ids`.
    """
    for known in (names, names | ids):
        keys = {name: column for name in known if (column := table.find(name))}
        ours = pl.DataFrame({f"key {n}": known[name] for n, name in enumerate(keys)})
        if keys and ours.n_unique() == len(answers := ours.with_columns(answer=answer).unique()):
            break
    else:
        raise InputError(
            f"{table.name} has the columns {quoted(table.columns, 12)}. To name each answer, give "
            f"it {quoted(names)}."
        )
    rest = [name for name in table.columns if name not in keys.values()]
    if not (columns := rest if len(rest) == 1 else gold_columns(table, rest)):
        raise InputError(f'{table.name} has {quoted(rest, 12)}. Put the labels under "gold".')
    spelled = [spelled_as(table.text(column), known[name]) for name, column in keys.items()]
    theirs = pl.DataFrame(dict(zip(ours.columns, spelled, strict=True)))
    matched = theirs.with_row_index("row").join(answers, on=ours.columns)
    if not len(matched):
        raise InputError(
            f"No row of {table.name} names a judged answer: it has {quoted(theirs.row(0))} where "
            f"the judged table has {quoted(ours.row(0))}. Write them alike."
        )
    if n_strangers := len(table) - len(matched):
        say(f"{counted(n_strangers, 'row')} of {table.name} named no judged answer: left out.")
    rows, places = matched["row"].to_numpy(), matched["answer"].to_numpy()
    return [(Column(table, name, rows), places) for name in columns]


def _is_text(table: Table, column: str) -> bool:
    return table.frame[column].dtype == pl.String and table.numeric_share(column) < 0.5


def _account(table: Table, roles: Roles, judged: Judged, unused: list[str]) -> str:
    single = {"system": roles.system, "opponent": roles.opponent, "item": roles.item}
    columns = {role: [name] for role, name in single.items() if name}
    columns |= {"gold": [*roles.gold, *roles.people], "judges": [*judged.judges], "unused": unused}
    parts = [f"{role} {quoted(names)}" for role, names in columns.items() if names]
    if judged.measure == "mean":
        parts.append("scale {:g} to {:g}".format(*judged.scale))
    if len(table) > len(judged.gold) and not roles.long:
        parts.append(f"the {len(table):,} rows are averaged by answer")
    noun = "answer" if judged.opponent is None else "battle"
    return (
        f"{table.name}: {counted(len(judged.gold), noun)} of "
        f"{counted(len(judged.systems), 'system')}, {np.count_nonzero(~np.isnan(judged.gold)):,} "
        f"with gold ({'; '.join([*parts, *table.notes])})."
    )
