"""Which column of a table of judged answers holds what. All the guessing is here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fusewise.data._keys import label_key
from fusewise.data._roles import (
    ASPECT_NAMES,
    ITEM_NAMES,
    OPPONENT_NAMES,
    SYSTEM_NAMES,
    VOTE_NAMES,
    named,
)
from fusewise.files.tables._cells import INDEX, Table, name_key
from fusewise.runtime._errors import InputError, quoted

_GOLD_NAMES = (
    r"(gold|human|expert|true)s?(_?(label|score|rating|verdict|grade|pass|winner))?(_?\d+|_[a-z])?"
    r"|(ground_?)?truth|y_true"
)
_LAST_RESORTS = r"label|target|winner"  # gold, unless another column is
_ITEM_NAMES = rf"{ITEM_NAMES}|(prompt|query|input|test|case|battle|doc)(_?(id|idx|index))?"
_JUDGE_NAMES = r"(judge|source|worker|annotator|rater|grader|evaluator|rule)(_?(id|name|model))?"
_VALUE_NAMES = rf"{VOTE_NAMES}|score|grade|value|prob(ability)?|result|winner|pass(ed)?"
_REPEAT_NAMES = r"run|repeat|trial|seed|epoch|attempt|turn|fold|annotator|rater|reviewer"
_MOST_UNNAMED_SYSTEMS = 200
_FEWEST_SHARED = 0.2  # items for each row of the finest id; with fewer, a column is a category


@dataclass(frozen=True)
class Naming:
    """What the user said of the columns; see `estimate`."""

    gold: Sequence[str] = ()
    system: str | None = None
    item: str | None = None
    opponent: str | None = None
    judges: Sequence[str] | None = None
    columns: Sequence[str] | None = None


@dataclass(frozen=True)
class Roles:
    """`long` is the columns of the judge and of its verdict, in a table with a row for each.

    There `people` are the judges who give gold. In a wide table, `others` may be judges. `ids` are
    further columns that name a row or an item.
    """

    system: str | None
    opponent: str | None
    item: str | None
    gold: list[str]
    long: tuple[str, str] | None
    people: list[str]
    others: list[str]
    ids: list[str]

    @property
    def keys(self) -> list[str]:
        """The columns that together name an answer."""
        return [name for name in (self.system, self.opponent, self.item) if name]


def find_roles(table: Table, naming: Naming) -> Roles:
    given = {"--system": naming.system, "--opponent": naming.opponent, "--item": naming.item}
    system, opponent, item = (
        name and table.require(name, option) for option, name in given.items()
    )
    if naming.columns is not None and len(naming.columns) != 2:
        raise InputError(
            f"columns is {quoted(naming.columns)}. Name two: the judge, and what it says."
        )
    long = [table.require(name, "--columns") for name in naming.columns or ()]
    gold = [column for name in naming.gold if (column := table.find(name))]
    taken = {system, opponent, item, *long, *gold, *map(table.find, naming.judges or ())}
    free = [name for name in table.columns if name not in taken]

    system = system or _only(table, named(SYSTEM_NAMES, free), "system")
    opponent = opponent or _only(table, named(OPPONENT_NAMES, free), "opponent")
    if opponent and not system:
        raise InputError(f'{table.name} has "{opponent}", but no system. Name that with --system.')
    sides = [name for name in (system, opponent) if name]
    free = [name for name in free if name not in sides]
    id_like = named(f"{_ITEM_NAMES}|.+_id", free)
    id_like = [name for name in id_like if not named(_JUDGE_NAMES, [name])]
    item = item or _shared_item(table, id_like, sides)
    free = [name for name in free if name not in id_like]

    long = long or _long_columns(table, free, [*sides, item] if item else None)
    if long and not item:
        raise InputError(f"{table.name} has a row for each verdict. Name its items with --item.")
    free = [name for name in free if name not in long]
    voters = table.filled(long[0], "judge").unique().sort().to_list() if long else []
    wanted = {label_key(name): name for name in naming.gold if not table.find(name)}
    people = [name for name in voters if label_key(name) in wanted]
    if missing := [name for key, name in wanted.items() if key not in map(label_key, people)]:
        check_not_transposed(table, "|".join(re.escape(name_key(name)) for name in missing))
        raise InputError(
            f"The gold {quoted(missing)} is no file, and no column or judge of {table.name}. Give "
            f"one of {quoted([*table.columns, *voters], 16)}."
        )
    if not naming.gold:
        gold, people = gold_columns(table, free), named(_GOLD_NAMES, voters)
    others = [name for name in free if name not in gold and not named(_REPEAT_NAMES, [name])]
    pair, ids = (long[0], long[1]) if long else None, [name for name in id_like if name != item]
    return Roles(system, opponent, item, gold, pair, people, others, ids)


def gold_columns(table: Table, names: Sequence[str]) -> list[str]:
    """One column of gold, or several people's, such as human_1 and human_2."""
    found = named(_GOLD_NAMES, names) or named(_LAST_RESORTS, names)
    filled = [name for name in found if table.frame[name].null_count() < len(table)]
    if len({re.sub(r"(_?\d+|_[a-z])$", "", name_key(name)) for name in filled}) > 1:
        raise InputError(
            f"In {table.name}, each of {quoted(filled)} could be the gold. Name it with gold= "
            "(--gold in the command)."
        )
    return found


