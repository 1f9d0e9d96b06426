"""`Model`: what a method learns. `Takes`: the input that it can use."""

from dataclasses import dataclass
from typing import Any, Self

from fusewise.core._explanation import Reason
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels


@dataclass(frozen=True, kw_only=True)
class Takes:
    """The input that a method can use. Anything else is converted or refused before it is called.

    Parameters
    ----------
    absent : bool, default=False
        Sources may be NaN in some rows.
    partial : bool, default=False
        Sources may know only some classes, and score the others 0.
    any_scale : bool, default=False
        Scores need not be probabilities.
    rescale : bool, default=True
        Make each source's row of probabilities sum to 1 first.
    unlabelled : bool, default=False
        Nothing is learned from labels, so they may be left out.
    monotone : bool, default=False
        No better score can lower the result, so no source is turned round unasked.
    raw : bool, default=False
        Two-class sources on scales of their own come as they are, and none is turned round.
    """

    absent: bool = False
    partial: bool = False
    any_scale: bool = False
    rescale: bool = True
    unlabelled: bool = False
    monotone: bool = False
    raw: bool = False


class Model:
    """A fitted rule: a frozen dataclass of arrays and numbers, with a `predict`.

    Keep in its fields every constant that `predict` uses. Once it is `register`ed, it is saved,
    loaded and streamed like any other. Fields may be arrays, numbers, text, None, further such
    dataclasses, and tuples, lists and dicts of those.
    """

    def predict(self, scores: Floats) -> Floats:
        """From rows × sources × classes to rows × classes. No row may depend on the others."""
        raise NotImplementedError(f"{type(self).__name__} has no predict(scores).")

    def _predict_in(self, scores: Floats, context: Floats) -> Floats:
        """`predict`, given each row's coded context; see `Combiner._takes_context`."""
        return self.predict(scores)

    def without(self, left_out: Bools) -> Self:
        """The model for rows from which these sources were removed because they failed.

        Override it if the model learns from absence: a failed source says nothing about the class.
        """
        return self

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        """What `explain` gives beside the result."""
        return {}

    def _points(self, scores: Floats) -> tuple[Floats, Floats] | None:
        """The logits as a sum: rows × sources × classes, and an average case's rows × classes."""
        return None

    def _beyond_range(self, scores: Floats) -> Bools | None:
        """Rows × sources: the scores that count as the nearest one in training."""
        return None

    def _own_decisions(self, scores: Floats) -> Ints | None:
        """Class codes, for a model that does not decide by its probabilities."""
        return None

    @property
    def _takes_columns(self) -> bool:
        """Whether scores that lie in memory column by column give the same bits, and no slower."""
        return False

    @property
    def _evidence(self) -> Any:
        """The part that gives belief and plausibility."""
        return None
