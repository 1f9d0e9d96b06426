"""Combiners that tune the threshold of `decide` to their metric."""

from typing import Any

from fusewise.combiners._base import Combiner
from fusewise.combiners._sample import Sample
from fusewise.combiners._state import State
from fusewise.decisions._thresholds import Cut, tune_cut
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._metrics import METRICS

_TUNING_ROWS = 100_000


class TunedCombiner(Combiner):
    metric: str

    @property
    def threshold_(self) -> float | None:
        """The positive class's probability above which `decide` picks it, if one was tuned."""
        return self._cut.threshold

    def _decided(self, proba: Floats) -> Ints:
        return self._cut.decided(proba, self._positive)

    def _tune(self, sample: Sample) -> None:
        """The last step of a fit."""
        self._cut = Cut()
        if METRICS[self.metric].on_labels:
            part = sample.thinned(_TUNING_ROWS)
            proba = self._proba(part.scores)
            self._cut = tune_cut(proba, part.y, part.weight, self.metric, self._positive)

    def _export_cut(self) -> dict[str, Any]:
        return {"threshold": self._cut.threshold, "boosts": self._cut.boosts}

    def _restore_cut(self, state: State) -> None:
        n_classes = self._shape[1]
        state.require(
            "threshold", n_classes == 2 or not state.has("threshold"), "needs two classes"
        )
        self._cut = Cut(
            state.number("threshold", 0, 1) if state.has("threshold") else None,
            state.floats("boosts", (n_classes,), 0) if state.has("boosts") else None,
        )
