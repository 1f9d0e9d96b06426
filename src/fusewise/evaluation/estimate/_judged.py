"""`Judged`: systems' answers, with what judges and people made of them."""

from dataclasses import dataclass
from typing import Literal

from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._judges import Scores

Measure = Literal["mean", "share", "win rate"]


@dataclass(frozen=True, eq=False)
class Judged:
    """A row for each system's answer to an item, or with an `opponent` for each battle.

    `system` and `opponent` are places in `systems`. `gold` lies within `scale`, or is NaN. For a
    share it is 1 for the class `positive`, and in a battle 1 where `system` wins.
    """

    systems: list[str]
    system: Ints
    opponent: Ints | None
    item: Ints
    gold: Floats
    judges: dict[str, Scores]
    scale: tuple[float, float]
    positive: str | None = None

    @property
    def measure(self) -> Measure:
        if self.opponent is not None:
            return "win rate"
        return "mean" if self.positive is None else "share"
