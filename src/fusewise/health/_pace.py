"""How fast rows change. Rows in time order repeat their neighbours, and so are less evidence.

A source's persistence is 1 less the distance that it moves between successive rows, as a share
of the distance between independent ones.
"""

import numpy as np

from fusewise.health._cells import Cells, count_cells, count_levels
from fusewise.runtime._arrays import Bools, Floats


def steps(cells: Cells, usual: Floats, n_classes: int) -> Floats:
    """Rows but the first × (distance moved, distance expected) × sources.

    `usual` is sources × cells: each cell's chance in training. Both are 0 around an absence.
    """
    distance = _distances(n_classes)
    counted = cells.present[1:] & cells.present[:-1]
    moved = distance[cells.cell[1:], cells.cell[:-1]]
    return np.stack([moved * counted, usual_step(usual, n_classes) * counted], axis=1)


def usual_step(usual: Floats, n_classes: int) -> Floats:
    """By source, the mean distance between independent rows."""
    return np.einsum("ka,ab,kb->k", usual, _distances(n_classes), usual)


def newness(travel: Floats, witnesses: Bools) -> Floats:
    """By source, the share of an independent row that a row is worth, from sums of `steps`.

    A source counts as slow only as far as the other witnesses are, so a stuck one cannot hide.
    """
    persistence, of_others = _persistence(travel, witnesses)
    return _worth(np.minimum(persistence, of_others))


def pace_of_others(travel: Floats, witnesses: Bools) -> Floats:
    """The same by the other witnesses alone."""
    return _worth(_persistence(travel, witnesses)[1])


def _distances(n_classes: int) -> Floats:
    """Between cells: of their levels for two classes, and else of the classes that they favour."""
    cell = np.arange(count_cells(n_classes))
    if n_classes == 2:
        return (cell[:, None] - cell) ** 2.0
    favoured = cell // count_levels(n_classes)
    return 1.0 * (favoured[:, None] != favoured)


def _persistence(travel: Floats, witnesses: Bools) -> tuple[Floats, Floats]:
    moved, expected = travel[..., 0, :], travel[..., 1, :]
    witnesses = witnesses & (expected > 0)
    persistence = np.maximum(expected - moved, 0) / np.maximum(expected, 1e-300)
    heard = persistence * witnesses
    n_others = witnesses.sum(axis=-1, keepdims=True) - witnesses
    return persistence, (heard.sum(axis=-1, keepdims=True) - heard) / np.maximum(n_others, 1)


def _worth(persistence: Floats) -> Floats:
    return (1 - persistence) / (1 + persistence)
