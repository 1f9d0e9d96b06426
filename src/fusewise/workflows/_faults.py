"""What `blend` and `apply` do about a source that has failed in the new rows."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Literal, NoReturn, get_args

import numpy as np

from fusewise.core._checking import Checker, check_can_leave_out
from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.health._health import Health
from fusewise.health._trust import Trust, trusted
from fusewise.runtime import _errors
from fusewise.runtime._errors import InputError, check_choice, quoted

OnFault = Literal["auto", "drop", "stop", "warn"]

# Such a slip is seldom one source's alone, and may show in only some of those that have it.
_SLIPS_OF_SCALE = ("logged", "unlogged", "units")
_CHANGES_OF_SCALE = ("beyond", "shrunk")
_MOST_TOLD = 8


@dataclass(frozen=True)
class Remedy:
    """The fusion to go on with. It is the one that was checked unless that would be wrong."""

    fusion: Fusion
    health: Health
    repairs: tuple[str, ...] = ()

    def tell(self, say: Callable[..., None]) -> None:
        health = self.health
        for line in self.repairs:
            _errors.say(line)
        if health.result.psi is None:
            say(f"The sources were not checked. {health.notes[0]}")
        say(*(each.reason for each in health.sources.values() if each.cause == "slow"))
        if health.shifted:
            say(f"Shifted since training: {quoted(health.shifted)}. See fusewise check.")


def check_on_fault(on_fault: OnFault, takes: Takes) -> None:
    check_choice("on_fault", on_fault, get_args(OnFault))
    if on_fault == "drop":
        check_can_leave_out(takes, "--on-fault drop")


def trusted_sources(fusion: Fusion, trust: Trust) -> tuple[str, ...]:
    layout = fusion.layout
    context = [column.name for column in layout.context]
    return trusted(trust, [*(layout.offered or layout.sources), *context])


def remedy_for(checker: Checker, on_fault: OnFault, sound: Collection[str]) -> Remedy:
    """Raises where the result could not be trusted. `sound` sources are used whatever is found."""
    fusion, health = checker.fusion, checker.health()
    faulty = [name for name in health.faulty if name not in sound]
    suspect = [name for name in health.suspect if name not in sound]
    if not faulty and not suspect:
        return Remedy(fusion, health)
    reasons = [health.sources[name].reason for name in faulty]
    findings = [*reasons, health.doubt] if suspect else reasons
    if on_fault == "warn":
        return Remedy(fusion, health, tuple(f"{line} Used all the same." for line in findings))

    def stop(why: str, remedy: str = "Mend the files") -> NoReturn:
        told = [*reasons[:_MOST_TOLD], *findings[len(reasons) :]]
        closing = f"{why}. Nothing was written. {remedy}, or add --trust if they are right."
        raise InputError("\n".join([*told, closing]))

    if on_fault == "stop":
        stop("--on-fault stop allows no fault")
    if not fusion.takes.absent:
        stop("This method needs every source", "Mend the files, fit with --method auto")
    causes = [health.sources[name].cause for name in faulty]
    if _is_none_left(fusion, health, faulty):
        stop("No source is left to fuse")
    if suspect and not checker.is_same(_without(fusion, health, suspect)):
        stop("There is no clear culprit")
    n_rescaled = sum(cause in _CHANGES_OF_SCALE for cause in causes)
    is_one_number = len(fusion.layout.classes) == 1
    if n_rescaled and is_one_number:  # the other sources may be just under the bar
        n_rescaled += len(health.shifted)
    is_off_scale = n_rescaled > len(health.sources) / 2 or set(causes) & set(_SLIPS_OF_SCALE)
    if on_fault == "auto" and is_off_scale:
        stop("These rows are not on the scale of training")

    reduced = _without(fusion, health, faulty)
    is_idle = checker.is_same(reduced)
    if fusion.cutoff and on_fault == "auto" and (not is_idle or "absent" in causes):
        stop(
            "The cut-off was chosen with every source, so its rates would not hold",
            "Mend the files, give --on-fault drop to go on without those rates",
        )
    lines = []
    for reason, cause in zip(reasons, causes, strict=True):
        outcome = "Those rows are fused without it." if cause == "absent" else "It is left out."
        if fusion.cutoff and not is_idle:
            outcome += " The cut-off was chosen with it, so its rates no longer hold."
        lines.append(f"{reason} {outcome}")
    if suspect:
        lines.append(f"{health.doubt} They have no weight in the result.")
    # The draw may lack the rows in which a source with weight is wrong, unless it is just absent.
    is_as_checked = is_idle and set(causes) <= {"absent"}
    return Remedy(fusion if is_as_checked else reduced, health, tuple(lines))


def _without(fusion: Fusion, health: Health, names: list[str]) -> Fusion:
    """A source that is only absent too often is still heard where it answers."""
    failed = np.isin(fusion.layout.sources, names)
    is_wrong = failed & [each.cause != "absent" for each in health.sources.values()]
    return replace(fusion.without(failed), left_out=is_wrong)


def _is_none_left(fusion: Fusion, health: Health, faulty: list[str]) -> bool:
    sources = list(health.sources.values())
    used = sources if fusion.used is None else [sources[k] for k in fusion.used]
    return all(
        each.name in faulty and (each.cause != "absent" or bool(each.now and each.now.absent == 1))
        for each in used
    )
