"""What the user says about prediction files, and what is remembered of the training files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from fusewise.data._coarse import Sets, checked_sets
from fusewise.data._scales import SCALES, Scale, SourceScale
from fusewise.files.tables._paths import PathLike
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.tasks._table import find_task, require_feature

Columns = Literal["classes", "sources"]
Task = Literal["classes", "multilabel", "ordinal", "regression"]
# A column a class, one score, hard labels, or hard labels with the confidence in them.
Kind = Literal["classes", "lone", "labels", "confidence"]

EXTRAS = ("group", "fold", "time", "weight")
_FOR_CLASSES = ("positive", "columns", "confidence", "context", "by", "coarse")


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading, under their names in the command."""

    id: str | None = None
    target: str | None = None
    group: str | None = None
    fold: str | None = None
    time: str | None = None
    weight: str | None = None
    positive: str | None = None
    scale: Scale | None = None
    columns: Columns | None = None
    ignore: tuple[str, ...] = ()
    allow_absent: bool = False
    any_scale: bool = False  # the method takes scores outside [0, 1], whatever the classes
    confidence: tuple[str, ...] = ()
    pair: tuple[str, ...] = ()  # each TRAIN=TEST; a dict is taken too
    sample_submission: PathLike | None = None
    context: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    coarse: Sets = field(default_factory=dict)  # texts such as vehicle=car,truck are taken too
    task: Task | None = None
    grades: tuple[str, ...] = ()  # from lowest to highest

    def __post_init__(self) -> None:
        for name in ("ignore", "confidence", "pair", "context", "by", "grades"):
            given = getattr(self, name) or ()
            if name == "pair" and isinstance(given, Mapping):
                given = [f"{train}={test}" for train, test in given.items()]
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        object.__setattr__(self, "coarse", _sets(self.coarse or ()))
        if self.scale is not None:
            check_choice("scale", self.scale, SCALES)
        if self.columns is not None:
            check_choice("columns", self.columns, ("classes", "sources"))
        if self.task is not None:
            check_choice("task", self.task, get_args(Task))
        if len(self.grades) == 1:
            object.__setattr__(self, "grades", tuple(map(str.strip, self.grades[0].split(","))))
        if self.grades and self.task != "ordinal":
            raise InputError("--grades goes with --task ordinal.")
        for name in filter(vars(self).get, _FOR_CLASSES if self.has_target else ()):
            require_feature(find_task(self.task), "positive", f"--{name}")
        if (
            self.has_target
            and self.scale not in (None, "probabilities")
            and (self.task, self.scale) != ("multilabel", "logits")
        ):
            require_feature(find_task(self.task), "positive", f"--scale {self.scale}")

    @property
    def has_target(self) -> bool:
        """Whether the task is another than plain classes."""
        return self.task not in (None, "classes")


def _sets(given: Any) -> Sets:
    if isinstance(given, Mapping):
        return checked_sets(given)
    sets = {}
    for text in [given] if isinstance(given, str) else given:
        name, _, members = map(str.strip, text.partition("="))
        if not name or "," not in members or name in sets:
            raise InputError(
                f"--coarse has {quoted([text])}. Give each name once, as in vehicle=car,truck."
            )
        sets[name] = [member.strip() for member in members.split(",")]
    return checked_sets(sets)


@dataclass(frozen=True)
class SourceFormat:
    """How a source came in training. `column` is the name of its column, if it had just one."""

    name: str
    kind: Kind | None = None
    scale: SourceScale = "probabilities"
    column: str | None = None


@dataclass(frozen=True)
class TrainingFormat:
    """What is needed to read further files like the training files; a model file keeps it."""

    sources: tuple[SourceFormat, ...]
    classes: tuple[str, ...]
    positive: str | None = None
    named: bool = True  # False for a model that was fitted on a bare array
    id: str | None = None
    target: str | None = None
    columns: Columns | None = None
    ignore: tuple[str, ...] = ()
    allow_absent: bool = False
    aliases: dict[str, str] = field(default_factory=dict)  # further names for classes
    context: dict[str, bool] = field(default_factory=dict)  # whether each column holds numbers
    coarse: Sets = field(default_factory=dict)
    task: Task | None = None
    grades: tuple[str, ...] = ()
