"""Finding an id that occurs twice in a file that is too long to hold."""

from itertools import pairwise
from typing import IO

import numpy as np
import polars as pl

_RUN = 2**17
_EDGES = np.arange(128, dtype=np.uint64) << np.uint64(57)


class IdHashes:
    """The hashes of ids, kept in `spill` as sorted runs and compared a range at a time."""

    def __init__(self, spill: IO[bytes]) -> None:
        self._spill = spill
        self._held: list[np.ndarray] = []
        self._runs: list[np.ndarray] = []  # where each range starts in the file

    def add(self, ids: pl.Series) -> None:
        self._held.append(ids.hash().to_numpy())
        if sum(map(len, self._held)) >= _RUN:
            self._flush()

    def repeated(self) -> pl.Series:
        """Some of the hashes that were added more than once; none only if there are none."""
        self._flush()
        found = []
        for ranges in zip(*map(pairwise, self._runs), strict=True):
            hashes = np.concatenate([self._read(start, stop) for start, stop in ranges])
            hashes.sort()
            found += hashes[1:][hashes[1:] == hashes[:-1]][:100].tolist()
        return pl.Series(found, dtype=pl.UInt64)

    def _flush(self) -> None:
        if self._held:
            run, self._held = np.concatenate(self._held), []
            run.sort()
            self._runs.append(
                self._spill.tell() + 8 * np.append(run.searchsorted(_EDGES), len(run))
            )
            self._spill.write(run.data)

    def _read(self, start: int, stop: int) -> np.ndarray:
        self._spill.seek(start)
        return np.frombuffer(self._spill.read(stop - start), np.uint64)
