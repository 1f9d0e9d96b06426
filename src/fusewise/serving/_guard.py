"""`Guard`: fuses rows in time order without the sources that have failed."""

from collections.abc import Callable, Iterable

import numpy as np

from fusewise.core._answer import Answer
from fusewise.core._checking import for_health, health_layout
from fusewise.core._fusion import Fusion
from fusewise.data._predictions import Predictions
from fusewise.health._filter import Filter
from fusewise.health._reasons import change_message
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import quoted

_NOTABLE = 0.02  # a smaller chance of a fault changes nothing
_MOST_DOUBTED = 2


def values_of(answer: Answer) -> Floats:
    """What a Watch gives: the probabilities, or a column of amounts."""
    return answer.proba if answer.fusion.task.names else answer.values


class Guard:
    def __init__(self, fusion: Fusion) -> None:
        assert fusion.summary
        self._fusion, (names, _, positive) = fusion, health_layout(fusion)
        # If a row's own scores decided who is left out of it, a better score could lower it.
        self.filter = Filter(fusion.summary, len(names), positive, lags=fusion.takes.monotone)

    def fuse(self, arranged: Predictions) -> tuple[Floats, Floats, list[str]]:
        """The answers, the checked scores, and what changed."""
        fusion, arranged = self._fusion, arranged.take(slice(None))
        refused = fusion.out_of_bounds(arranged.scores)
        news = [
            f"{quoted([name])} gives scores outside [0, 1], and is left out of those rows. Its "
            "scale may have changed."
            for name in self.named(np.asarray(refused.any(axis=0)))
        ]
        arranged.scores = fusion.blanked(arranged.scores, refused)
        scores, context = fusion.scores(arranged), fusion.context(arranged)

        def without(rows: Ints, left_out: Bools) -> Floats:
            if left_out.all() and fusion.task.has_chances:
                return fusion.base_rate
            heard = np.where(left_out[:, None], np.nan, scores[rows])
            rest = fusion.without(left_out) if left_out.any() else fusion
            return values_of(Answer(rest, heard, context[rows]))

        chances, changes = self.filter.update(for_health(scores))
        chances = np.maximum(chances, refused | self._strays(scores))
        answers = hedged(without, chances, len(fusion.task.names) or 1)
        for row, places, cause in changes:
            news.append(change_message(row, [fusion.layout.sources[k] for k in places], cause))
        return answers, scores, news

    def named(self, marked: Iterable[bool]) -> tuple[str, ...]:
        sources = self._fusion.layout.sources
        return tuple(name for name, is_marked in zip(sources, marked, strict=True) if is_marked)

    def _strays(self, scores: Floats) -> Bools:
        """Amounts far outside their range while most are not. One row of them would be ruinous."""
        if scores.shape[2] > 1 or self._fusion.takes.monotone:
            return np.zeros(scores.shape[:2], bool)
        (low, high), amounts = self.filter.summary.reach.T, scores[:, :, 0]
        is_far = (amounts < 2 * low - high) | (amounts > 2 * high - low)
        is_usual = (amounts >= low) & (amounts <= high)
        return is_far & (is_far.sum(axis=1) <= is_usual.sum(axis=1))[:, None]


def hedged(fuse: Callable[[Ints, Bools], Floats], chances: Floats, n_classes: int) -> Floats:
    """The mean of `fuse(rows, left_out)` over who is left out, by rows × sources of chances."""
    n_rows, every = len(chances), np.arange(len(chances))
    unsure = np.where((chances >= _NOTABLE) & (chances < 1), chances, 0)
    patterns, weights = (chances == 1)[None], np.ones((1, n_rows))
    for source in np.argsort(-unsure, axis=1, kind="stable").T[:_MOST_DOUBTED]:
        chance, more = unsure[every, source], patterns.copy()
        more[:, every, source] = True
        patterns = np.concatenate([patterns, more])
        weights = np.concatenate([weights * (1 - chance), weights * chance])
    options, rows = np.nonzero(weights)
    chosen = patterns[options, rows]
    keys = np.packbits(chosen, axis=1)
    _, first, which = np.unique(
        keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True
    )
    terms = np.zeros((len(weights), n_rows, n_classes))
    for number, left_out in enumerate(chosen[first]):
        option, row = options[which == number], rows[which == number]
        terms[option, row] = weights[option, row, None] * fuse(row, left_out)
    return sum(terms[1:], terms[0])
