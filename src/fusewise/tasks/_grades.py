"""One of several ordered grades a row."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fusewise.data._keys import label_texts
from fusewise.data._layout import as_predictions
from fusewise.data._names import check_distinct
from fusewise.data._predictions import Predictions
from fusewise.data._scales import outside
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted
from fusewise.scoring._metric import Trial
from fusewise.tasks._metrics import OF_AMOUNTS, OF_GRADES
from fusewise.tasks._task import Task, layout_of, one_column, trial_of_numbers

MOST_GRADES = 100


@dataclass(frozen=True)
class Grades(Task):
    """The truth is each grade's worth. Sources give one score, or all give probabilities."""

    grades: tuple[Any, ...]  # from lowest to highest
    sorts_grades: bool = True  # whether `predict_proba` has them sorted, as scorers take them

    name, title, noun = "ordinal", "grades", "grade"
    metrics, smooth = OF_GRADES, OF_AMOUNTS["rmse"]
    features = ("grades",)
    points_meaning = "the blended score"

    @classmethod
    def settle(
        cls, scores: Any, y: Any, *, pos_label: Any = None, grades: Any = None
    ) -> tuple[Self, Predictions, Floats | None]:
        given = as_predictions(scores)
        seen = [] if y is None else np.unique(one_column(y, len(given)).astype(str)).tolist()
        if given.shape[2] > 2 and given.classes is not None:
            seen += given.classes.tolist()
        if not seen and grades is None:
            raise InputError("Without labels the grades are unknown. Give --grades (grades=).")
        grades = grades_of(seen, _order_in(y) if grades is None else grades)
        layout = layout_of(given, grades if given.shape[2] > 2 else ["score"])
        return cls(layout, grades)._with_rows(given, y)

    @property
    def by_grade(self) -> bool:
        return len(self.layout.classes) > 1

    @property
    def names(self) -> list[Any]:
        return list(self.grades)

    @property
    def order(self) -> Ints:
        return np.argsort(self.grades) if self.sorts_grades else super().order

    @property
    def worth(self) -> Floats:
        return worth_of(self.grades)

    def arrange(self, given: Predictions) -> Predictions:
        if given.shape[2] <= 2 and not self.by_grade:
            return self._one_number_each(given)
        given = given.take(slice(None))
        if given.classes is None and given.shape[2] == len(self.grades):
            given.classes = np.array(self.grades)
        if given.classes is None or given._lone.any() or outside(given.scores).any():
            raise InputError(
                f"Give each source {'' if self.by_grade else 'one score, or '}a probability for "
                f"each of the grades {quoted(self.grades)}. If there are more grades, name them "
                "all in grades."
            )
        worth = self.encode(given.classes, given.shape[2])[:, 0]
        if not self.by_grade:
            names = given.sources if given._named else None
            return self._one_number_each(
                Predictions(expected(given.scores, worth), sources=names, ids=given.ids)
            )
        # A source need not know every grade: a model of a fold that lacked one does not.
        scores = np.zeros((*given.shape[:2], len(self.grades)))
        scores[:, :, np.searchsorted(self.worth, worth)] = given.scores
        totals: Any = sum(np.moveaxis(scores, 2, 0))
        totals[np.abs(totals - 1) < 1e-12] = 1  # so that a second pass changes nothing
        given.scores = scores / np.where(totals > 0, totals, np.nan)[:, :, None]
        given.classes, given.known, given._numbered = self.layout.classes, self.layout.known, None
        return self.layout.arrange(given)

    def values(self, scores: Floats) -> Floats:
        return expected(scores, self.worth)[:, :, None] if scores.shape[2] > 1 else scores

    def spelled(self, decided: Floats) -> Labels:
        return np.array(self.grades)[np.searchsorted(self.worth, decided[:, 0])]

    def trial(self) -> Trial:
        return trial_of_numbers("labels")

    def truth_for_health(self, truth: Floats) -> np.ndarray:
        return np.searchsorted(self.worth, truth[:, 0]) if self.by_grade else truth

    def encode(self, y: Any, n_rows: int) -> Floats:
        labels, codes = np.unique(one_column(y, n_rows).astype(str), return_inverse=True)
        worth = dict(zip(label_texts(self.grades), self.worth, strict=True))
        if strangers := [key for key in label_texts(labels) if key not in worth]:
            raise InputError(
                f"{quoted(strangers)} is not among the grades {quoted(self.grades)}. Spell each "
                "the same way everywhere, and name them all in --grades (grades=)."
            )
        return np.array([worth[key] for key in label_texts(labels)])[codes, None]

    def strata(self, truth: Floats) -> Ints:
        return np.unique(truth[:, 0], return_inverse=True)[1]

    def notes(self, given: Predictions, truth: Floats) -> Iterable[str]:
        worth = self.worth
        if not (is_seen := np.isin(worth, truth)).all():
            unseen = quoted(np.array(self.grades)[~is_seen])
            yield f"No row has the grade {unseen}, so it is never predicted."
        if len(steps := np.unique(np.diff(worth).round(9))) > 1:
            yield (
                f"The grades {quoted(self.grades, 12)} have a gap. Errors count by their values, "
                f"so a step is worth from {steps[0]:g} to {steps[-1]:g}."
            )


def _order_in(y: Any) -> Any:
    """The categories of an ordered pandas Categorical or a Polars Enum."""
    kind: Any = getattr(y, "dtype", None)
    is_ordered = getattr(kind, "ordered", False) or type(kind).__name__ == "Enum"
    return list(kind.categories) if is_ordered else None


def grades_of(seen: Iterable[Any], said: Any) -> tuple[Any, ...]:
    """The grades from lowest to highest: numbers by their value, and words as `said`."""
    is_said = said is not None and len(said) > 0
    keys = label_texts(said) if is_said else list(dict.fromkeys(label_texts(seen)))
    check_distinct("grade", keys)
    words = list(map(str, said)) if is_said else keys
    grades: list[Any] = words
    with suppress(ValueError):
        numbers = [float(key) for key in keys]
        if np.isfinite(numbers).all() and (not is_said or numbers == sorted(numbers)):
            is_whole = all(number.is_integer() for number in numbers)
            grades = sorted(map(int, numbers) if is_whole else numbers)
    if grades is words and not is_said:
        raise InputError(
            f"The grades {quoted(keys)} have no order of their own. Give them from lowest to "
            "highest with --grades (grades=), or remove the rows that hold no grade."
        )
    if not 3 <= len(grades) <= MOST_GRADES:
        other = "plain classes" if len(grades) < 3 else "amounts, with --task regression"
        raise InputError(f"There are {len(grades):,} grades. Fuse them as {other}.")
    return tuple(grades)


def worth_of(grades: tuple[Any, ...]) -> Floats:
    """Numbers are worth their value, and words their place from 0."""
    return np.array(range(len(grades)) if isinstance(grades[0], str) else grades, dtype=float)


def expected(proba: Floats, worth: Iterable[float]) -> Floats:
    """Over the last axis, summed in a fixed order. Probabilities that are all 0 give NaN."""
    parts = np.moveaxis(proba, -1, 0)
    total: Any = sum(parts)
    return sum(map(np.multiply, parts, worth)) / np.where(total > 0, total, np.nan)
