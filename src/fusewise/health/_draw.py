"""A fair draw from rows that pass by in parts, in flat memory."""

import math

import numpy as np

from fusewise.runtime._arrays import Floats

_USUAL_ROWS, _THOROUGH_ROWS, _FEWEST_ROWS, _MOST_SCORES = 4096, 2**17, 2048, 2**21
# Multiples of the golden ratio spread evenly, and fall in step with no period of the rows.
_GOLDEN = np.uint32(0x9E3779B1)


class Draw:
    """Keeps some thousand rows in order. Which ones does not depend on the size of the parts."""

    def __init__(self, thorough: bool = False) -> None:
        self._most_rows = _THOROUGH_ROWS if thorough else _USUAL_ROWS
        self.n_rows = 0
        self._limit = 2**32 - 1
        self._parts: list[tuple[np.ndarray, ...]] = []

    def add(self, scores: Floats, context: Floats) -> None:
        first, self.n_rows, limit = self.n_rows, self.n_rows + len(scores), self._limit
        most = min(max(_MOST_SCORES // math.prod(scores.shape[1:]), _FEWEST_ROWS), self._most_rows)
        while self.n_rows * self._limit > most << 32:
            self._limit = self._limit * 3 // 4
        if self._limit < limit and self._parts:
            held = self.drawn()
            kept = held[0].astype(np.uint32) * _GOLDEN <= self._limit
            self._parts = [tuple(values[kept] for values in held)]
        keys = np.arange(len(scores), dtype=np.uint32)
        keys += np.uint32(first % 2**32)
        keys *= _GOLDEN
        places = np.flatnonzero(keys <= self._limit)
        self._parts.append((first + places, scores[places], context[places]))

    def drawn(self) -> tuple[np.ndarray, ...]:
        """The places of the rows kept, from 0, their scores and their context."""
        return tuple(map(np.concatenate, zip(*self._parts, strict=True)))
