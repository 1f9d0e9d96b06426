"""The options for reading prediction files and writing results, which commands share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from fusewise.files.sources._options import Columns, ReadOptions, Scale, Task

_READING = Group("Reading files", sort_key=1)

Write = Annotated[
    Literal["probabilities", "labels", "intervals"],
    Parameter(help="Write the probabilities, the decided labels, or amounts with 90% intervals."),
]
Top = Annotated[int, Parameter(help="Write this many of the most probable labels in one column.")]
EvidenceColumns = Annotated[
    bool,
    Parameter(help="Add ignorance, conflict, plausible classes and novelty (evidence models)."),
]
Several = Annotated[tuple[str, ...], Parameter(show_default=False, consume_multiple=True)]


@Parameter(name="*", group=_READING)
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
    ignore: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    allow_absent: bool = False
    confidence: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    pair: Several = ()
    sample_submission: Path | None = None

    def options(self) -> ReadOptions:
        return ReadOptions(**{field.name: getattr(self, field.name) for field in fields(self)})


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class TrainingReading(Reading):
    """The options for training files as well.

    Parameters
    ----------
    target
        The column of true labels, unless it is named `target` or `label`.
    positive
        The class that a lone column scores, unless the labels are like 0/1 or no/yes.
    group
        A column whose groups of rows, such as one patient's, stay in one fold.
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
    coarse: Several = ()
    by: Several = ()
    task: Task | None = None
    grades: Several = ()
