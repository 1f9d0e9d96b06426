"""`Watch`: fuse rows in time order, and do without the sources that have failed."""

import warnings
from typing import Any

import numpy as np

from fusewise.core._checking import check_can_leave_out
from fusewise.core._fusion import Fusion
from fusewise.health._filter import Change, Filter
from fusewise.health._hedge import hedged
from fusewise.health._reasons import NO_SUMMARY, change_message
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted
from fusewise.tasks._table import require_feature


class Watch:
    """Fuse rows in time order. A source that fails is left out, and taken back when it recovers.

    Each change comes with a `FusewiseWarning`. While a fault is only possible, the answer lies
    between those with and without the source. Rows may come one or many at a call, with the same
    results. To store a Watch, pickle it or keep its `state`.

    Parameters
    ----------
    fusion : fitted Combiner
        Of a method that takes absent sources, such as `EvidenceFusion` or `AutoFusion`.
    state : dict, optional
        The `state` of a Watch on the same fusion, to go on from.

    Attributes
    ----------
    faulty : tuple of str
        The sources that are left out now.
    suspect : tuple of str
        Sources that stay in use, since the rows cannot say which of them has failed.
    state : dict
        Plain data that JSON can hold. It includes the last row's scores.
    """

    def __init__(self, fusion: Any, *, state: dict[str, Any] | None = None) -> None:
        if not isinstance(getattr(fusion, "_fusion", None), Fusion):
            raise InputError(
                f"Watch needs a fitted combiner, and this {type(fusion).__name__} is none. Fit it "
                "first; of a FusionClassifier, give its combiner_."
            )
        fitted = fusion._as_fusion()
        require_feature(fitted.task, "cutoff", "Watch")
        check_can_leave_out(fitted.takes, "Watch")
        if fitted.summary is None:
            raise InputError(f"{NO_SUMMARY} Watch needs one: fit it again, on scores.")
        self._fusion = fitted
        self._filter = Filter(fitted.summary, len(fitted.prior), fitted.layout.positive)
        if state is not None:
            try:
                if tuple(state["sources"]) != fitted.layout.sources:
                    raise ValueError(f"its sources are {quoted(state['sources'])}")
                self._filter.state = self._filter.state.resumed(state)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise InputError(
                    f"This is not the state of a Watch on this fusion ({error}). Give that, or "
                    "leave state out to start afresh."
                ) from None

    def update(self, scores: Any) -> Floats:
        """The fused probabilities of the next rows, as rows × classes."""
        fusion = self._fusion
        arranged = fusion.arranged(scores)
        refused = fusion.out_of_bounds(arranged.scores)
        for source in np.flatnonzero(refused.any(axis=0)):
            warnings.warn(
                f"{quoted(self._named([source]))} gives scores outside [0, 1], and is left out of "
                "those rows. Its scale may have changed.",
                FusewiseWarning,
                stacklevel=2,
            )
        arranged.scores = fusion.blanked(arranged.scores, refused)
        checked, context = fusion.scores(arranged), fusion.context(arranged)

        def fuse(rows: Ints, left_out: Bools) -> Floats:
            if left_out.all():
                return fusion.prior
            heard = np.where(left_out[:, None], np.nan, checked[rows])
            return (fusion.without(left_out) if left_out.any() else fusion).values(
                heard, context[rows]
            )

        chances, changes = self._filter.update(checked)
        proba = hedged(fuse, np.maximum(chances, refused), len(fusion.prior))
        for change in changes:
            self._tell(change)
        return proba

    @property
    def faulty(self) -> tuple[str, ...]:
        return self._named(np.flatnonzero(self._filter.state.out))

    @property
    def suspect(self) -> tuple[str, ...]:
        return self._named(np.flatnonzero(self._filter.state.doubted))

    @property
    def state(self) -> dict[str, Any]:
        return {"sources": list(self._fusion.layout.sources), **self._filter.state.plain()}

    def __repr__(self) -> str:
        return f"Watch({self._filter.state.rows:,} rows; faulty {list(self.faulty)})"

    def _named(self, places: Any) -> tuple[str, ...]:
        return tuple(self._fusion.layout.sources[k] for k in places)

    def _tell(self, change: Change) -> None:
        message = change_message(change.row, self._named(change.sources), change.cause)
        warnings.warn(message, FusewiseWarning, stacklevel=3)
