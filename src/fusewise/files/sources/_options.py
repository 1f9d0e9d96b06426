"""What the user says about prediction files. The command makes its options from these classes."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from fusewise.data._coarse import Sets, checked_sets
from fusewise.data._scales import SCALES, Scale
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.tasks._table import find_task, require_feature
from fusewise.tasks._task import Task

Columns = Literal["classes", "sources"]
TaskName = Literal["classes", "multilabel", "ordinal", "regression"]
# A column a class, one score, hard labels, or hard labels with the confidence in them.
Kind = Literal["classes", "lone", "labels", "confidence"]
Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]
Several = Annotated[tuple[str, ...], Parameter(show_default=False, consume_multiple=True)]

EXTRAS = ("group", "fold", "time", "weight")


@Parameter(name="*", group=Group("Reading files", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options for any prediction files.

    Parameters
    ----------
    id
        The column of ids, unless it is named `id` or `*_id`.
    scale
        What the scores are, if they lie outside [0, 1].
    columns
        Whether a file's columns are the classes of one source or sources, where that is unclear.
    ignore
        Columns to leave out; repeat the option for each.
    allow_absent
        Read an empty cell, or an id missing from one file, as an absent source.
    confidence
        A column that holds the confidence in the predicted label beside it.
    pair
        TRAIN=TEST: the test file, column or source that goes with a source of training.
    sample_submission
        A file that gives the results their ids, column names and order of rows.
    """

    id: str | None = None
    scale: Scale | None = None
    columns: Columns | None = None
    ignore: Repeated = ()
    allow_absent: bool = False
    confidence: Repeated = ()
    pair: Several = ()
    sample_submission: Path | None = None

    @classmethod
    def of(cls, function: str, keywords: Mapping[str, Any]) -> "ReadOptions":
        """Checked, from the keywords of a function that takes the options of this class."""
        defaults = {field.name: field.default for field in fields(cls)}
        if unknown := [name for name in keywords if name not in defaults]:
            raise TypeError(
                f"{function}() has no option {quoted(unknown)}. Those for reading files are "
                f"{quoted(defaults, 30)}."
            )
        given = {name: value for name, value in keywords.items() if value is not None}
        given |= {name: _texts(name, given[name]) for name in given if defaults[name] == ()}
        if "positive" in given:
            given["positive"] = str(given["positive"])
        options = ReadOptions(**given)
        options.check()
        return options

    def options(self) -> "ReadOptions":
        return self.of("fusewise", vars(self))


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Reading):
    """The options for training files as well.

    Parameters
    ----------
    target
        The column of true labels, unless it is named `target` or `label`.
    positive
        The class that a lone column scores, unless the labels are like 0/1 or no/yes.
    group
        A column whose groups of rows stay in one fold. By default an id that repeats.
    fold
        A column with the fold in which each row was predicted.
    time
        A column of numbers or year-first dates, so that rows are judged by earlier ones only.
    weight
        A column of row weights.
    context
        Columns, such as a site or a text's length, that say where each source is good.
    coarse
        NAME=CLASS,CLASS: a set of classes that a source may score in their place.
    by
        Columns, such as sex or region, by whose values the report checks calibration and errors.
    task
        What is predicted, if not one class a row: several labels, ordered grades, or amounts.
    grades
        The grades from lowest to highest, if they are words.
    """

    target: str | None = None
    positive: str | None = None
    group: str | None = None
    fold: str | None = None
    time: str | None = None
    weight: str | None = None
    context: Several = ()
    coarse: Several = ()  # from Python, a dict
    by: Several = ()
    task: TaskName | None = None
    grades: Several = ()

    @property
    def kind(self) -> type[Task]:
        return find_task(self.task)

    @property
    def has_several_labels(self) -> bool:
        return self.kind.has_chances and not self.kind.has_rivals

    @property
    def carried(self) -> list[str]:
        """The columns that go along with the rows, and are neither scores nor truth."""
        extras = [name for role in EXTRAS if (name := getattr(self, role))]
        return [*extras, *self.context, *self.by]

    @property
    def named_columns(self) -> dict[str, str]:
        """Each column that an option names, with that option."""
        one = {getattr(self, role): f"--{role}" for role in ("id", "target", *EXTRAS)}
        lists = ("ignore", "confidence", "by")
        several = {name: f"--{role}" for role in lists for name in getattr(self, role)}
        return {name: option for name, option in (one | several).items() if name}

    @property
    def sets(self) -> Sets:
        """What `coarse` says."""
        if isinstance(self.coarse, Mapping):
            return checked_sets(self.coarse)
        sets = {}
        for text in self.coarse:
            name, _, members = map(str.strip, text.partition("="))
            if not name or "," not in members or name in sets:
                raise InputError(
                    f"--coarse has {quoted([text])}. Give each name once, as in vehicle=car,truck."
                )
            sets[name] = [member.strip() for member in members.split(",")]
        return checked_sets(sets)

    def check(self) -> None:
        check_choice("scale", self.scale or SCALES[0], SCALES)
        check_choice("columns", self.columns or "classes", ("classes", "sources"))
        if self.grades and "grades" not in self.kind.features:
            raise InputError("--grades goes with --task ordinal.")
        if self.context:
            require_feature(self.kind, "context", "--context")
        is_logits = self.scale == "logits" and self.kind.has_chances
        for_classes = {
            "--positive": self.positive,
            "--columns classes": self.columns == "classes",
            "--confidence": self.confidence,
            "--coarse": self.sets,
            f"--scale {self.scale}": self.scale not in (None, "probabilities") and not is_logits,
        }
        for option, is_given in for_classes.items():
            if is_given:
                require_feature(self.kind, "positive", option)


def _texts(name: str, given: Any) -> Any:
    if isinstance(given, Mapping):
        return given if name == "coarse" else tuple(f"{k}={v}" for k, v in given.items())
    texts = (given,) if isinstance(given, str) else tuple(map(str, given))
    if name == "grades" and len(texts) == 1:
        return tuple(map(str.strip, texts[0].split(",")))
    return texts