def check_not_transposed(table: Table, gold_names: str = _GOLD_NAMES) -> None:
    for first in table.frame[:, :2]:  # an index may lead
        is_of_names = (
            first.dtype == pl.String and first.n_unique() == len(first) < table.frame.width
        )
        if is_of_names and (found := named(gold_names, first.drop_nulls())):
            raise InputError(
                f"{table.name} has the gold {quoted(found)} as a row. Transpose it, so that it has "
                "a row for each answer, and a column for the gold and for each judge."
            )


def check_one_answer(table: Table, roles: Roles) -> None:
    """Rows of one answer are repeats, unless they are about other criteria or unnamed systems."""
    suspects = named(ASPECT_NAMES, roles.others)
    if roles.system is None:
        texts = [name for name in roles.others if table.frame[name].dtype == pl.String]
        few = [name for name in texts if table.frame[name].n_unique() <= _MOST_UNNAMED_SYSTEMS]
        suspects += [name for name in few if table.numeric_share(name) == 0]
    keys = [*roles.keys, *(roles.long or ())[:1]]
    for name in suspects:
        # Each of its values comes with most items, as a judge's labels would not.
        n_values, n_rows = table.frame[name].n_unique(), _count_distinct(table, [*keys, name])
        is_crossed = n_values > 1 and n_rows >= 0.9 * n_values * _count_distinct(table, keys)
        if is_crossed and not table.frame[name].has_nulls():
            raise InputError(
                f'{table.name} has rows for each "{name}" of an answer, which would be averaged. '
                "If it names the system or the judge, give it to --system or --columns. If it is a "
                'criterion, keep the rows of one; if it counts repeats, call it "run".'
            )


def _only(table: Table, found: list[str], role: str) -> str | None:
    if len(found) > 1:
        raise InputError(
            f"In {table.name}, each of {quoted(found)} could be the {role}. Name it with {role}= "
            f"(--{role} in the command)."
        )
    return found[0] if found else None


def _shared_item(table: Table, candidates: list[str], sides: list[str]) -> str | None:
    """The one that the systems share most, such as the prompt beside an id of each row."""
    candidates = [name for name in candidates if not table.frame[name].has_nulls()]
    if not candidates and INDEX in table.frame.columns and table.frame[INDEX].dtype == pl.String:
        return INDEX
    if len(candidates) == 1:
        return candidates[0]
    answers = {name: _count_distinct(table, [*sides, name]) for name in candidates}
    fine = [name for name in candidates if answers[name] >= _FEWEST_SHARED * max(answers.values())]
    return min(fine, key=lambda name: table.frame[name].n_unique(), default=None)


def _long_columns(table: Table, free: list[str], keys: list[str] | None) -> list[str]:
    judges, values = named(_JUDGE_NAMES, free), named(_VALUE_NAMES, free)
    if not (judges and values and keys) or _count_distinct(table, keys) == len(table):
        return []
    if len(judges) > 1 or len(values) > 1:
        raise InputError(
            f"In {table.name}, the judge and its verdict are among {quoted(judges + values)}. Name "
            "the two with columns= (--columns in the command)."
        )
    return judges + values


def _count_distinct(table: Table, columns: list[str]) -> int:
    return table.select(columns).frame.hash_rows().n_unique()  # in a fraction of the memory
