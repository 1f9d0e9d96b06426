"""The probabilities of a saved default `EvidenceFusion`, with NumPy alone.

Importing scikit-learn, SciPy and Numba takes as long as fusing ten million rows.
"""

from typing import Any

from fusewise.combiners._evidence_pipeline import Pipeline
from fusewise.combiners._state import State
from fusewise.combiners._tempered import Tempered
from fusewise.predictions._checks import as_probabilities, summing_to_one
from fusewise.predictions._layout import Layout
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Floats

_DEFAULTS = {
    "rule": "dempster",
    "reliability": "learn",
    "temper": None,
    "delta": 0.0,
    "select_sources": False,
    "loss": None,
}
_FREE = ("cv", "random_state", "pos_label")


def is_default_evidence(family: str, options: dict[str, Any]) -> bool:
    return (
        family == "evidence" and {k: v for k, v in options.items() if k not in _FREE} == _DEFAULTS
    )


class TemperedScorer:
    def __init__(self, state: State, layout: Layout, prior: Floats, pos_label: Any) -> None:
        self._pipeline = Pipeline.restore(state, layout.known, prior, Tempered.restore)
        self._layout, self._pos_label = layout, pos_label
        self.classes_, self._positive = layout.classes, layout.positive

    def predict_proba(self, scores: Predictions) -> Floats:
        arranged = self._layout.arrange(scores, insist=self._pos_label is not None)
        return self._pipeline.proba(summing_to_one(as_probabilities(arranged), arranged))
