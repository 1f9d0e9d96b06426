"""`check`: whether a saved model and its sources still work."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from fusewise.core._checking import Checker
from fusewise.core._fusion import Fusion
from fusewise.data._predictions import Predictions
from fusewise.files.model._opening import open_model
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import Stream, read_outcome_input
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._frames import inputs
from fusewise.files.tables._paths import PathLike
from fusewise.files.tables._writing import check_outputs
from fusewise.files.votes._votes import reads_votes
from fusewise.health._health import Health
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._blocks import Document
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress
from fusewise.runtime._reported import Reported

if TYPE_CHECKING:
    from fusewise.evaluation._outcomes import Outcomes

Say = Callable[..., None]


@dataclass(frozen=True, repr=False)
class CheckResult(Reported):
    health: Health
    outcomes: "Outcomes | None" = None

    @property
    def failed(self) -> bool:
        return self.health.failed

    def to_dict(self) -> dict[str, Any]:
        found = {} if self.outcomes is None else {"outcomes": self.outcomes.to_dict()}
        return self.health.to_dict() | found

    def _document(self) -> Document:
        if self.outcomes is None:
            return self.health._document()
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
) -> CheckResult:
    """What `fusewise check` does. Files are streamed, unless they must be joined with labels."""
    paths = inputs(files)
    check_outputs([report], [model, *paths, labels, challenger])
    fusion, metric = _opened(model)
    if labels is None and challenger is None and not options.by:
        # Scores that left [0, 1] are a finding, and no reason to refuse the file.
        stream = Stream(paths, Schema.of(fusion), options, any_scale=True)
        say(*stream.lines, "")
        found = CheckResult(
            checked(fusion, (scores for _, scores in stream), thorough=True).health()
        )
    else:
        from fusewise.workflows._outcomes import health_and_outcomes  # loads SciPy

        fusions = [fusion] if challenger is None else [fusion, _opened(challenger)[0]]
        rows = read_outcome_input(paths, labels, options, _schemas(fusions))
        say(*rows[0].lines, "")
        rival = None if challenger is None else (fusions[1], rows[1])
        with progress("Judging the outcomes"):
            found = CheckResult(*health_and_outcomes(fusion, rows[0], metric, rival))
    if report:
        page = found.to_html()
        with atomic_write(report) as file:
            file.write(page.encode())
    return found


def _schemas(fusions: list[Fusion]) -> list[Schema]:
    """Each model passes over the sources that only the other has."""
    names = dict.fromkeys(name for fusion in fusions for name in fusion.layout.sources)
    schemas = []
    for like in map(Schema.of, fusions):
        known = {*like.unkept, *(source.name for source in like.sources)}
        others = [name for name in names if name not in known]
        schemas.append(replace(like, unkept=(*like.unkept, *others)))
    return schemas


def _opened(model: PathLike) -> tuple[Fusion, Any]:
    """With the metric that it was fitted for, if it names one."""
    fusion, file = open_model(model)
    if reads_votes(fusion):
        raise InputError(
            f"{model} fuses votes, and holds no summary to check them against. To see how each "
            "source does now, run fusewise consensus on the new votes, with --report."
        )
    return fusion, file.options.get("metric")


def checked(fusion: Fusion, parts: Iterable[Predictions], thorough: bool = False) -> Checker:
    """A checker that has seen these rows, as the reader gives them."""
    checker = Checker(fusion, thorough)
    with progress("Checking rows") as advance:
        for scores in parts:
            checker.add(fusion.arranged(scores))
            advance(len(scores))
    return checker
