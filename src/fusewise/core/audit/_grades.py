"""The audit of grades: that of numbers, and the order of the grades and of their columns."""

from dataclasses import replace

import numpy as np

from fusewise.core.audit._findings import Finding, Rows
from fusewise.core.audit._numbers import audit_numbers
from fusewise.core.audit._probabilities import fitting_columns
from fusewise.core.audit._repairs import Repair
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._printable import listed
from fusewise.tasks._task import Task

_ERRORS = 3.0  # standard errors, beyond which a difference is not chance


def audit_grades(rows: Rows, task: Task, rescales: bool) -> tuple[list[Finding], Floats | None]:
    """Sources that give each grade a probability are judged by the grade that they expect."""
    numbers, n_outputs = replace(rows, scores=task.values(rows.scores)), rows.scores.shape[2]
    findings, limits = audit_numbers(numbers, task.noun, on_its_scale=False, rescales=rescales)
    if n_outputs > 1:
        findings = [_for_columns(finding, n_outputs) for finding in findings]
    if rows.truth is not None:
        grades, mended = np.array(task.names), rows.after(findings)
        codes = np.searchsorted(task.encode(grades, len(grades))[:, 0], rows.truth[:, 0])
        if n_outputs > 1:
            findings = _misplaced(mended, grades, codes) + findings
        if grades.dtype.kind == "U":
            findings += _misordered(mended, task.values(mended.scores)[:, :, 0], grades, codes)
    return findings, limits if n_outputs == 1 else None


def _for_columns(finding: Finding, n_outputs: int) -> Finding:
    """A source that is turned round gets its columns in the opposite order."""
    if finding.repair is None or finding.repair.pivot is None:
        return finding
    order = np.arange(n_outputs)[::-1].copy()
    return replace(finding, repair=Repair(source=finding.repair.source, order=order))


def _misplaced(rows: Rows, grades: np.ndarray, codes: Ints) -> list[Finding]:
    """Neighbouring grades are too much alike to be sure of the right order, so none is tried."""
    are_alphabetical, are_permuted = np.zeros((2, len(rows.sources)), bool)
    for source, scores in enumerate(rows.scores.swapaxes(0, 1)):
        present = ~np.isnan(scores[:, 0])
        said, true = scores[present].argmax(axis=1), codes[present]
        gains = (np.argsort(grades)[said] == true).astype(int) - (said == true)
        are_alphabetical[source] = gains.sum() > _ERRORS * np.sqrt(np.count_nonzero(gains))
        match = fitting_columns(scores[present], np.eye(len(grades))[true])
        are_permuted[source] = match is not None
    remedy = "Name them with Predictions(scores, classes=model.classes_)."
    return rows.refusing(
        are_alphabetical,
        "seem to have their columns in alphabetical order, as predict_proba gives them, but are "
        f"read in that of the grades. {remedy}",
    ) + rows.refusing(are_permuted, f"seem to have their columns in another order. {remedy}")


def _misordered(rows: Rows, values: Floats, grades: np.ndarray, codes: Ints) -> list[Finding]:
    """Words have only the order that the user gave them."""
    is_heard = np.asarray(~np.isnan(values).all(axis=0))
    if not is_heard.any():
        return []
    values = values[:, is_heard]
    pooled = np.nan_to_num(values - np.nanmean(values, axis=0)).mean(axis=1)
    sizes = np.bincount(codes, minlength=len(grades))
    seen = np.flatnonzero(sizes)
    means = np.bincount(codes, pooled)[seen] / sizes[seen]
    error = pooled.std() * np.sqrt(1 / sizes[seen][1:] + 1 / sizes[seen][:-1])
    if not (np.diff(means) < -_ERRORS * error).any():
        return []
    order = listed(grades[seen[np.argsort(means)]].tolist(), 12)
    return rows.refusing(
        is_heard, f"put the grades in the order {order}. Check the order of --grades (grades=)."
    )
