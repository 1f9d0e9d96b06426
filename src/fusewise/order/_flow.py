"""Dinic's algorithm on the defect pairs of many independent blocks of rows at once."""

import numpy as np

from fusewise.order._interrupt import interruptible
from fusewise.order._layout import kd_sort
from fusewise.order._search import CLOSED, UNSEEN, augment, label, link
from fusewise.runtime._arrays import Bools, Ints
from fusewise.runtime._progress import task


class Network:
    """Rows of positive weight, which send flow to rows of negative weight that dominate them.

    Block i is the rows from `bounds[i]` to `bounds[i + 1]`, and flow stays within a block.
    """

    def __init__(self, ranks: Ints, weights: Ints, bounds: Ints) -> None:
        self.bounds = bounds
        positive = weights > 0
        points = ranks * np.where(positive, np.int32(-1), np.int32(1))[:, None]
        self.block = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        runs = 2 * self.block + positive
        self.rows = np.argsort(runs, kind="stable")
        kd_sort(points, self.rows, np.append(0, np.cumsum(np.bincount(runs))))
        self.points = points.take(self.rows, axis=0)
        self.positive = positive[self.rows]
        self.spare = np.abs(weights[self.rows])
        self.height = np.einsum("ij->i", self.points, dtype=np.int64)
        self.ends, self.flow = np.empty(0, np.int64), np.empty(0, np.int64)
        self.level = self.block.copy()

    def saturate(self) -> None:
        """Send the most flow.

        A row that a search from either side misses is on no augmenting path, now or later. So
        the sides take turns, and each search leaves fewer rows to the next.
        """
        seekers, targets = np.flatnonzero(self.positive), np.flatnonzero(~self.positive)
        n_levels = len(self.bounds) - 1
        with task("Matching defect pairs") as advance:
            while True:
                starts = targets[self.spare[targets] > 0]
                if not len(starts):
                    return
                unfinished = np.bincount(self.block[starts], minlength=len(self.bounds)) > 0
                seekers = seekers[unfinished[self.block[seekers]]]
                targets = targets[unfinished[self.block[targets]]]
                self._augment(seekers, starts, n_levels)
                seekers, targets = targets, seekers
                n_levels = self._label(seekers, targets)
                seekers = seekers[self.level[seekers] >= 0]
                targets = targets[self.level[targets] >= 0]
                advance()

    def reached(self) -> Bools:
        """The rows that the unsent weight can reach: the smallest of the heaviest upper sets."""
        self._label(np.flatnonzero(self.positive), np.flatnonzero(~self.positive))
        reached = np.empty(len(self.rows), bool)
        reached[self.rows] = self.level >= 0
        return reached

    def pairs(self) -> Ints:
        """The positive and the negative row of each entry of `flow`."""
        ends = self.ends.reshape(-1, 2)
        return self.rows[np.where(self.positive[ends[:, :1]], ends, ends[:, ::-1])]

    def _links(self) -> tuple[Ints, Ints]:
        first_end, next_end = np.full(len(self.rows), -1), np.empty_like(self.ends)
        link(self.ends, first_end, next_end)
        return first_end, next_end

    def _label(self, seekers: Ints, targets: Ints) -> int:
        self.level[:] = CLOSED
        self.level[seekers] = UNSEEN
        return interruptible(
            self.points.size,
            label,
            self.points,
            self.spare,
            seekers,
            np.searchsorted(seekers, self.bounds),
            targets,
            np.searchsorted(targets, self.bounds),
            (self.ends, self.flow, *self._links()),
            self.level,
        )

    def _augment(self, seekers: Ints, starts: Ints, n_levels: int) -> None:
        # The lowest rows meet the fewest, so they choose first.
        starts = starts[np.argsort(self.height[starts])]
        room = 2 * (len(seekers) + len(starts))
        ends = np.concatenate([self.ends, np.empty(2 * room, np.int64)])
        flow = np.concatenate([self.flow, np.empty(room, np.int64)])
        pairs = (ends, flow, *self._links())
        arguments = (self.points, self.spare, seekers, starts, pairs, self.level, n_levels)
        count = interruptible(self.points.size, augment, *arguments)
        used = np.flatnonzero(flow[:count])
        self.ends, self.flow = ends.reshape(-1, 2).take(used, axis=0).ravel(), flow[used]
