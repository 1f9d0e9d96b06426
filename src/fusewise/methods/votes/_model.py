"""A weighted vote among the sources."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.core._abilities import Counting
from fusewise.core._explanation import Reason
from fusewise.core._table import register
from fusewise.data.votes._votes import Votes
from fusewise.methods._shares import TIE, shares, tally
from fusewise.runtime._arrays import Floats, Labels, Shaped


@register("votes")
@dataclass(frozen=True, eq=False)
class Vote(Counting):
    authority: Annotated[Floats, Shaped("sources", 0, 1e3)]
    soft: bool
    use_prior: bool
    prior: Annotated[Floats, Shaped("classes", 0, 1)]
    tie: Annotated[float, Shaped("", 0, 1)] = TIE

    def __post_init__(self) -> None:
        if not self.authority.any():
            raise ValueError("no source has any authority")

    @property
    def weights(self) -> Floats:
        return self.authority / self.authority.sum()

    def predict(self, scores: Floats | Votes) -> Floats:
        if isinstance(scores, Votes):
            support = scores.counts(self._authority_among(scores)[scores.source])
        else:
            support = tally(ballots(scores, self.soft), self.authority)
        if self.use_prior:
            support = np.where(self.prior > 0, support, -np.inf)
            support = self.prior * np.exp(support - support.max(axis=1, keepdims=True))
        return shares(support, self.prior, self.tie)

    def _authority_among(self, votes: Votes) -> Floats:
        """A source that the fit did not have gets the average."""
        new = len(votes.sources) - len(self.authority)
        return np.append(self.authority, np.full(new, self.authority.mean()))

    def _reasons(self, scores: Floats | Votes, classes: Labels) -> dict[str, Reason]:
        votes = scores if isinstance(scores, Votes) else Votes._of_scores(scores)
        cast, weights = (
            votes._by_source(classes),
            self._authority_among(votes) / self.authority.sum(),
        )
        return {
            "vote": Reason(cast, "each source's best class", ("source",)),
            "weight": Reason(weights * ~cast.mask, "the weight of its vote", ("source",)),
        }


def ballots(scores: Floats, soft: bool) -> Floats:
    """Each source's vote: its scores, or 1 for its best class. An absent source casts none."""
    if soft:
        return np.nan_to_num(scores)
    chosen = scores.argmax(axis=2)[:, :, None] == np.arange(scores.shape[2])
    return np.where(np.isnan(scores), 0.0, chosen)
