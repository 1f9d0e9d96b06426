"""Recognising training rows when they are given again, without keeping any of them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.runtime._arrays import Floats, Shaped

_KEPT, _BITS = 256, 1024  # a fifth of all other rows pass too, so no single row can be told
_SOURCES = 3  # enough to tell rows apart
_FINE = 0.8  # the share of distinct rows that occur once; coarser scores recur by nature
_OVERLAP, _ERRORS = 0.4, 4


@dataclass(frozen=True)
class Seen:
    """A Bloom filter of those training rows whose hashes fall into the lowest `share`."""

    share: Annotated[float, Shaped("", 0, 1)]
    bits: int

    @classmethod
    def of(cls, hashes: np.ndarray) -> "Seen | None":
        distinct, counts = np.unique(hashes, return_counts=True)
        if np.mean(counts == 1) < _FINE:
            return None
        share = min(_KEPT / len(distinct), 1.0)
        places = set(_places(distinct[counts == 1], share))
        return cls(share, sum(1 << place for place in places))

    def holds_many(self, hashes: np.ndarray) -> bool:
        places = _places(np.unique(hashes), self.share)
        hits = sum(self.bits >> place & 1 for place in places)
        chance = self.bits.bit_count() / _BITS
        excess, error = hits - chance * len(places), np.sqrt(len(places) * chance * (1 - chance))
        return bool(excess > max(_OVERLAP * (1 - chance) * len(places), _ERRORS * error, 2))


def telling_part(scores: Floats) -> Floats:
    """The part of rows × sources × outputs that is hashed."""
    return scores[:, :: -(-scores.shape[1] // _SOURCES), -2:]


def _places(hashes: np.ndarray, share: float) -> list[int]:
    return (hashes[hashes <= share * 2.0**64] % np.uint64(_BITS)).tolist()
