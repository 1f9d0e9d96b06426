"""`Model`: what a method learns. `Takes`: the input that it can use."""

from dataclasses import dataclass
from typing import ClassVar, Self, TypeVar

from fusewise.core._explanation import Reason
from fusewise.runtime._arrays import Bools, Floats, Labels
from fusewise.runtime._public import public
from fusewise.tasks._classes import Classes
from fusewise.tasks._task import Task

Ability = TypeVar("Ability", bound="Model")


@public()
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


@public()
class Model:
    """A fitted rule: a frozen dataclass of arrays and numbers, with a `predict`.

    Keep in its fields every constant that `predict` uses. Once it is `register`ed, it is saved,
    loaded and streamed like any other. Fields may be arrays, numbers, text, None, further such
    dataclasses, and tuples, lists and dicts of those.
    """

    _serves: ClassVar[type[Task]] = Classes

    def predict(self, scores: Floats) -> Floats:
        """From rows × sources × classes to rows × classes. No row may depend on the others."""
        raise NotImplementedError(f"{type(self).__name__} has no predict(scores).")

    def without(self, left_out: Bools) -> Self:
        """The model for rows from which these sources were removed because they failed.

        Override it if the model learns from absence: a failed source says nothing about the class.
        """
        return self

    def _able(self, ability: type[Ability]) -> Ability | None:
        """The part that has this ability. A model that is made of others may name one of those."""
        return self if isinstance(self, ability) else None

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        """What `explain` gives beside the result."""
        return {}
