"""`Learner`: corrects a frozen fusion's answers by labels that come late."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.health._cells import spread
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import quoted, say
from fusewise.serving._experts import FIRST_MIX, N_EXPERTS, absorb, add_losses, issue
from fusewise.serving._waiting import Waiting

_MOST_ROWS, _MOST_NUMBERS = 100_000, 2**24  # that wait, unless the user sets a limit
_FLOOR, _LOG_SCALE = 0.01, 4.0  # which bring a probability's logarithm to about [-1, 1]
_FAR = 3.0  # a source further than this many usual errors from the amount counts as this far
_ERROR_OF_AN_AMOUNT = 0.1  # in place of the chance of a wrong class
_LONG_WAIT = 1000  # labels, at which the user is told that they are held back


class Learner:
    """A waiting row is its features, then what each expert and their mixture answered.

    Labels are learned at the next `answer`, so it does not matter in what parts they came.
    """

    def __init__(self, fusion: Fusion, random_labels: bool, max_waiting: int | None) -> None:
        self._fusion, self._n_outputs = fusion, len(fusion.prior)
        self._is_amount = self._n_outputs == 1
        scale = _scale(fusion) if self._is_amount else (1.0, 0.0, 1.0)
        self._unit, self._centre, self._spread = scale
        # For a monotone fusion an offset alone is learned, which keeps the order of the answers.
        n_said = 0 if fusion.takes.monotone else fusion.layout.known.size + self._is_amount
        self._n_features = 1 + n_said
        self._width = self._n_features + (N_EXPERTS + 1) * self._n_outputs
        most = max_waiting or min(_MOST_ROWS, max(_MOST_NUMBERS // self._width, _LONG_WAIT))
        self.waiting = Waiting(most, random_labels)
        self._slopes = np.zeros((N_EXPERTS - 1, self._n_outputs, self._n_features))
        self._mix, self._variance = FIRST_MIX.copy(), 1.0
        self._losses, self._n_learned = np.zeros(2), 0  # of the frozen answers, and of ours
        self._codes = {name: float(code) for code, name in enumerate(fusion.task.names)}
        self._has_news = self._is_held_up = False

    def answer(self, scores: Floats, frozen: Floats, ids: Sequence[str]) -> Floats:
        """The corrected answers. The rows then wait for their labels."""
        if self._has_news:
            self._catch_up()
        features = self._features(scores, frozen)
        issued = issue(np.ascontiguousarray(frozen / self._unit), features, self._slopes, self._mix)
        by_expert = issued.reshape(len(issued), self._width - self._n_features)
        self._keep(ids, np.concatenate([features, by_expert], axis=1))
        if not self._n_learned:
            return frozen
        return self._bounded(issued[:, -1] * self._unit, frozen)

    def take(self, ids: Sequence[str], labels: list[Any]) -> None:
        """`labels` are as the user spells them."""
        unknown = self.waiting.label(ids, self.encoded(labels))
        self._has_news = True
        if unknown:
            say(
                f"{len(unknown):,} of these labels are ignored, since no row waits for them: "
                f"{quoted(unknown, 3)}. Their rows have not come yet, or were given up."
            )

    def progress(self) -> tuple[int, int, float]:
        """The labels learned or ready to be, those held back, and the share of the loss saved."""
        issued, _, truth = self._labelled(self.waiting.ready(self._error))
        add_losses(issued, truth, losses := self._losses.copy())
        frozen, ours = losses
        gain = float(1 - ours / frozen) if frozen > 0 else 0.0
        return self._n_learned + len(truth), len(self.waiting.labels) - len(truth), gain

    def plain(self) -> dict[str, Any]:
        return {
            "slopes": self._slopes.tolist(),
            "mix": self._mix.tolist(),
            "variance": self._variance,
            "losses": self._losses.tolist(),
            "learned": self._n_learned,
            **self.waiting.plain(),
        }

    def resume(self, plain: dict[str, Any]) -> None:
        """From what `plain` gave. It is checked, since compiled code would not notice."""
        self._slopes = np.array(plain["slopes"], float).reshape(self._slopes.shape)
        self._mix = np.array(plain["mix"], float).reshape(N_EXPERTS)
        self._losses = np.array(plain["losses"], float).reshape(2)
        self._variance, self._n_learned = float(plain["variance"]), int(plain["learned"])
        self.waiting.resume(plain, self._width)
        self._has_news, labels = True, list(self.waiting.labels.values())
        positive = np.array([*self._mix, *self._losses, self._variance, self._n_learned])
        if not (
            np.isfinite([*self._slopes.flat, *positive, *labels]).all()
            and positive.min() >= 0
            and np.isclose(self._mix.sum(), 1)
            and (self._is_amount or set(labels) <= set(range(self._n_outputs)))
        ):
            raise ValueError("what it has learned is damaged")

    def encoded(self, labels: list[Any]) -> list[float]:
        if all(label in self._codes for label in labels):  # quick, for one label at a time
            return [self._codes[label] for label in labels]
        return self._fusion.task.encode(labels, len(labels)).astype(float).ravel().tolist()

    def _catch_up(self) -> None:
        ready = self.waiting.ready(self._error)
        issued, features, truth = self._labelled(ready)
        self.waiting.retire(ready)
        learned = self._slopes, self._mix, self._n_learned, self._variance
        self._variance = absorb(issued, features, truth, *learned)
        add_losses(issued, truth, self._losses)
        self._n_learned, self._has_news = self._n_learned + len(truth), False
        was_held_up, self._is_held_up = self._is_held_up, len(self.waiting.labels) >= _LONG_WAIT
        if self._is_held_up and not was_held_up:
            say(
                f"{len(self.waiting.labels):,} labels are held back until the rows before them "
                f"have theirs, from the id {quoted([next(iter(self.waiting.rows))])} on. If the "
                "labelled rows are a random sample, say so: random_labels=True (--random-labels)."
            )

    def _keep(self, ids: Sequence[str], rows: Floats) -> None:
        known, n_forgotten = self.waiting.add(ids, rows)
        if known:
            say(
                f"{len(known):,} of these rows have the id of an earlier one: {quoted(known, 3)}. "
                "They are answered, but only the first is learned from."
            )
        if n_forgotten and not self.waiting.is_random:
            say(
                f"{n_forgotten:,} rows have waited for labels in vain, and are forgotten. If "
                "labels take longer than that, raise max_waiting (--max-waiting)."
            )

    def _features(self, scores: Floats, frozen: Floats) -> Floats:
        """A 1, and what each source says; 0 where it is absent."""
        features = np.ones((len(scores), self._n_features))
        if self._n_features == 1:
            return features
        if self._is_amount:
            features[:, 1:-1] = (scores[:, :, 0] - frozen) / self._unit
            features[:, -1:] = (frozen - self._centre) / self._spread
            np.clip(features, -_FAR, _FAR, out=features)
        else:
            logs = np.log(np.minimum(np.maximum(scores, 0), 1) + _FLOOR, order="C") / _LOG_SCALE
            logs -= logs.sum(axis=2, keepdims=True) / scores.shape[2]
            features[:, 1:] = logs.reshape(features[:, 1:].shape)
        features[np.isnan(features)] = 0
        return features

    def _bounded(self, answers: Floats, frozen: Floats) -> Floats:
        """No correction takes an amount out of what the truth can be."""
        for name, outermost in (("lowest", np.minimum), ("highest", np.maximum)):
            if (bound := getattr(self._fusion.model, name, None)) is not None:
                is_beyond = outermost(answers, bound) != bound
                answers = np.where(is_beyond, outermost(frozen, bound), answers)
        return answers

    def _labelled(self, ids: list[str]) -> tuple[Floats, Floats, Floats]:
        """Of those that have labels: what was issued, the features and the truth."""
        rows, truth = self.waiting.labelled(ids, self._width)
        issued = rows[:, self._n_features :].reshape(len(rows), N_EXPERTS + 1, self._n_outputs)
        return issued.copy(), rows[:, : self._n_features].copy(), truth / self._unit

    def _error(self, row: Floats, label: float) -> float:
        return _ERROR_OF_AN_AMOUNT if self._is_amount else 1 - row[self._n_features + int(label)]


def _scale(fusion: Fusion) -> tuple[float, float, float]:
    """The usual error of an amount, and the mean and the spread of the answers, in training."""
    summary = fusion.summary
    assert summary
    counts, centres = summary.counts[-1], summary.centres[-1]
    width = spread(counts, centres) or 1.0
    error = 0.0 if summary.loss is None else float(summary.loss[-1])
    return error or width, float(counts @ centres / counts.sum()), width
