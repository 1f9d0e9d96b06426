"""What is done to the sources' scores before they count as evidence."""

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints

# No source is taken entirely at its word, so no contradiction can rule out every class.
MAX_RELIABILITY = 1 - 1e-6


def completed(scores: Floats, known: Bools) -> Floats:
    """Rate a class that a source does not know as high as its favourite: it is not ruled out."""
    return scores if known.all() else np.where(known, scores, scores.max(axis=2, keepdims=True))


def gaps(scores: Floats) -> Floats:
    """How far each source's first choice leads its second, by row and source."""
    if scores.shape[2] == 2:
        return np.abs(scores[:, :, 0] - scores[:, :, 1])
    second, first = np.moveaxis(np.partition(scores, -2, axis=2)[:, :, -2:], 2, 0)
    return first - second


def without(scores: Floats, silenced: Bools) -> Floats:
    """Make sources absent, by source or by row and source."""
    return np.where(silenced[..., None], np.nan, scores)


def gated(scores: Floats, delta: float) -> Floats:
    """The delta rule: a source abstains where its first choice leads by less than `delta`."""
    return without(scores, gaps(scores) < delta) if delta else scores


def silent_rows(scores: Floats) -> Bools:
    """The rows from which every source is absent."""
    silent = np.isnan(scores[:, 0, 0])
    for source in range(1, scores.shape[1]):
        if not silent.any():
            break
        silent &= np.isnan(scores[:, source, 0])
    return silent


def chosen(scores: Floats, selected: Bools) -> Floats:
    return scores if selected.all() else scores.compress(selected, axis=1)


def as_evidence(
    scores: Floats, known: Bools, delta: float, tempered: bool, blocks: Ints | None = None
) -> Floats:
    """With `blocks`, each class of a coarse source's set gets the score of the whole set."""
    scores = completed(gated(gathered(scores, blocks), delta), known)
    # The published rules take probability vectors; a weight of evidence needs no such sum.
    if not (tempered or known.all()):
        scores = scores / scores.sum(axis=2, keepdims=True)
    return scores if blocks is None else np.take_along_axis(scores, blocks[None], axis=2)


def gathered(scores: Floats, blocks: Ints | None) -> Floats:
    """Spread scores with each set's whole score at its first class, and 0 at the others."""
    if blocks is None:
        return scores
    return scores * np.array([np.bincount(set_of, minlength=len(set_of)) for set_of in blocks])
