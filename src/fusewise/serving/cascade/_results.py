"""What a cascade gives for some rows, and the audit of its promise."""

from dataclasses import dataclass, replace

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._blocks import Document
from fusewise.runtime._errors import InputError
from fusewise.runtime._public import public
from fusewise.runtime._reported import Reported
from fusewise.serving.cascade._promise import chance_of_at_most, rows_needed

_FALSE_ALARMS = 0.05  # at most, over all parts of a promise that only just holds


@public()
@dataclass(frozen=True, eq=False, repr=False)
class CascadeAudit(Reported):
    """Whether a cascade's promise still holds, from random rows that were put to every source.

    The audits of several runs add up with `+`.

    Attributes
    ----------
    holds : bool or None
        False if more decisions changed than chance explains, in all or in a class. None if there
        is no sign of that, but the rows are too few to tell.
    rows, changed : integer arrays
        The audited rows and their changed decisions, by the fusion's class in `classes`.
    """

    classes: Labels
    rows: Ints
    changed: Ints
    tolerance: float
    class_tolerance: float | None

    @property
    def broken(self) -> Bools:
        """For the promise on all rows, and then for that on each class."""
        rows = np.append(self.rows.sum(), self.rows)
        changed = np.append(self.changed.sum(), self.changed)
        limits = np.append(self.tolerance, np.full(len(self.rows), self.class_tolerance or 1))
        # As many changed rows or more is as few kept ones or fewer.
        chances = chance_of_at_most(rows - changed, rows, 1 - limits)
        return chances <= _FALSE_ALARMS / np.count_nonzero(limits < 1)

    @property
    def holds(self) -> bool | None:
        if self.broken.any():
            return False
        return True if self.rows.sum() >= rows_needed(self.tolerance) else None

    def __add__(self, other: "CascadeAudit") -> "CascadeAudit":
        if not isinstance(other, CascadeAudit):
            return NotImplemented
        promises = {(*a.classes.tolist(), a.tolerance, a.class_tolerance) for a in (self, other)}
        if len(promises) > 1:
            raise InputError("These audits are of different promises. Add those of one cascade.")
        return replace(self, rows=self.rows + other.rows, changed=self.changed + other.changed)

    def to_dict(self) -> dict[str, object]:
        """Every field and `holds`, as plain data."""
        return {"holds": self.holds, **super().to_dict()}

    def _document(self) -> Document:
        from fusewise.report._cascade import audit_document

        return audit_document(self)


@public()
@dataclass(frozen=True, eq=False, repr=False)
class CascadeResult:
    """What `Cascade.run` and `Cascade.replay` give.

    Attributes
    ----------
    labels : array
        Each row's decision.
    cost : float array
        What each row cost. A source that was asked is paid for, whether or not it answered.
    asked, absent : boolean arrays of rows × sources
        Who was asked, and of those who raised or gave no answer; in the order of `sources`.
    passed_over : int
        The number of rows in which a source was asked in vain.
    audit : CascadeAudit or None
    ids : array or None
        Those of recorded scores or votes.
    """

    labels: Labels
    cost: Floats
    sources: tuple[str, ...]
    asked: Bools
    absent: Bools
    audit: CascadeAudit | None = None
    ids: Labels | None = None

    @property
    def passed_over(self) -> int:
        return int(self.absent.any(axis=1).sum())

    def __repr__(self) -> str:
        return (
            f"CascadeResult({len(self.labels):,} rows; cost {self.cost.sum():,.6g} in all; a "
            f"source was passed over in {self.passed_over:,})"
        )
