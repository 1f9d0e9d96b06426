"""`check`, and what `blend` and `apply` do about what it finds."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from fusewise.core._checking import Checker, check_can_leave_out
from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.data._predictions import Predictions
from fusewise.files._votes import reads_votes
from fusewise.files.model._opening import open_model
from fusewise.files.sources._classes import class_text
from fusewise.files.sources._filesets import read_following
from fusewise.files.sources._matching import training_format, with_classes
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._streaming import Stream
from fusewise.files.tables._paths import PathLike, expand
from fusewise.files.tables._writing import atomic_write
from fusewise.health._health import Health
from fusewise.runtime._errors import FusewiseWarning, InputError, check_choice, quoted
from fusewise.runtime._progress import progress
from fusewise.workflows._outputs import prepare_outputs

OnFault = Literal["warn", "drop", "stop"]
Say = Callable[..., None]


def check_files(
    model: PathLike,
    files: Iterable[PathLike],
    labels: PathLike | None,
    report: PathLike | None,
    options: ReadOptions,
    say: Say,
) -> Health:
    """What `fusewise check` does. Files are streamed, unless they must be joined with labels."""
    paths = expand(files)
    prepare_outputs([report], [model, *paths, labels])
    fusion = open_model(model)[0]
    if reads_votes(fusion):
        raise InputError(
            "This model fuses votes, and holds no summary to check them against. To see how each "
            "source does now, run fusewise consensus on the new votes, with --report."
        )
    training = training_format(fusion.task, fusion.reading)
    options = replace(options, any_scale=True)  # scores that left [0, 1] are a finding
    if labels is None:
        stream = Stream(paths, training, options)
        say(*stream.lines, "")
        health = health_of(fusion, (scores for _, scores in stream), thorough=True)
    else:
        rows = read_following(paths, training, options, labels)
        say(*rows.lines, "")
        y = np.asarray(rows.labels)
        if training.task:
            y = fusion.task.encode(y, len(y))
        else:
            codes = {class_text(label): code for code, label in enumerate(fusion.layout.classes)}
            names, places = np.unique(y, return_inverse=True)
            y = np.array([codes[name] for name in names])[places]
        health = health_of(fusion, [rows.predictions], y, thorough=True)
    if report:
        page = health.to_html()
        with atomic_write(report) as file:
            file.write(page.encode())
    return health


def health_of(
    fusion: Fusion,
    parts: Iterable[Predictions],
    y: np.ndarray | None = None,
    thorough: bool = False,
) -> Health:
    """Of rows as the reader gives them."""
    checker = Checker(fusion, thorough)
    with progress("Checking rows") as advance:
        for scores in parts:
            checker.add(fusion.arranged(with_classes(scores, fusion.layout.classes)))
            advance(len(scores))
    return checker.health(y)


def check_on_fault(on_fault: OnFault, takes: Takes) -> None:
    check_choice("on_fault", on_fault, get_args(OnFault))
    if on_fault == "drop":
        check_can_leave_out(takes, "--on-fault drop")


def heeded(fusion: Fusion, health: Health, on_fault: OnFault, say: Say) -> Fusion:
    """Tell of each fault, and give the fusion to go on with."""
    if health.result.psi is None:
        message = f"The sources were not checked. {health.notes[0]}"
        if on_fault == "warn":
            say(message)
        else:
            _warn(message)
    faults = [health.sources[name].reason for name in health.faulty]
    doubts = [health.doubt] if health.suspect else []
    if on_fault == "stop" and (faults or doubts):
        raise InputError(
            "\n".join(
                [*faults, *doubts, "Nothing was written. Mend the files, or change --on-fault."]
            )
        )
    any_left = len(health.faulty) < len(health.sources)
    drops = on_fault == "drop" and any_left
    if drops:
        outcome = "It is left out."
        if fusion.cutoff:
            outcome += " The cut-off was chosen with it, so its rates no longer hold."
    elif not any_left:
        outcome = "Every source is faulty, so all are used as they are. Do not trust the result."
    else:
        remedy = "; --on-fault drop leaves it out" if fusion.takes.absent else ""
        outcome = f"It is used all the same{remedy}."
    for fault in faults:
        _warn(f"{fault} {outcome}")
    for doubt in doubts:
        _warn(f"{doubt} They are used all the same.")
    if health.shifted:
        say(f"Shifted since training, with no fault: {quoted(health.shifted)}. See fusewise check.")
    if drops and faults:
        return fusion.without(np.isin(fusion.layout.sources, health.faulty))
    return fusion


def _warn(message: str) -> None:
    warnings.warn(message, FusewiseWarning, stacklevel=4)
