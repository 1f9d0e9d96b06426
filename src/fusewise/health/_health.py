"""`Health`: what a check says of each source."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from fusewise.health._reasons import cannot_tell
from fusewise.runtime._blocks import Document
from fusewise.runtime._reported import Reported

Status = Literal["well", "shifted", "suspect", "faulty", "unjudged"]


@dataclass(frozen=True)
class Figures:
    """One source, or the result, in training or now. All but the first two fields need labels."""

    absent: float  # the share of rows without it
    shares: tuple[float, ...]  # of the rows, in each of the `bins`
    log_loss: float | None = None
    calibration_error: float | None = None
    said: tuple[float, ...] = ()  # mean scores, from low to high
    happened: tuple[float, ...] = ()  # and how often each came true
    rmse: float | None = None  # in their place, for amounts, graded scores and several labels


@dataclass(frozen=True)
class SourceHealth:
    """`cause` is one word for programs, and `reason` says it in full.

    `psi` is the population stability index: under 0.1 is commonly read as stable, and over 0.25
    as a large change.
    """

    name: str
    status: Status
    cause: str | None
    reason: str
    psi: float | None
    then: Figures | None
    now: Figures | None
    bins: tuple[str, ...] = ()  # the top of each decile of training, or the favoured classes


@dataclass(frozen=True, repr=False)
class Health(Reported):
    """How new rows compare with those of training. It prints as a table.

    Attributes
    ----------
    faulty : tuple of str
        The sources that have failed.
    suspect : tuple of str
        Sources of which at least one has failed, where the rows cannot say which.
    shifted : tuple of str
        The sources that work, but whose scores have changed enough to move the result.
    failed : bool
        Whether a source is faulty or suspect, or the labels show that the result has failed.
    sources : dict of SourceHealth
        By name: `status`, `cause`, `reason`, `psi`, and the figures `then` and `now`.
    result : SourceHealth
        The same for the fused probabilities.
    notes : tuple of str
        What could not be told, and why.
    rows : int
    classes : tuple of str
    """

    rows: int
    classes: tuple[str, ...]
    sources: dict[str, SourceHealth]
    result: SourceHealth
    notes: tuple[str, ...]

    @property
    def faulty(self) -> tuple[str, ...]:
        return self._named("faulty")

    @property
    def suspect(self) -> tuple[str, ...]:
        return self._named("suspect")

    @property
    def shifted(self) -> tuple[str, ...]:
        return self._named("shifted")

    @property
    def failed(self) -> bool:
        return bool(self.faulty or self.suspect) or self.result.status == "faulty"

    @property
    def doubt(self) -> str:
        """What is known of the `suspect` sources, in words; empty if there are none."""
        return cannot_tell(self.suspect) if self.suspect else ""

    @property
    def headline(self) -> str:
        if self.faulty or self.suspect:
            count = len(self.faulty) or "At least 1"
            verb = "are" if len(self.faulty) > 1 else "is"
            return f"{count} of {len(self.sources)} sources {verb} faulty"
        if self.result.status == "faulty":
            return "The result has failed, though no source is faulty"
        if len(self._named("unjudged")) == len(self.sources):
            return "The sources could not be judged"
        if self.shifted:
            return f"No source is faulty, but {len(self.shifted)} of {len(self.sources)} shifted"
        return "No source is faulty"

    def to_dict(self) -> dict[str, Any]:
        """Everything, as data that JSON can hold."""
        names = {name: getattr(self, name) for name in ("faulty", "suspect", "shifted", "failed")}
        return json.loads(json.dumps(names)) | super().to_dict()

    def _document(self) -> Document:
        from fusewise.report._health import health_document

        return health_document(self)

    def _named(self, status: Status) -> tuple[str, ...]:
        return tuple(name for name, each in self.sources.items() if each.status == status)
