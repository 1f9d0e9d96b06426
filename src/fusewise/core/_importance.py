"""How much each source counts: how far the result moves when it alone speaks of another row."""

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core._sample import Sample
from fusewise.data._scales import mapped
from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Floats

_MOST_SCORES = 4_000_000  # that are fused for all the sources together
_FEWEST_ROWS, _MOST_ROWS = 16, 500


def importance(fusion: Fusion, sample: Sample) -> Floats:
    """Shares that sum to 1, from the sample's first rows, which are a random draw."""
    n_rows = _MOST_SCORES // (sample.n_sources**2 * sample.n_classes)
    part = sample.take(slice(min(max(n_rows, _FEWEST_ROWS), _MOST_ROWS)))
    scores, context = mapped(part.scores, fusion.maps, part.positive), part.context
    before, moved = fusion.values(scores, context), np.zeros(scores.shape[1])
    changed = scores.copy()
    for source in range(scores.shape[1]):
        rows = np.flatnonzero(~np.isnan(scores[:, source, 0]))
        changed[rows, source] = scores[np.roll(rows, 1), source]
        moved[source] = part.weight @ np.abs(fusion.values(changed, context) - before).sum(axis=1)
        changed[:, source] = scores[:, source]
    return _shares(moved)


def importance_of_votes(fusion: Fusion, votes: Votes) -> Floats:
    """A sparse source has no other row to speak of, so each of its votes is left out instead."""
    votes = votes.take(np.arange(0, len(votes), -(-len(votes) // _MOST_ROWS)))
    before, moved = fusion.values(votes), np.zeros(len(votes.sources))  # type: ignore[arg-type]
    turn = np.arange(len(votes.item)) - np.searchsorted(votes.item, votes.item)
    for left_out in range(votes.sizes.max()):
        after = fusion.values(votes._with(turn != left_out))  # type: ignore[arg-type]
        is_out = turn == left_out
        np.add.at(
            moved, votes.source[is_out], np.abs(after - before).sum(axis=1)[votes.item[is_out]]
        )
    return _shares(moved)


def _shares(moved: Floats) -> Floats:
    """All 0 where no source moves the result."""
    return moved / (moved.sum() or 1)
