"""Rows that have been answered, and wait for their labels.

Labels are often selective: errors are reported, or one class matures sooner. Learning from those
alone would bias the result, so a label waits until the rows before it have theirs.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, quoted

# A few lost labels must not stop all learning. They are given up once this many later rows have
# theirs, if they would be a small share of the errors there even were they all errors.
_ROWS_TO_GIVE_UP, _SHARE_OF_ERRORS, _MOST_LOST = 200, 0.1, 20
# Where only errors are labelled, the first few rows may all have labels by chance.
_SHORTEST_RUN = 20

Error = Callable[[Floats, float], float]  # from 0 to 1, of a row and its label


@dataclass
class Waiting:
    """`most` bounds both the rows that wait and the ids that are remembered after them."""

    most: int
    is_random: bool  # the labelled rows are a random sample, so no label need wait
    rows: OrderedDict[str, Floats] = field(default_factory=OrderedDict)
    labels: dict[str, float] = field(default_factory=dict)  # of some of those rows
    done: OrderedDict[str, float | None] = field(default_factory=OrderedDict)  # None if given up
    run: int = 0  # rows that have been let through since all were last forgotten

    def add(self, ids: Sequence[str], rows: Floats) -> tuple[list[str], int]:
        """Gives the ids that were known already, and the number of rows forgotten to make room."""
        known, n_forgotten = [], 0
        for name, row in zip(ids, rows, strict=True):
            if name in self.rows or name in self.done:
                known.append(name)
                continue
            if len(self.rows) >= self.most:
                # To keep just the labelled ones would be the very bias that they wait to avoid.
                forgotten = [next(iter(self.rows))] if self.is_random else list(self.rows)
                self.retire(forgotten)
                n_forgotten, self.run = n_forgotten + len(forgotten), 0
            self.rows[name] = row.copy()
        return known, n_forgotten

    def label(self, ids: Sequence[str], truth: Sequence[float]) -> list[str]:
        """Gives the ids of which no row is known or waits. On a refusal nothing is changed."""
        given: dict[str, float] = {}
        for name, label in zip(ids, truth, strict=True):
            earlier = given.get(name, self.labels.get(name, self.done.get(name)))
            if earlier is not None and earlier != label:
                raise InputError(
                    f"The id {quoted([name])} has been given two different labels, and none of "
                    "these was taken. Give each row one label, and its own id."
                )
            given[name] = label
        self.labels |= {name: label for name, label in given.items() if name in self.rows}
        return [name for name in given if name not in self.rows and self.done.get(name) is None]

    def ready(self, error: Error) -> list[str]:
        """The oldest rows that need wait no longer. Any without a label are to be given up."""
        if self.is_random:
            return list(self.labels)
        n_ready = n_lost = 0
        errors = 0.0
        for count, (name, row) in enumerate(self.rows.items(), 1):
            if name not in self.labels:
                n_lost += 1
                if n_lost > _MOST_LOST:
                    break
                continue
            if n_lost:
                errors += error(row, self.labels[name])
                is_overdue = count - n_ready - n_lost >= _ROWS_TO_GIVE_UP
                if not is_overdue or n_lost > _SHARE_OF_ERRORS * errors:
                    continue
            n_ready, n_lost, errors = count, 0, 0.0
        is_long_enough = self.run + n_ready >= min(_SHORTEST_RUN, self.most)
        return list(islice(self.rows, n_ready)) if is_long_enough else []

    def labelled(self, ids: list[str], width: int) -> tuple[Floats, Floats]:
        """Those of these rows that have labels, and the labels."""
        ids = [name for name in ids if name in self.labels]
        rows = np.array([self.rows[name] for name in ids]).reshape(len(ids), width)
        return rows, np.array([self.labels[name] for name in ids], float)

    def plain(self) -> dict[str, Any]:
        rows = {name: row.tolist() for name, row in self.rows.items()}
        pairs = {"waiting": rows, "labels": self.labels, "done": self.done}
        # As lists of pairs, since their order matters and some stores of JSON sort the keys.
        listed = {part: [list(pair) for pair in items.items()] for part, items in pairs.items()}
        return listed | {"run": self.run}

    def resume(self, plain: dict[str, Any], width: int) -> None:
        for name, row in plain["waiting"]:
            self.rows[name] = np.array(row, float).reshape(width)
        self.labels = {name: float(label) for name, label in plain["labels"]}
        self.done, self.run = OrderedDict(plain["done"]), int(plain["run"])
        is_finite = all(np.isfinite(row).all() for row in self.rows.values())
        if not is_finite or not self.labels.keys() <= self.rows.keys():
            raise ValueError("its waiting rows are damaged")

    def retire(self, ids: list[str]) -> None:
        self.run += len(ids)
        for name in ids:
            del self.rows[name]
            self.done[name] = self.labels.pop(name, None)
        while len(self.done) > self.most:
            self.done.popitem(last=False)
