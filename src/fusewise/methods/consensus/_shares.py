"""Each class's share of the items, from a random gold sample sharpened by the votes.

This is the regression estimator of survey sampling, also known as prediction-powered inference.
However wrong the votes are, they only cost the sharpening.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated, NamedTuple, Self

import numpy as np

from fusewise.runtime._arrays import Floats, Ints, Shaped

NOT_RANDOM = (
    "The gold does not look like a random sample of these items, so what it says of them, above "
    "all of their shares, may be far off. Label some that are drawn at random."
)

_ByClass = Annotated[Floats, Shaped("classes", 0, 1 + 1e-9)]


class Share(NamedTuple):
    """A class's share of the items, with its interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Survey:
    """By class, how the gold labels go with probabilities that were fitted without them.

    `seen` is the share in the gold and `foreseen` the mean probability there. `unexplained` is the
    part of the labels' variance that is left after a line of that `slope`. `sureness` is the mean
    of the greatest probability.
    """

    size: Annotated[int, Shaped("", 1)]
    seen: _ByClass
    foreseen: _ByClass
    slope: _ByClass
    unexplained: _ByClass
    sureness: Annotated[float, Shaped("", 0, 1 + 1e-9)]

    @classmethod
    def of(cls, proba: Floats, y: Ints) -> Self:
        size, n_classes = proba.shape
        seen, foreseen = np.bincount(y, minlength=n_classes) / size, proba.mean(axis=0)
        own = np.bincount(y, proba[np.arange(size), y], n_classes)
        total, spread = size * seen * (1 - seen), size * proba.var(axis=0)
        joint = own - size * seen * foreseen
        slope = np.clip(joint / np.maximum(spread, 1e-12), 0, 1)
        left = total - 2 * slope * joint + slope**2 * spread
        # The added 1 is a miss that a small sample may not have met.
        unexplained = np.clip((left + 1) / (total + 1), 0, 1)
        return cls(size, seen, foreseen, slope, unexplained, float(proba.max(axis=1).mean()))

    def is_unlike(self, proba: Floats) -> bool:
        """Whether the gold's probabilities are too far from these for a random sample of them."""
        sureness = proba.max(axis=1)
        gaps = np.append(proba.mean(axis=0) - self.foreseen, sureness.mean() - self.sureness)
        spread = np.append(proba.std(axis=0), sureness.std())
        share = 1 / self.size + 1 / len(proba)
        return bool((np.abs(gaps) > 3.5 * spread * share**0.5 + 2 * share).any())

    def shares(self, proba: Floats, confidence: float) -> list[Share]:
        """For the population that the gold and the items of `proba` were both drawn from."""
        estimate = np.clip(self.seen + self.slope * (proba.mean(axis=0) - self.foreseen), 0, 1)
        variance = self.unexplained / self.size + (1 - self.unexplained) / len(proba)
        low, high = wilson(estimate, 1 / variance, confidence)
        # Each class has its own slope, so the estimates need not quite sum to 1.
        estimate = np.clip(estimate / max(estimate.sum(), 1e-12), low, high)
        return [Share(*row) for row in np.column_stack([estimate, low, high]).tolist()]


def wilson(share: Floats, size: Floats | int, confidence: float = 0.95) -> tuple[Floats, Floats]:
    """Wilson's interval for a share among `size` independent items."""
    pull = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / size
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
    return np.clip(low, 0, share), np.clip(high, share, 1)
