"""The one audit of training rows, for every kind of target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusewise.core._sample import Sample, make_sample
from fusewise.core.audit._context import audit_context
from fusewise.core.audit._findings import Finding, Rows, refuse
from fusewise.core.audit._grades import audit_grades
from fusewise.core.audit._numbers import audit_numbers
from fusewise.core.audit._probabilities import Outputs, audit_probabilities
from fusewise.core.audit._repairs import Repairs
from fusewise.data._checks import NOTABLE_GAP, gaps_from_one
from fusewise.data._context import learn_columns
from fusewise.data._names import directions
from fusewise.data._predictions import Predictions
from fusewise.data._scales import outside
from fusewise.health._trust import Trust, trusted
from fusewise.runtime._arrays import Bools, Floats
from fusewise.tasks._table import require_feature
from fusewise.tasks._task import Task

_MOST_ROWS = 5_000


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the user has said of the sources, and what the method can do about them."""

    trust: Trust = False
    increasing: Any = True
    monotone: bool = False
    takes_absent: bool = True
    takes_context: bool = True
    rescales_rows: bool = True  # so that each source's probabilities sum to 1
    learns_units: bool = True


@dataclass(frozen=True)
class Audited:
    """The repaired rows, and a line for each repair and each note."""

    given: Predictions
    sample: Sample
    repairs: Repairs
    lines: list[str]


def audited(
    task: Task, given: Predictions, truth: Any, weight: Any, groups: Any, terms: Terms
) -> Audited:
    """From arranged scores. It raises the first refusal."""
    names = trusted(terms.trust, [*given.sources, *(given.context or ())])
    lines: list[str] = []
    if given.context:
        require_feature(task, "context", "Context")
    if given.context and terms.takes_context:
        columns, lines = learn_columns(given.context)
        task = replace(task, layout=replace(task.layout, context=columns))
    sample = make_sample(task, given, truth, weight, groups)
    part = sample.without_copies().thinned(_MOST_ROWS)
    findings, limits = _findings(part, terms, names)
    sums_to_one = None
    if task.has_rivals and terms.rescales_rows:
        sums_to_one, of_sums = _sums(given, _rows(part, terms, names).after(findings))
        findings = [*findings, *of_sums]
    refuse(findings)
    steps = tuple(finding.repair for finding in findings if finding.repair)
    repairs = Repairs(steps, limits, sums_to_one)
    lines += [finding.text for finding in findings]
    mended, of_diverged = repairs.applied(given)
    if mended.scores is not given.scores:
        sample = make_sample(task, mended, truth, weight, groups)
    if truth is not None:
        lines += task.notes(mended, truth)
    return Audited(mended, sample, repairs, lines + of_diverged)


def _rows(part: Sample, terms: Terms, names: tuple[str, ...]) -> Rows:
    return Rows(
        scores=part.scores,
        truth=part.task.as_values(part.truth) if part.labelled else None,
        weight=part.weight,
        sources=part.task.layout.sources,
        trusted=names,
        monotone=terms.monotone,
        takes_absent=terms.takes_absent,
    )


def _findings(
    part: Sample, terms: Terms, names: tuple[str, ...]
) -> tuple[list[Finding], Floats | None]:
    """With the limits beyond which a number has diverged."""
    task, rows = part.task, _rows(part, terms, names)
    if "grades" in task.features:
        return audit_grades(rows, task, terms.learns_units)
    if not task.has_chances:
        return audit_numbers(rows, task.noun, on_its_scale=True, rescales=terms.learns_units)
    layout, scales = task.layout, np.array(task.layout.scales)
    rises = directions(terms.increasing, layout.sources, "source")
    outputs = Outputs(
        names=tuple(map(str, task.names)),
        known=layout.known,
        positive=layout.positive if task.has_rivals and len(task.names) == 2 else None,
        on_own_scale=scales == "own",
        calibrated=~np.isin(scales, ["own", "ranks"]),
        rises=rises,
        declared=_declared(terms.increasing, layout.sources) | ~rises,
    )
    findings = audit_probabilities(rows, outputs)
    if part.labelled:
        findings += audit_context(part.context, part.context_columns, part.scores, part.y, names)
    return findings, None


def _declared(increasing: Any, sources: tuple[str, ...]) -> Bools:
    """The sources that the user gave a direction, as opposed to leaving the default."""
    if isinstance(increasing, Mapping):
        return np.isin(sources, list(map(str, increasing)))
    return np.full(len(sources), np.ndim(increasing) > 0)


def _sums(given: Predictions, rows: Rows) -> tuple[Bools, list[Finding]]:
    """The sources whose probabilities sum to 1, and must go on doing so, and what the others do."""
    gaps = gaps_from_one(rows.scores)
    is_bounded = ~outside(rows.scores).any(axis=(0, 2))
    is_off = np.asarray((gaps > NOTABLE_GAP).any(axis=0))
    sums_to_one = ~is_off & is_bounded & ~np.isin(rows.sources, list(rows.trusted))
    is_empty = (np.fmax.reduce(rows.scores, axis=0, initial=0) == 0) & given.known
    lacks_column = is_empty.any(axis=1) & ((gaps > NOTABLE_GAP).mean(axis=0) > 0.1)
    findings = rows.refusing(
        lacks_column & is_bounded,
        "do not sum to 1, and are 0 for one class in every row, as if its column were lost. "
        "Restore it, or leave it out if the source does not know that class.",
    )
    findings += rows.noting(is_off & is_bounded, "do not sum to 1, so each row is rescaled.")
    return sums_to_one, findings
