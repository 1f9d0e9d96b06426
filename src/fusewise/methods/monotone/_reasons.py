"""Monotone reasons: the training cases around a row, and its way to another class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.core._explanation import Reason
from fusewise.order._change import least_step
from fusewise.order._isotonic import Envelope
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels, Shaped

_FAR = 1e300

Proba = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Cases:
    """Training rows kept to compare new rows with; none unless the user asked for them."""

    scores: Annotated[Floats, Shaped("cases sources classes")]
    y: Annotated[Ints, Shaped("cases", 0, "classes")]
    ids: Annotated[Labels, Shaped("cases")]

    def around(
        self, proba: Proba, scores: Floats, about: Ints, classes: Labels
    ) -> dict[str, Reason]:
        """The closest cases below and above each row, in the scores for its class in `about`."""
        found = np.full((2, len(scores)), -1)
        fused = proba(self.scores) if len(self.y) else np.empty((0, len(classes)))
        is_comparable = ~np.isnan(scores[:, :, 0]).any(axis=1) & (len(self.y) > 0)
        for code in np.unique(about[is_comparable]):
            rows = np.flatnonzero(is_comparable & (about == code))
            envelope = Envelope(self.scores[:, :, code], fused[:, code])
            found[0, rows] = envelope.below(scores[rows, :, code])[1]
            found[1, rows] = envelope.above(scores[rows, :, code])[1]
        subject = f'"{classes[about[0]]}"' if len(classes) == 2 else "the prediction"
        padded = np.vstack([fused, np.full(len(classes), np.nan)])
        hint = "" if len(self.y) else ". None is kept without keep_rows=True"
        reasons = {}
        for cases, side, compared in zip(
            found, ("below", "above"), ("higher", "lower"), strict=True
        ):
            reasons[f"case_{side}"] = Reason(
                _picked(self.ids, cases),
                f"a training case that no source scores {compared} for {subject}: "
                f"of those kept, the {'most' if side == 'below' else 'least'} probable{hint}",
            )
            reasons[f"label_{side}"] = Reason(_picked(classes[self.y], cases), "that case's label")
            reasons[f"probability_{side}"] = Reason(
                padded[cases, about], f"that case's fused probability of {subject}"
            )
        return reasons


def _picked(values: Labels, rows: Ints) -> Labels:
    return np.array([*values.tolist(), None], dtype=object)[rows]


def way_out(proba: Proba, scores: Floats, classes: Labels, bounded: bool) -> dict[str, Reason]:
    """The least rises in the runner-up's scores that make it the prediction."""
    rival = np.argsort(-proba(scores), axis=1, kind="stable")[:, 1]

    def along(sources: Floats) -> Floats:
        def wins(rows: Ints, steps: Floats) -> Bools:
            moved = _favour(scores[rows], rival[rows], steps[:, None] * sources, bounded)
            return proba(moved).argmax(axis=1) == rival[rows]

        return least_step(wins, len(scores), 1.0 if bounded else _FAR)

    n_sources = scores.shape[1]
    return {
        "runner_up": Reason(classes[rival], "the second most probable class"),
        "least_rise": Reason(
            along(np.ones(n_sources)),
            "the least rise in every source's score for the runner-up that makes it the prediction",
        ),
        "least_rise_alone": Reason(
            np.column_stack([along(source) for source in np.eye(n_sources)]),
            "the same for one source on its own; inf where no rise is enough",
            ("source",),
        ),
    }


def _favour(scores: Floats, rival: Ints, rises: Floats, bounded: bool) -> Floats:
    """Raise the rival's scores. A probability stops at 1, and the others shrink in proportion."""
    score = scores[np.arange(len(scores)), :, rival]
    is_rival = rival[:, None, None] == np.arange(scores.shape[2])
    if bounded:
        room = np.maximum(np.where(is_rival, 0, scores).sum(axis=2), 1e-300)
        others = scores * np.maximum(1 - rises / room, 0)[:, :, None]
        raised = np.maximum(np.minimum(score + rises, 1), score)
    else:
        others = scores - rises[:, :, None] if scores.shape[2] == 2 else scores
        raised = score + rises
    return np.where(is_rival, raised[:, :, None], others)
