"""The minimum cut for one or two columns, by one sweep along the first."""

import numpy as np

from fusewise.order._lanes import lowest_bit
from fusewise.runtime._arrays import Bools, Ints
from fusewise.runtime._compile import kernel


@kernel
def _places(ranks: Ints, column: int, weights: Ints, counts: Ints, places: Ints) -> None:
    """Number the rows along a column; among ties the positive rows come first."""
    for row in range(len(weights)):
        counts[2 * ranks[row, column] + (weights[row] <= 0)] += 1
    total = 0
    for key in range(len(counts)):
        counts[key], total = total, total + counts[key]
    for row in range(len(weights)):
        key = 2 * ranks[row, column] + (weights[row] <= 0)
        places[row] = counts[key]
        counts[key] += 1


@kernel
def _next_member(tiers: Ints, place: int) -> int:
    """The first member from `place` on, or -1. Each tier has a bit for each word of the last."""
    tier = 0
    while not tiers[tier, place >> 6] >> (place & 63):
        tier, place = tier + 1, (place >> 6) + 1
        if tier == len(tiers):
            return -1
    place += lowest_bit(tiers[tier, place >> 6] >> (place & 63))
    while tier:
        tier -= 1
        place = place * 64 + lowest_bit(tiers[tier, place])
    return place


@kernel
def _sweep(
    heights: Ints, spare: Ints, tiers: Ints, ends: Ints, flow: Ints, top: Ints, upper: Bools
) -> int:
    """Rows are named by their height, and `heights` lists them from left to right."""
    n_pairs = 0
    # From the right, each positive row fills the lowest negative rows that dominate it.
    for place in range(len(heights) - 1, -1, -1):
        row = heights[place] + 0
        top[place] = -1 if spare[row] > 0 else row
        if spare[row] < 0:
            for tier in range(len(tiers)):
                tiers[tier, row >> 6] |= 1 << (row & 63)
                row >>= 6
            continue
        while spare[row]:
            partner = _next_member(tiers, row)
            if partner < 0:
                top[place] = len(heights)
                break
            amount = min(spare[row], -spare[partner])
            spare[row] -= amount
            spare[partner] += amount
            ends[n_pairs, 0], ends[n_pairs, 1], flow[n_pairs] = row, partner, amount
            n_pairs += 1
            top[place] = partner
            if not spare[partner]:
                for tier in range(len(tiers)):
                    tiers[tier, partner >> 6] ^= 1 << (partner & 63)
                    partner >>= 6
                    if tiers[tier, partner]:
                        break
    # From the left, a row joins if it has weight to spare, or if it or a partner clears the floor.
    floor = len(heights)
    for place in range(len(heights)):
        if top[place] >= floor:
            floor = min(floor, heights[place])
            upper[heights[place]] = True
    return n_pairs


def sweep_cut(ranks: Ints, weights: Ints) -> tuple[Bools, Ints, Ints]:
    """The smallest heaviest upper set, the pairs that carry flow, and their flows."""
    n_rows = len(weights)
    across, up = np.empty((2, n_rows), np.int32)
    _places(ranks, 0, weights, np.zeros(2 * ranks[:, 0].max() + 2, np.int32), across)
    _places(ranks, -1, weights, np.zeros(2 * ranks[:, -1].max() + 2, np.int32), up)
    heights, rows = np.empty((2, n_rows), np.int32)
    heights[across], rows[up] = up, np.arange(n_rows, dtype=np.int32)
    tiers = np.zeros((n_rows.bit_length() // 6 + 1, n_rows // 64 + 2), np.int64)
    ends, flow = np.empty((n_rows, 2), np.int32), np.empty(n_rows, np.int64)
    upper = np.zeros(n_rows, bool)
    count = _sweep(heights, weights.take(rows), tiers, ends, flow, across, upper)
    return upper.take(up), rows.take(ends[:count]).astype(np.int64), flow[:count].copy()
