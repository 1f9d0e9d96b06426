"""Masses on sets of classes, which coarse sources give. `blocks` is as in `data._coarse`.

Evidence here is rows × sources × classes: ln(1 + mass / ignorance) of the set that holds the class,
and 0 for an absent source. Under the conjunctive rule these add up to log commonalities, from which
the masses follow by subtracting those of the larger sets.
"""

from dataclasses import dataclass

import numpy as np

from fusewise.belief._intervals import Masses
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError

SET_RULES = ("dempster", "conjunctive", "yager")
_MOST_SETS = 4096


@dataclass(frozen=True)
class Conjoined:
    """The masses of the sets that are not empty, scaled to sum to 1."""

    sets: Bools  # sets × classes: those of several classes, then each class alone
    mass: Floats  # sets × rows
    ignorance: Floats
    log_kept: Floats  # of the mass that is no conflict

    def masses(self) -> Masses:
        belief = self.mass[-self.sets.shape[1] :].T.copy()
        plausibility = np.minimum(self._shared(self.sets) + self.ignorance[:, None], 1)
        return Masses(belief, plausibility, self.ignorance, np.maximum(-np.expm1(self.log_kept), 0))

    def pignistic(self) -> Floats:
        shares = self.sets / self.sets.sum(axis=1, keepdims=True)
        return self._shared(shares) + self.ignorance[:, None] / self.sets.shape[1]

    def _shared(self, shares: np.ndarray) -> Floats:
        total = np.zeros((self.sets.shape[1], len(self.ignorance)))
        for share, mass in zip(shares, self.mass, strict=True):
            members = np.flatnonzero(share)
            total[members] += share[members, None] * mass
        return total.T


def conjoined(evidence: Floats, blocks: Ints, offset: Floats | None = None) -> Conjoined:
    """`offset` is one more source, of rows × classes, and tells apart only what the others do."""
    sets, n_classes = focal_sets(blocks), blocks.shape[1]
    logs, heard = np.zeros((len(sets), len(evidence))), np.asarray(evidence.any(axis=2)).T
    whole = np.ones(logs.shape, bool)  # the sets that no source divides
    log_ignorance = np.zeros(len(evidence))
    for set_of, weights, is_heard in zip(blocks, evidence.transpose(1, 2, 0), heard, strict=True):
        inside = np.array([len(set(set_of[members])) == 1 for members in sets])
        means = {first: _mean(weights[set_of == first]) for first in np.unique(set_of)}
        for place in np.flatnonzero(inside).tolist():
            logs[place] += means[set_of[sets[place].argmax()]]
        whole[~inside] &= ~is_heard
        log_ignorance -= np.log1p(sum(map(np.expm1, means.values())))
    if offset is not None:
        level = offset.T.copy()
        for members, is_whole in zip(
            sets[-n_classes - 1 :: -1], whole[-n_classes - 1 :: -1], strict=True
        ):
            level[members] = np.where(is_whole, _mean(offset.T[members]), level[members])
        logs += whole * (level - level.min(axis=0))[sets.argmax(axis=1)]

    top = logs.max(axis=0)
    ignorance = np.exp(-top)
    mass = np.exp(logs - top) - ignorance
    for place, members in enumerate(sets):
        for larger in np.flatnonzero(sets[:place, members].all(axis=1)):
            mass[place] -= mass[larger]
    mass = np.maximum(mass, 0)
    total = sum(mass, ignorance)
    return Conjoined(sets, mass / total, ignorance / total, np.log(total) + top + log_ignorance)


def focal_sets(blocks: Ints) -> Bools:
    """Every intersection of the sources' sets, the largest first and single classes last."""
    found: set[frozenset[int]] = set()
    for set_of in blocks:
        new = {frozenset(np.flatnonzero(set_of == first).tolist()) for first in np.unique(set_of)}
        found = {a for a in found | new | {a & b for a in found for b in new} if len(a) > 1}
        if len(found) > _MOST_SETS:
            raise InputError(
                f"The coarse classes cross each other in over {_MOST_SETS:,} ways. Use fewer."
            )
    classes = np.arange(blocks.shape[1])
    ordered = sorted(map(sorted, found), key=lambda members: (-len(members), members))
    return np.array([np.isin(classes, members) for members in (*ordered, *classes)])


def _mean(rows: Floats) -> Floats:
    return sum(rows[1:], rows[0]) / len(rows)
