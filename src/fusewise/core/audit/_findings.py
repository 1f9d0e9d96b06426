"""What the audit looks at, what it finds, and the one place where findings end."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from fusewise.core.audit._repairs import Repair, repaired
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError
from fusewise.runtime._printable import listed, printable

STANDARD_ERRORS = 4  # beyond which a sign is not chance, however many sources are looked at
_MOST_NAMES = 4


class DistrustError(InputError):
    """A refusal that `trust` can overrule."""


@dataclass(frozen=True)
class Finding:
    """Something wrong with the sources, or the columns of context, that it `names`."""

    ending: Literal["repaired", "refused", "noted"]
    names: tuple[str, ...]
    text: str
    repair: Repair | None = None


@dataclass(frozen=True, kw_only=True)
class Rows:
    """A few thousand training rows, and what the user and the method say of their sources."""

    scores: Floats  # rows × sources × outputs
    truth: Floats | None  # rows × outputs: 0 or 1 for each class or label, or else one number
    weight: Floats
    sources: tuple[str, ...]
    trusted: Collection[str] = ()
    monotone: bool = False  # if so, no source may be turned round
    takes_absent: bool = True

    def after(self, findings: Iterable[Finding]) -> Self:
        repairs = [finding.repair for finding in findings if finding.repair]
        return replace(self, scores=repaired(self.scores, repairs))

    def doubted(self, suspects: Bools) -> list[int]:
        """The suspects that the user has not vouched for."""
        return [k for k in np.flatnonzero(suspects).tolist() if self.sources[k] not in self.trusted]

    def name(self, source: int) -> str:
        return listed([self.sources[source]])

    def repairing(self, repair: Repair, text: str) -> Finding:
        """`text` follows the source's name."""
        line = f"{self.name(repair.source)} {text}"
        return Finding("repaired", (self.sources[repair.source],), line, repair)

    def refusing(self, suspects: Bools, text: str) -> list[Finding]:
        """`text` follows "The scores of" and the names of the suspects, if any are doubted."""
        return self._about(suspects, "refused", text)

    def noting(self, suspects: Bools, text: str) -> list[Finding]:
        return self._about(suspects, "noted", text)

    def _about(
        self, suspects: Bools, ending: Literal["refused", "noted"], text: str
    ) -> list[Finding]:
        names = tuple(self.sources[source] for source in self.doubted(suspects))
        return [Finding(ending, names, f"The scores of {listed(names)} {text}")] if names else []


def beyond(truth: Floats, leader: Floats, rival: Floats) -> float:
    """How far the truth lies beyond a leader, as seen from a rival: minus a partial correlation.

    A model that has seen the truth lies between it and the honest models. What an honest leader
    gets wrong has little to do with where the others differ from it. All three are centred.
    """
    missed, differs = (
        each - leader * (each @ leader) / (leader @ leader) for each in (truth, rival)
    )
    return float(-missed @ differs / (np.linalg.norm(missed) * np.linalg.norm(differs) or 1.0))


def refuse(findings: Iterable[Finding]) -> None:
    """Raise the first refusal among these, with the way to overrule it."""
    for finding in findings:
        if finding.ending != "refused":
            continue
        names = [printable(name) for name in finding.names]
        option = f"trust={names} (--trust {shlex.join(names)})"
        if len(names) > _MOST_NAMES:
            option = "trust=True (--trust)"
        raise DistrustError(f"{finding.text} If all is as it should be, give {option}.")
