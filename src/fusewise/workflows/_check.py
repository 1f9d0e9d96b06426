"""`check`: whether a saved model and its sources still work."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fusewise.core._checking import Checker
from fusewise.core._fusion import Fusion, fusion_of
from fusewise.data._predictions import Predictions
from fusewise.files.model._opening import open_model
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._stream import Stream
from fusewise.files.tables._frames import inputs
from fusewise.files.tables._paths import PathLike
from fusewise.files.tables._writing import check_outputs
from fusewise.files.votes._votes import reads_votes
from fusewise.health._health import Health
from fusewise.runtime._blocks import Document
from fusewise.runtime._progress import progress
from fusewise.runtime._reported import Reported

if TYPE_CHECKING:
    from fusewise.evaluation._outcomes import Outcomes

Say = Callable[..., None]


@dataclass(frozen=True, repr=False)
class CheckedOutcomes(Reported):
    health: Health
    outcomes: "Outcomes"

    def to_dict(self) -> dict[str, Any]:
        return self.health.to_dict() | {"outcomes": self.outcomes.to_dict()}

    def _document(self) -> Document:
        from fusewise.report._outcomes import with_outcomes

        return with_outcomes(self.health._document(), self.outcomes)


def check_files(
    model: PathLike,
    files: Iterable[PathLike],
    labels: PathLike | None,
    report: PathLike | None,
    options: ReadOptions,
    say: Say,
    challenger: PathLike | None = None,
) -> tuple[Reported, bool]:
    """What `fusewise check` finds, and whether anything has failed.

    Files are streamed, unless they must be joined with labels.
    """
    paths = inputs(files)
    check_outputs([report], [model, *paths, labels, challenger])
    fusion = open_model(model)[0]
    if labels is None and challenger is None and not options.by and not reads_votes(fusion):
        # Scores that left [0, 1] are a finding, and no reason to refuse the file.
        stream = Stream(paths, Schema.of(fusion), options, any_scale=True)
        say(*stream.lines, "")
        health = checked(fusion, (scores for _, scores in stream), thorough=True).health()
        return health, health.failed
    # These load scikit-learn.
    from fusewise.files.model._saving import load
    from fusewise.workflows._outcomes import health_and_outcomes, outcomes_of_votes

    estimator, rival = load(model), None
    if challenger is not None:
        fusion_of(rival := load(challenger), "--compare")
    if reads_votes(fusion):  # of which training leaves no summary to fall short of
        return outcomes_of_votes(estimator, rival, paths, labels, options, say), False
    health, outcomes = health_and_outcomes(estimator, rival, paths, labels, options, say)
    return CheckedOutcomes(health, outcomes), health.failed


def checked(fusion: Fusion, parts: Iterable[Predictions], thorough: bool = False) -> Checker:
    """A checker that has seen these rows, as the reader gives them."""
    checker = Checker(fusion, thorough)
    with progress("Checking rows") as advance:
        for scores in parts:
            checker.add(fusion.arranged(scores))
            advance(len(scores))
    return checker
