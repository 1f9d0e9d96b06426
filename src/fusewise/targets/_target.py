"""`Target`: the `Layout` of a problem that is not one class a row, and all that differs for it.

Shared code keeps its shapes. Scores are rows × sources × labels, or a lone score held as it is
for two classes. Truth and answers are rows × columns: one for each label, or else just one.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from fusewise.predictions._layout import Layout, as_predictions
from fusewise.predictions._names import as_labels, check_distinct, class_keys
from fusewise.predictions._predictions import Predictions
from fusewise.predictions._scales import outside
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, check_choice, classes_only, quoted
from fusewise.scoring._metric import Metric
from fusewise.scoring._weights import check_column
from fusewise.targets._metrics import OF_AMOUNTS, OF_GRADES, OF_LABELS

LONE = ("rest", "score")  # the columns that hold a lone score
MOST_GRADES = 100
_STRATA = np.linspace(0, 1, 6)[1:-1]
_FEW_AMOUNTS = 10
_FAR = 5  # times the 99th percentile of the errors; a row beyond that counts less
_ROWS_TO_TELL = 20_000


@dataclass(frozen=True)
class Target(Layout):
    """As it stands, it serves amounts."""

    task: str = "regression"
    grades: tuple[Any, ...] = ()

    metrics: ClassVar[dict[str, Metric]] = OF_AMOUNTS
    smooth: ClassVar[Metric] = OF_AMOUNTS["rmse"]  # what the sources are weighed by
    noun: ClassVar[str] = "amount"

    @classmethod
    def settle(
        cls, scores: Any, y: Any, grades: Any = None
    ) -> tuple[Self, Predictions, Floats, list[str]]:
        """Check training input: the target, the arranged scores, the truth, and any warnings."""
        given = as_predictions(scores)
        if given.context:
            raise classes_only("Context", cls.task)
        if y is None or len(given) < 2:
            raise InputError(f"Give at least two rows, and in y the true {cls.noun}s.")
        own: dict[str, Any] = {"classes": np.array(LONE), "scales": ("own",) * len(given.sources)}
        own |= cls._named(given, scores, y, grades)
        known = np.ones((len(given.sources), len(own["classes"])), bool)
        target = cls(given.sources, given._named, known=known, positive=1, insists=False, **own)
        arranged, truth = target.arrange(given), target.truth(y, len(given))
        if not np.ptp(truth, axis=0).any():
            raise InputError(f"Every row has the same {cls.noun}. Give rows that differ.")
        if np.isnan(arranged.scores[:, :, 0]).all():
            raise InputError("Every score is missing. Give the sources' predictions.")
        doubts = list(target._doubts(arranged, truth))
        first = target.values(arranged.scores[:_ROWS_TO_TELL]), truth[:_ROWS_TO_TELL, None]
        if (is_truth := np.isclose(*first, rtol=1e-6, atol=0).all(axis=(0, 2))).any():
            doubts.append(
                f"{quoted(np.array(target.sources)[is_truth])} gives the true {cls.noun} in every "
                "row. If it is no prediction, leave it out with --ignore."
            )
        return target, arranged, truth, doubts

    @property
    def names(self) -> list[Any]:
        """Of the labels or the grades."""
        return list(self.grades)

    @classmethod
    def metric(cls, name: Any) -> Metric:
        name = next(iter(cls.metrics)) if name is None else name
        check_choice(f"metric for the task {cls.task},", name, cls.metrics)
        return cls.metrics[name]

    def arrange(self, predictions: Predictions) -> Predictions:
        is_held = predictions.classes is not None and tuple(predictions.classes) == LONE
        if not (is_held or predictions._lone.all()):
            raise InputError(
                f"Each source has {predictions.shape[2]} columns. Give each one prediction a row, "
                "as rows × sources."
            )
        return super().arrange(predictions)

    def of_one_source(self) -> Self:
        return replace(self, sources=self.sources[:1], known=self.known[:1], scales=self.scales[:1])

    def values(self, scores: Floats) -> Floats:
        """Rows × sources × the columns of the truth."""
        return scores[:, :, 1:]

    def held(self, values: Floats) -> Floats:
        """Answers in the form of one source's scores."""
        return np.hstack([1 - values, values])

    def truth(self, y: Any, n_rows: int) -> Floats:
        column = _column(y, n_rows)
        try:
            amounts = column.astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"y holds no amounts ({error}). Give a number a row.") from None
        if not (is_usable := np.abs(amounts) < 1e100).all():
            row = is_usable.argmin()
            raise InputError(
                f"The amount in row {row + 1:,} is {amounts[row]:g}, as after the log of 0 or a "
                "division by it. Correct it, or leave the row out."
            )
        return amounts[:, None]

    def strata(self, truth: Floats) -> Ints:
        """What the folds spread evenly."""
        edges = np.unique(np.quantile(truth, _STRATA, method="lower"))
        edges = edges[edges < truth.max()]
        return np.searchsorted(edges if len(edges) else [truth.min()], truth[:, 0])

    @classmethod
    def _named(cls, given: Predictions, scores: Any, y: Any, grades: Any) -> dict[str, Any]:
        """The fields that the input settles."""
        return {}

    def _doubts(self, given: Predictions, truth: Floats) -> Iterable[str]:
        """Raises where the amounts and the predictions are plainly on different scales."""
        step = -(-len(truth) // _ROWS_TO_TELL)
        scores, y = given.scores[::step, :, 1], truth[::step, 0]
        if len(far := np.flatnonzero(tempered(given.scores[:, :, 1], truth[:, 0]) < 0.25)):
            row = far[0]
            first = f"row {row + 1:,}" if given.ids is None else f"id {quoted([given.ids[row]])}"
            yield (
                f"In {len(far):,} row(s) the predictions miss the amount by far more than in the "
                f"others (first: {first}, with {truth[row, 0]:g}). They count less in the fit, "
                "but in full in RMSE and R². Check them, or judge by mae."
            )
        if (y == np.round(y)).all() and len(np.unique(y)) <= _FEW_AMOUNTS:
            yield (
                f"The amounts are {len(np.unique(y))} whole numbers, and the results will lie "
                "between them. For grades use --task ordinal (OrdinalFusion)."
            )
        if len(y) < 20 or _unexplained(scores, y) < 1:
            return
        with np.errstate(all="ignore"):
            for log in (np.log, np.log1p, np.log10):
                for logged, bare, pair in (
                    ("predictions", "amounts", (scores, log(y))),
                    ("amounts", "predictions", (log(np.maximum(scores, 1e-9)), y)),
                ):
                    if np.isfinite(pair[1]).all() and _unexplained(*pair) < 0.7:
                        raise InputError(
                            f"The {logged} look like logarithms of the {bare}: the amounts run "
                            f"from {y.min():.4g} to {y.max():.4g}, the predictions from "
                            f"{np.nanmin(scores):.4g} to {np.nanmax(scores):.4g}. Put both on the "
                            "scale on which errors are judged."
                        )
        if _unexplained(scores, y) > 2:
            yield (
                "Every source is much further from the amounts than their mean is, so they may be "
                "in other units. The fit corrects a factor and an offset, and nothing else."
            )


@dataclass(frozen=True)
class Grades(Target):
    """A source's probabilities of the grades count as the grade that they expect."""

    task: str = "ordinal"

    metrics: ClassVar[dict[str, Metric]] = OF_GRADES
    noun: ClassVar[str] = "grade"

    def arrange(self, predictions: Predictions) -> Predictions:
        if predictions.shape[2] == 2:
            return super().arrange(predictions)
        worth = worth_of(self.grades)
        if predictions.classes is not None:
            worth = self.truth(predictions.classes, predictions.shape[2])[:, 0]
        scores = predictions.scores
        if len(worth) != scores.shape[2] or outside(scores).any():
            raise InputError(
                f"Give each source one score, or a probability for each of the grades "
                f"{quoted(self.grades)}. If there are more grades, name them all in grades."
            )
        names = predictions.sources if predictions._named else None
        lone = Predictions(expected(scores, worth), sources=names, ids=predictions.ids)
        return super().arrange(lone)

    def truth(self, y: Any, n_rows: int) -> Floats:
        labels, codes = np.unique(_column(y, n_rows).astype(str), return_inverse=True)
        worth = dict(zip(class_keys(self.grades), worth_of(self.grades), strict=True))
        if strangers := [key for key in class_keys(labels) if key not in worth]:
            raise InputError(
                f"{quoted(strangers)} is not among the grades {quoted(self.grades)}. Spell each "
                "the same way everywhere, and name them all in --grades (grades=)."
            )
        return np.array([worth[key] for key in class_keys(labels)])[codes, None]

    def strata(self, truth: Floats) -> Ints:
        return np.unique(truth[:, 0], return_inverse=True)[1]

    @classmethod
    def _named(cls, given: Predictions, scores: Any, y: Any, grades: Any) -> dict[str, Any]:
        seen = np.unique(_column(y, len(given)).astype(str)).tolist()
        if given.shape[2] > 2 and given.classes is not None:
            seen += given.classes.tolist()
        return {"grades": grades_of(seen, grades)}

    def _doubts(self, given: Predictions, truth: Floats) -> Iterable[str]:
        worth = worth_of(self.grades)
        if not (is_seen := np.isin(worth, truth)).all():
            unseen = quoted(np.array(self.grades)[~is_seen])
            yield f"No row has the grade {unseen}, so it is never predicted."
        if len(steps := np.unique(np.diff(worth).round(9))) > 1:
            yield (
                f"The grades {quoted(self.grades, 12)} have a gap. Errors count by their values, "
                f"so a step is worth from {steps[0]:g} to {steps[-1]:g}."
            )


@dataclass(frozen=True)
class LabelSets(Target):
    """`classes` are the labels, any number of which a row may have."""

    task: str = "multilabel"

    metrics: ClassVar[dict[str, Metric]] = OF_LABELS
    smooth: ClassVar[Metric] = OF_LABELS["brier"]
    noun: ClassVar[str] = "label"

    def arrange(self, predictions: Predictions) -> Predictions:
        if predictions._lone.any() or not predictions.known.all():
            raise InputError("Give every source a column for each label: rows × sources × labels.")
        if (wrong := outside(predictions.scores)).any():
            row, source, _ = np.argwhere(wrong)[0]
            raise InputError(
                f"A score of {predictions._place(row, source)} lies outside [0, 1]. Give "
                "probabilities; logits need the logistic function, label by label."
            )
        return Layout.arrange(self, predictions)

    @property
    def names(self) -> list[Any]:
        return self.classes.tolist()

    def values(self, scores: Floats) -> Floats:
        return scores

    def held(self, values: Floats) -> Floats:
        return values

    def truth(self, y: Any, n_rows: int) -> Floats:
        keys, marks = class_keys(self.classes), _marks(y, len(self.classes))
        if marks is None:
            rows = list(y.to_list() if hasattr(y, "to_list") else y)
            if hasattr(y, "columns") or any(np.isscalar(row) or row is None for row in rows):
                raise InputError(
                    f"y must be {len(keys)} columns of 0 and 1, one for each label, or a list of "
                    "labels for each row."
                )
            marks, place = (
                np.zeros((len(rows), len(keys))),
                dict(zip(keys, range(len(keys)), strict=True)),
            )
            for row, own in enumerate(map(class_keys, rows)):
                if not place.keys() >= set(own):
                    raise InputError(
                        f"Row {row + 1:,} of y holds {quoted(own)}, but the scores are of "
                        f"{quoted(keys)}. Name them with Predictions(scores, classes=...)."
                    )
                marks[row, [place[key] for key in own]] = 1
        if len(marks) != n_rows:
            raise InputError(f"y has {len(marks):,} rows, but the scores have {n_rows:,}.")
        return marks

    def strata(self, truth: Floats) -> Ints:
        """A row counts as its rarest label."""
        counts = truth.sum(axis=0)
        rarest = np.where(truth > 0, np.where(counts < len(truth), counts, np.inf), np.inf)
        first = np.where(np.isfinite(rarest).any(axis=1), rarest.argmin(axis=1), -1)
        return np.unique(first, return_inverse=True)[1]

    @classmethod
    def _named(cls, given: Predictions, scores: Any, y: Any, grades: Any) -> dict[str, Any]:
        """In the order of y's columns; without names, they follow those of the first source."""
        first = next(iter(scores.values())) if isinstance(scores, Mapping) else None
        names: Any = np.arange(given.shape[2]) if given.classes is None else given.classes
        for table in (first, y):
            own = list(getattr(table, "columns", ()))
            if len(own) == len(names) and own != list(range(len(own))):
                names = own
        check_distinct("label", class_keys(names))
        return {"classes": as_labels(names), "scales": ("probabilities",) * len(given.sources)}

    def _doubts(self, given: Predictions, truth: Floats) -> Iterable[str]:
        for which, mark in (("No", 0), ("Every", 1)):
            if (same := (truth == mark).all(axis=0)).any():
                yield (
                    f"{which} row has the label {quoted(self.classes[same])}. Its sources are "
                    "weighed as for the other labels, and macro F1 and ROC AUC leave it out."
                )


TARGETS: dict[str, type[Target]] = {each.task: each for each in (LabelSets, Grades, Target)}
TASKS = ("classes", *TARGETS)


def grades_of(seen: Iterable[Any], said: Any) -> tuple[Any, ...]:
    """The grades from lowest to highest: numbers by their value, and words as `said`."""
    is_said = said is not None and len(said) > 0
    keys = class_keys(said) if is_said else list(dict.fromkeys(class_keys(seen)))
    check_distinct("grade", keys)
    grades: list[Any] = keys
    with suppress(ValueError):
        numbers = [float(key) for key in keys]
        if np.isfinite(numbers).all() and (not is_said or numbers == sorted(numbers)):
            is_whole = all(number.is_integer() for number in numbers)
            grades = sorted(map(int, numbers) if is_whole else numbers)
    if grades is keys and not is_said:
        raise InputError(
            f"The grades {quoted(keys)} have no order of their own. Give them from lowest to "
            "highest with --grades (grades=)."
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


def tempered(scores: Floats, y: Floats) -> Floats:
    """Factors on the rows' weights, so that no wild amount or prediction decides the fit."""
    mean = scores.mean(axis=1)
    if (lacking := np.isnan(mean)).any():
        part = scores[lacking]
        mean[lacking] = np.nansum(part, axis=1) / np.maximum((~np.isnan(part)).sum(axis=1), 1)
    errors = np.abs(y - mean - np.median(y - mean))
    far = _FAR * np.quantile(errors, 0.99, method="lower")
    factors = (far / np.maximum(errors, far)) ** 2 if far else np.ones(len(y))
    # Rare large amounts, as of claims, are no faults if the predictions allow for them on average.
    is_foreseen = abs(np.mean(y - mean)) < abs(np.average(y - mean, weights=factors))
    return np.ones(len(y)) if is_foreseen and (factors < 1).sum() > _FEW_AMOUNTS else factors


def _column(y: Any, n_rows: int) -> np.ndarray:
    column = np.asarray(y)
    return check_column("y", column[:, 0] if column.shape[1:] == (1,) else column, n_rows)


def _marks(y: Any, width: int) -> Floats | None:
    with suppress(TypeError, ValueError):
        marks = np.array(y.toarray() if hasattr(y, "toarray") else y, dtype=float)
        if marks.shape[1:] == (width,) and ((marks == 0) | (marks == 1)).all():
            return marks
    return None


def _unexplained(scores: Floats, y: Floats) -> float:
    """The best source's usual error, as a share of that of one guess for all rows."""
    errors, present = np.abs(scores - y[:, None]), (~np.isnan(scores)).sum(axis=0)
    least = (np.nansum(errors, axis=0)[present > 0] / present[present > 0]).min(initial=np.inf)
    return float(least / (np.abs(y - y.mean()).mean() or np.inf))
