"""What people and judges wrote, as numbers: scores, labels, or the winners of battles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fusewise.data._keys import label_key
from fusewise.files.tables._cells import Table
from fusewise.files.tables._limits import MAX_CLASSES
from fusewise.files.tables._numbers import NO_NUMBER
from fusewise.files.votes._roles import Roles
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted

_YES = "1,yes,y,pass,passed,correct,right,good,ok,success,accept,accepted,win,positive"
_NO = "0,no,n,fail,failed,incorrect,wrong,bad,failure,reject,rejected,loss,lose,negative"
_WORDS = dict.fromkeys(_YES.split(","), 1.0) | dict.fromkeys(_NO.split(","), 0.0)
_BATTLE_WORDS = (
    dict.fromkeys(("a", "model a", "system", "first", "left", "a>b", "a>>b"), 1.0)
    | dict.fromkeys(("b", "model b", "opponent", "second", "right", "b>a", "b>>a"), 0.0)
    | dict.fromkeys(("tie", "tie (bothbad)", "draw", "both", "both bad", "neither", "a=b"), 0.5)
)
_USUAL_TOPS = (1, 5, 10, 100)
_SCALE = "scale= (--scale LOW HIGH in the command)"


class Column(NamedTuple):
    """A column of a table, on some of its rows or all."""

    table: Table
    name: str
    rows: Ints | slice = slice(None)

    def numbers(self) -> Floats:
        return self.table.numbers(self.name, strict=False)[self.rows]

    def words(self) -> pl.Series:
        """The cells that are not numbers, with null for the rest."""
        if self.table.frame[self.name].dtype.is_numeric():
            return pl.Series(dtype=pl.String).clear(len(self.numbers()))
        cells = self.table.text(self.name)[self.rows]
        return cells.set(pl.Series(~np.isnan(self.numbers())), None)

    def spellings(self) -> dict[str, str]:
        """The key of each word, unless it stands for an empty cell."""
        keys = {word: label_key(word) for word in self.words().drop_nulls().unique().sort()}
        gaps = set(NO_NUMBER) - ({"none"} if set(keys.values()) - set(NO_NUMBER) else set())
        return {word: key for word, key in keys.items() if key not in gaps}

    def place(self, at: int) -> str:
        return self.table.place(int(np.arange(len(self.table))[self.rows][at]), self.name)


@dataclass(frozen=True)
class Meaning:
    """`words` gives the value of each label by its key.

    Where the gold's classes are numbers, `numbered` holds them. In battles, `sides` are the
    columns of the two systems, whose names may stand for the winner.
    """

    scale: tuple[float, float]
    positive: str | None
    words: dict[str, float]
    numbered: tuple[float, ...] = ()
    sides: tuple[str, ...] = ()

    def of_gold(self, column: Column) -> Floats:
        values, words = self._values(column), column.words()
        unread = (
            np.isnan(values) & words.is_in(list(column.spellings())).fill_null(False).to_numpy()
        )
        if unread.any():
            at = int(unread.argmax())
            raise InputError(
                f'{column.place(at)}: "{words[at]}" is no number, and not like "pass" or "fail". '
                "Correct it; or for the share of one class, name that with positive= (--positive "
                "in the command)."
            )
        values = self.of_classes(values)
        if (outside := (values < self.scale[0]) | (values > self.scale[1])).any():
            at = int(outside.argmax())
            raise InputError(
                f"{column.place(at)}: the gold {values[at]:g} lies outside the scale of "
                f"{self.scale[0]:g} to {self.scale[1]:g}. Correct it, leave the cell empty if it "
                f"means no label, or give {_SCALE}."
            )
        return values

    def of_judge(self, column: Column) -> Floats:
        """NaN for what cannot be read, and throughout for a column of other text."""
        words = column.words()
        if words.null_count() == len(words):
            return column.numbers()
        values = column.numbers() if words.n_unique() > MAX_CLASSES else self._values(column)
        if np.count_nonzero(~np.isnan(values)) < 0.25 * words.count():
            return np.full(len(values), np.nan)
        return values

    def of_classes(self, values: Floats) -> Floats:
        """Numbers of classes as 1 for the positive one and 0 for the rest; scores as they are."""
        if not self.numbered:
            return values
        given = values[~np.isnan(values)]
        if not len(given) or np.isin(given, self.numbered).mean() < 0.5 or (given % 1).any():
            return values
        return np.where(np.isnan(values), np.nan, values == float(str(self.positive)))

    def _values(self, column: Column) -> Floats:
        words = column.words()
        known = {
            word: self.words[key] for word, key in column.spellings().items() if key in self.words
        }
        values = words.replace_strict(known, default=None, return_dtype=pl.Float64).to_numpy()
        for side, value in zip(self.sides, (1, 0), strict=False):
            if name := column.table.find(side):
                wins = words == column.table.text(name)[column.rows]
                values = np.where(wins.fill_null(False).to_numpy(), value, values)
        return np.where(np.isnan(values), column.numbers(), values)


def meaning_of(
    gold: Sequence[Column], positive: Any, scale: Sequence[float] | None, roles: Roles
) -> Meaning:
    spellings = {key: word for column in gold for word, key in column.spellings().items()}
    numbers = np.concatenate([[], *(column.numbers() for column in gold)])
    numbers = numbers[~np.isnan(numbers)]
    if positive is not None:
        if scale is not None:
            raise InputError("A share has no scale. Give positive or scale, and not both.")
        return _of_one_class(str(positive), spellings, numbers)
    if roles.opponent and roles.system:
        sides = roles.system, roles.opponent
        return Meaning(
            _checked((0, 1) if scale is None else scale), None, _WORDS | _BATTLE_WORDS, sides=sides
        )
    meaning = Meaning((0, 1), None, _WORDS)
    if scale is not None:
        meaning = replace(meaning, scale=_checked(scale))
    elif len(numbers):
        meaning = replace(meaning, scale=_usual_scale(numbers))
    if meaning.scale != (0, 1):
        if stray := [word for key, word in spellings.items() if key in _WORDS]:
            raise InputError(f"The gold mixes scores with {quoted(stray)}. Write it all alike.")
        return meaning
    if np.isin(numbers, (0, 1)).all():
        passes = [word for key, word in spellings.items() if _WORDS.get(key)]
        return replace(meaning, positive=passes[0] if passes else "1")
    return meaning


def _of_one_class(positive: str, spellings: dict[str, str], numbers: Floats) -> Meaning:
    key = label_key(positive)
    classes = spellings | {label_key(number): f"{number:g}" for number in np.unique(numbers)}
    # Gold of one class may well lack the positive one.
    if key not in classes and len(classes) > 1:
        raise InputError(
            f'positive is "{positive}", but the gold holds {quoted(classes.values())}.'
        )
    if any(number < 0 and -number in numbers for number in np.unique(numbers)) and len(classes) > 3:
        raise InputError(
            'The gold holds both k and -k, which may mean "not class k". Give each item its class, '
            "or leave the cell empty."
        )
    words = {name: float(name == key) for name in (*classes, key)}
    if key in _WORDS and all(name in _WORDS for name in classes):  # a judge may say it otherwise
        words = {name: float(value == _WORDS[key]) for name, value in _WORDS.items()}
    if not len(numbers):
        return Meaning((0, 1), positive, words)
    if not key.lstrip("-").isdecimal() or (numbers % 1).any():
        raise InputError(
            f'positive is "{positive}", but the gold holds numbers such as {numbers[0]:g}. Write '
            "its classes alike, or for a mean score leave positive out."
        )
    # Words then stand for numbers of classes too: the positive one, or some other.
    numbered = (int(key), int(key) - 1, *np.unique(numbers).tolist())
    words = {name: numbered[0 if value else 1] for name, value in words.items()}
    return Meaning((0, 1), key, words, numbered)


def _usual_scale(numbers: Floats) -> tuple[float, float]:
    """By the bulk of the gold, so that a slip or a code such as 99 lies outside it."""
    bulk = np.quantile(numbers, 0.9, method="lower")
    top = next((top for top in _USUAL_TOPS if bulk <= top), _USUAL_TOPS[-1])
    return (1 if top in (5, 10) and numbers.min() >= 1 else 0), top


def _checked(scale: Any) -> tuple[float, float]:
    try:
        low, high = map(float, scale)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise InputError(
            f"scale is {scale!r}. Give the lowest and the highest score that gold has."
        )
    return low, high
