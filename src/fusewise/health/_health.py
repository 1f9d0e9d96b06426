"""`Health`: what a check says of each source."""

import json
from dataclasses import asdict, dataclass
from textwrap import fill
from typing import Any, Literal

from fusewise.health._reasons import cannot_tell
from fusewise.runtime._printable import printable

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
class Health:
    """How new rows compare with those of training. It prints as a table.

    Attributes
    ----------
    faulty : tuple of str
        The sources that have failed.
    suspect : tuple of str
        Sources of which at least one has failed, where the rows cannot say which.
    shifted : tuple of str
        The sources that work, but whose scores have changed.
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
    def doubt(self) -> str:
        """What is known of the `suspect` sources, in words; empty if there are none."""
        return cannot_tell(self.suspect) if self.suspect else ""

    @property
    def headline(self) -> str:
        if self.faulty or self.suspect:
            count = len(self.faulty) or "At least 1"
            verb = "are" if len(self.faulty) > 1 else "is"
            return f"{count} of {len(self.sources)} sources {verb} faulty"
        if len(self._named("unjudged")) == len(self.sources):
            return "The sources could not be judged"
        shifted = f", but {len(self.shifted)} of {len(self.sources)} shifted" * bool(self.shifted)
        return f"No source is faulty{shifted}"

    def to_dict(self) -> dict[str, Any]:
        """Everything, as data that JSON can hold."""
        names = {name: getattr(self, name) for name in ("faulty", "suspect", "shifted")}
        return json.loads(json.dumps(names | asdict(self)))

    def to_html(self) -> str:
        """One self-contained page, which plots training against now."""
        from fusewise.report._health import health_page

        return health_page(self)

    def table(self) -> list[list[str]]:
        """The heading, a line for each source, and one for the result."""
        every = [*self.sources.values(), self.result]
        measures = {"Absent": ("absent", ".0%")} if any(map(_has_absences, every)) else {}
        if self.result.now and self.result.now.log_loss is not None:
            measures["Log loss"] = ("log_loss", ".3f")
            measures["Calibration error"] = ("calibration_error", ".3f")
        if self.result.now and self.result.now.rmse is not None:
            measures["RMSE"] = ("rmse", ".4g")
        lines = [["Source", "Status", "PSI", *measures]]
        for own in every:
            changes = [
                " → ".join(_shown(getattr(when, name, None), form) for when in (own.then, own.now))
                for name, form in measures.values()
            ]
            lines.append([printable(own.name, 40), own.status, _shown(own.psi, ".2f"), *changes])
        return lines

    def __repr__(self) -> str:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        remarks = [own.reason for own in self.sources.values() if own.cause]
        words = [fill(printable(text), 100) for text in (*remarks, *self.notes)]
        return "\n".join([*lines, "", f"{self.headline}, in {self.rows:,} rows.", *words])

    def _named(self, status: Status) -> tuple[str, ...]:
        return tuple(name for name, own in self.sources.items() if own.status == status)


def _has_absences(own: SourceHealth) -> bool:
    return any(when and when.absent for when in (own.then, own.now))


def _shown(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)
