"""Whether learning would have helped on labelled history."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, say
from fusewise.serving._experts import SMALLEST
from fusewise.serving._watch import Watch

_STRETCHES, _FEWEST_ROWS = 20, 100
_LATER = 0.05  # rows are taken a few at a time, so a label may come this much later than asked


class Replay(NamedTuple):
    """The share of the frozen answers' loss that was saved, and its 95% interval."""

    answers: Floats
    gain: float
    low: float
    high: float


def replayed(
    watch: Watch, parts: Iterable[Predictions], labels: dict[int, Any], delay: int
) -> Replay:
    """`labels` go by the places of their rows, and each comes `delay` rows after its own."""
    learner = watch._learner
    assert learner
    places = np.array(sorted(labels), int)
    if np.count_nonzero(places >= delay) < _FEWEST_ROWS:
        raise InputError(
            f"Fewer than {_FEWEST_ROWS} labelled rows come after the first {delay:,}, so a replay "
            "would show nothing. Give more rows, or a shorter --delay."
        )
    # Faults do not depend on labels, so the frozen answers are all made first.
    by_part = [watch._frozen(watch._fusion.arranged(part)) for part in parts]
    frozen = np.concatenate([answers for answers, _, _ in by_part])
    scores = np.concatenate([checked for _, checked, _ in by_part])
    for line in chain.from_iterable(news for _, _, news in by_part):
        say(line)
    truth = np.array(learner.encoded([labels[place] for place in places]))
    step, answers, n_given = max(int(delay * _LATER), 1), np.empty(frozen.shape), 0
    for start in range(0, len(scores), step):
        n_due = int(np.searchsorted(places, start - delay, "right"))
        due, n_given = places[n_given:n_due], n_due
        learner.take(list(map(str, due)), [labels[place] for place in due])
        rows = slice(start, min(start + step, len(scores)))
        ids = list(map(str, range(rows.start, rows.stop)))
        answers[rows] = learner.answer(scores[rows], frozen[rows], ids)
    return Replay(answers, *_gain(_losses(frozen[places], truth), _losses(answers[places], truth)))


def _losses(answers: Floats, truth: Floats) -> Floats:
    if answers.shape[1] == 1:
        return (answers[:, 0] - truth) ** 2
    return -np.log(answers[np.arange(len(truth)), truth.astype(int)].clip(SMALLEST, 1))


def _gain(frozen: Floats, learned: Floats) -> tuple[float, float, float]:
    """Neighbouring rows are alike, so the interval is from long stretches of them."""
    before, after = (
        np.array([part.sum() for part in np.array_split(losses, _STRETCHES)])
        for losses in (frozen, learned)
    )
    if not before.any():
        return 0.0, 0.0, 0.0
    ratio = after.sum() / before.sum()
    error = np.std(after - ratio * before, ddof=1) / before.mean() / np.sqrt(_STRETCHES)
    half = stdtrit(_STRETCHES - 1, 0.975) * error
    return float(1 - ratio), float(1 - ratio - half), float(min(1 - ratio + half, 1))
