"""Out-of-fold and test predictions for a pair of Polars tables."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from fusewise.ensemble._members import Member
from fusewise.ensemble._out_of_fold import predict_splits
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Labels
from fusewise.runtime._jobs import JobOptions


def predict_table(
    members: Sequence[Member],
    X: Any,
    y: Labels,
    test: Any,
    cv: int,
    groups: Labels | None,
    random_state: int,
    **jobs: Unpack[JobOptions],
) -> tuple[Predictions, Predictions | None]:
    """`test` has the columns of `X`, or is None."""
    both = X if test is None else X.vstack(test)
    rows = np.arange(len(both))
    labels = np.resize(y, len(both))  # those of the test rows are never read
    (found,) = predict_splits(
        members,
        both,
        labels,
        [(rows[: len(y)], rows[len(y) :])],
        cv=cv,
        groups=groups,
        random_state=random_state,
        **jobs,
    )
    return found.out_of_fold, found.test
