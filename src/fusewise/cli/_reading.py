"""The options for writing results, which commands share."""

from typing import Annotated, Literal

from cyclopts import Parameter

Write = Annotated[
    Literal["probabilities", "labels", "both", "intervals"] | None,
    Parameter(
        help="Write the probabilities (unless a sample submission holds labels), the decided "
        "labels, both under names of their own, or amounts with 90% intervals."
    ),
]
Top = Annotated[int, Parameter(help="Write this many of the most probable labels in one column.")]
EvidenceColumns = Annotated[
    bool,
    Parameter(help="Add ignorance, conflict, plausible classes and novelty (evidence models)."),
]
