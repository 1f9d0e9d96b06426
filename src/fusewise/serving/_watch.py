"""`Watch`: fuse rows in time order, do without failed sources, and learn from late labels."""

from dataclasses import asdict
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from fusewise.core._answer import Answer
from fusewise.core._checking import check_can_leave_out
from fusewise.core._document import PICKLE_FORMAT, from_document, to_document
from fusewise.core._fusion import Fusion, fusion_of
from fusewise.data._predictions import Predictions
from fusewise.data._unlabelled import is_blank
from fusewise.health._reasons import NO_SUMMARY
from fusewise.migrations._watch import current_pickle, current_state
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._public import public
from fusewise.serving._guard import Guard, values_of
from fusewise.serving._ids import RowNames
from fusewise.tasks._table import require_feature

if TYPE_CHECKING:  # which loads Numba
    from fusewise.serving._learner import Learner

_STATE_VERSION = 2


@public()
class Watch:
    """Fuse rows in time order. A source that fails is left out, and taken back when it recovers.

    Each change comes with a `FusewiseWarning`. While a fault is only possible, the answer lies
    between those with and without the source. Rows and labels may come one or many at a call, with
    the same results. To store a Watch, pickle it or keep its `state`.

    Parameters
    ----------
    fusion : fitted combiner
        Unless `faults` is off, of a method that takes absent sources, such as `AutoFusion`.
    faults : bool, default=True
        Leave out the sources that fail.
    learn : bool, default=False
        Correct the answers, of classes or amounts, by the labels given to `learn`. A monotone
        fusion learns only an offset, and so keeps its guarantee.
    random_labels : bool, default=False
        Declare the labelled rows a random sample. Otherwise a label is held back until the rows
        before it have theirs, since labels for the errors alone, say, would bias the answers.
    max_waiting : int, optional
        The most rows that wait for labels; at that number all are forgotten. By default 100,000,
        or fewer where that would take over 128 MB.
    state : dict, optional
        The `state` of a Watch on the same fusion, to go on from.

    Attributes
    ----------
    faulty : tuple of str
        The sources that are left out now.
    suspect : tuple of str
        Sources that stay in use, since the rows cannot say which of them has failed.
    gain : float
        The share of the log loss or squared error that learning has saved, on the rows that it has
        learned from, as they were answered at the time. It is negative if learning has cost.
    n_learned : int
        The number of those rows.
    state : dict
        Plain data that JSON can hold. It includes the last row's scores and, with `learn`, the ids,
        scores and labels of recent rows.
    """

    def __init__(
        self,
        fusion: Any,
        *,
        faults: bool = True,
        learn: bool = False,
        random_labels: bool = False,
        max_waiting: int | None = None,
        state: dict[str, Any] | None = None,
    ) -> None:
        fitted = fusion_of(fusion, "Watch")
        if faults:
            check_can_leave_out(fitted.takes, "Unless faults is off, Watch")
        if learn:
            check_can_learn(fusion)
        if max_waiting is not None and not (isinstance(max_waiting, Integral) and max_waiting > 0):
            raise InputError(
                f"max_waiting is {max_waiting!r}. Give a number of rows, such as 100000."
            )
        if fitted.summary is None and not fitted.task.has_rivals:
            raise InputError(f"{NO_SUMMARY} Watch needs one: fit it again, on more rows.")
        if fitted.summary is None and faults:
            raise InputError(
                f"{NO_SUMMARY} Watch needs one to find faults: fit it again, on scores, or give "
                "faults=False (--no-faults)."
            )
        self._start(fitted, bool(faults), bool(learn), bool(random_labels), max_waiting)
        if state is not None:
            self._resume(state)

    def update(self, scores: Any, *, ids: Any = None) -> Floats:
        """Answer the next rows: with probabilities as rows × classes, or with an amount a row.

        Labels find their rows by `ids`, or else by the scores' pandas index. Without either, rows
        are numbered from 0 as they come.
        """
        arranged, names = self._fusion.arranged(scores), []
        if self._learner:
            ids = arranged.ids if ids is None else ids
            names = self._names.of_rows(scores, ids, self._n_rows, len(arranged))
        answers, checked, news = self._frozen(arranged)
        self._n_rows += len(arranged)
        if self._learner:
            answers = self._learner.answer(checked, answers, names)
        for line in news:
            say(line)
        return answers if self._fusion.task.names else answers[:, 0]

    def learn(self, y: Any, *, ids: Any = None) -> None:
        """Take labels for earlier rows, in any order. None or NaN is a label that has not come.

        `y` may be a dict or a Series by id. If no row had an id, labels go to the rows in turn.
        """
        if self._learner is None:
            raise InputError("This Watch does not learn. Make it with learn=True.")
        given, labels = self._names.of_labels(y, ids)
        names = self._names.next_in_turn(len(labels)) if given is None else given
        come = [place for place, label in enumerate(labels) if not is_blank(label)]
        self._learner.take([names[place] for place in come], [labels[place] for place in come])
        if given is None:
            self._names.n_labels += len(labels)

    @property
    def faulty(self) -> tuple[str, ...]:
        return self._guard.named(self._guard.filter.state.out) if self._guard else ()

    @property
    def suspect(self) -> tuple[str, ...]:
        return self._guard.named(self._guard.filter.state.doubted) if self._guard else ()

    @property
    def gain(self) -> float:
        return self._learner.progress()[2] if self._learner else 0.0

    @property
    def n_learned(self) -> int:
        return self._learner.progress()[0] if self._learner else 0

    @property
    def state(self) -> dict[str, Any]:
        return {
            "version": _STATE_VERSION,
            "sources": list(self._fusion.layout.sources),
            "model": self._fingerprint,
            "rows": self._n_rows,
            "names": asdict(self._names),
            "faults": self._guard and self._guard.filter.state.plain(),
            "learning": self._learner and self._learner.plain(),
        }

    def __repr__(self) -> str:
        text = f"{self._n_rows:,} rows; faulty {list(self.faulty)}"
        if self._learner:
            n_learned, n_held, gain = self._learner.progress()
            text += f"; {n_learned:,} labels learned, {n_held:,} held back; gain {gain:.1%}"
        return f"Watch({text})"

    def __getstate__(self) -> dict[str, Any]:
        document = to_document(self._fusion, for_pickle=True)
        stored = {"document": document, "options": self._options, "state": self.state}
        return {"format": PICKLE_FORMAT, **stored}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        stored = current_pickle(stored)
        self._start(from_document(stored["document"], for_pickle=True), **stored["options"])
        self._resume(stored["state"])

    def _frozen(self, arranged: Predictions) -> tuple[Floats, Floats, list[str]]:
        """The answers without learning, the checked scores, and news of faults."""
        if self._guard:
            return self._guard.fuse(arranged)
        scores, context = self._fusion.scores(arranged), self._fusion.context(arranged)
        return values_of(Answer(self._fusion, scores, context)), scores, []

    def _start(
        self,
        fusion: Fusion,
        faults: bool = True,
        learn: bool = False,
        random_labels: bool = False,
        max_waiting: int | None = None,
    ) -> None:
        self._options = {
            "faults": faults,
            "learn": learn,
            "random_labels": random_labels,
            "max_waiting": max_waiting,
        }
        self._fusion, self._guard = fusion, Guard(fusion) if faults else None
        self._n_rows, self._names = 0, RowNames()
        self._learner: Learner | None = None
        if learn:
            from fusewise.serving import _learner

            self._learner = _learner.Learner(fusion, random_labels, max_waiting)

    def _resume(self, state: Any) -> None:
        try:
            if not isinstance(state, dict):
                raise TypeError(f"it is a {type(state).__name__}, and no dict")
            state = current_state(state, self.state)
            if state["version"] != _STATE_VERSION:
                raise ValueError("it is of a later release")
            if tuple(state["sources"]) != self._fusion.layout.sources:
                raise ValueError(f"its sources are {quoted(state['sources'])}")
            if not np.allclose(state["model"], self._fingerprint, rtol=1e-6, atol=1e-9):
                raise ValueError("its fusion gave other answers")
            self._n_rows, self._names = int(state["rows"]), RowNames(**state["names"])
            if self._guard:
                fresh = self._guard.filter.state
                self._guard.filter.state = (
                    fresh.resumed(state["faults"]) if state["faults"] else fresh
                )
                self._guard.filter.state.rows = self._n_rows
            if self._learner and state["learning"]:
                self._learner.resume(state["learning"])
            elif self._learner:  # learning starts here, so no earlier row waits for a label
                self._names.n_labels = self._n_rows
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"This is not the state of a Watch on this fusion ({error}). Give that, or "
                "leave state out to start afresh."
            ) from None
        if state["learning"] and not self._learner:
            raise InputError(
                "This state is of a Watch that learns. Give learn=True (and no --no-learn)."
            )

    @cached_property
    def _fingerprint(self) -> list[float]:
        """The prior and the answers to a few made-up rows, which tell one fit from another."""
        fusion, known = self._fusion, self._fusion.layout.known
        scores = known * (2 + np.cos(np.arange(3 * known.size))).reshape(3, *known.shape)
        scores /= scores.sum(axis=2, keepdims=True) + (not fusion.task.has_rivals)
        values = fusion.values(scores, np.zeros((3, len(fusion.layout.context))))
        return [*fusion.prior.tolist(), *values.ravel().tolist()]


def check_can_learn(estimator: Any) -> None:
    fusion: Fusion = estimator._as_fusion()
    require_feature(fusion.task, "learning", "Learning from late labels")
    name = fusion.aim.metric if fusion.aim else None
    if name is None and not fusion.task.has_rivals:
        name = fusion.task.metric(estimator.metric).name
    if name not in (None, "rmse", "r2"):
        raise InputError(
            f'Learning lowers log loss or squared error, which would undo a fit for "{name}". Fit '
            "for the default metric, or watch without learning."
        )
