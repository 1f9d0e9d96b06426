"""Maximum flow over the defect pairs of many independent blocks of rows at once."""

import numpy as np

from fusewise.order._layout import kd_sort
from fusewise.order._search import CLOSED, UNSEEN, label, link, push
from fusewise.runtime._arrays import Bools, Ints
from fusewise.runtime._progress import task
from fusewise.runtime._threads import interruptible


class Network:
    """Rows of positive weight, which send flow to rows of negative weight that dominate them.

    Block i is the rows from `bounds[i]` to `bounds[i + 1]`, and flow stays within a block.
    """

    def __init__(self, ranks: Ints, weights: Ints, bounds: Ints) -> None:
        self.bounds = bounds
        self.block = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
        # From here on, rows go by their place: in each block, each side lies in k-d order.
        self.rows = _arranged(ranks, 2 * self.block + (weights > 0))
        self.positive, self.spare = (weights > 0)[self.rows], np.abs(weights[self.rows])
        self.points = ranks.take(self.rows, axis=0)
        self.points *= 1 - 2 * self.positive.view(np.int8)[:, None]
        self.height = np.einsum("ij->i", self.points, dtype=np.float32, casting="unsafe")
        self.ends: Ints = np.empty(0, np.int32)
        self.flow: Ints = np.empty(0, np.int64)
        self.level, self.room = self.block.copy(), 2

    def saturate(self) -> None:
        """Send the most flow.

        The first push is a greedy matching; each later one follows a search and gains some flow.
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
                self._push(seekers, starts, n_levels)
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
        ends = np.where(self.positive[ends[:, :1]], ends, ends[:, ::-1])
        return self.rows[ends].astype(np.int64)

    def _links(self) -> tuple[Ints, Ints]:
        first_end, next_end = np.full(len(self.rows), -1, np.int32), np.empty_like(self.ends)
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

    def _push(self, seekers: Ints, starts: Ints, n_levels: int) -> None:
        # The lowest rows meet the fewest, so they choose first.
        starts = starts[np.argsort(self.height[starts])]
        room = self.room * (len(seekers) + len(starts))
        ends, flow = _extended(self.ends, 2 * room), _extended(self.flow, room)
        pairs = (ends, flow, *self._links())
        arguments = (self.points, self.spare, seekers, starts, pairs, self.level, n_levels)
        count = interruptible(self.points.size, push, *arguments)
        if count == len(flow):  # cut short, so perhaps without a gain
            self.room *= 2
        used = np.flatnonzero(flow[:count])
        self.ends, self.flow = ends.reshape(-1, 2).take(used, axis=0).ravel(), flow[used]


def _extended(values: Ints, room: int) -> Ints:
    """The room is left unwritten, so that what stays unused takes no memory."""
    longer = np.empty(len(values) + room, values.dtype)
    longer[: len(values)] = values
    return longer


def _arranged(ranks: Ints, runs: Ints) -> Ints:
    rows = np.argsort(runs, kind="stable")
    kd_sort(ranks, rows, np.append(0, np.cumsum(np.bincount(runs))))
    return rows.astype(np.int32)
