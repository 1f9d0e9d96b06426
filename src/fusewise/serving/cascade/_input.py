"""What users give a cascade: costs, recorded scores, and functions that ask the sources."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.data._alignment import aligned
from fusewise.data._layout import Layout
from fusewise.data._predictions import Predictions
from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted
from fusewise.serving.cascade._plan import Plan, checked_scores


def checked_costs(cost: Any, layout: Layout) -> Floats:
    """In the order of the sources, from a dict or Series by name, or a list in that order."""
    sources = layout.sources
    if not hasattr(cost, "keys"):
        if np.array(cost, object).shape not in {(len(sources),), (len(layout.offered or sources),)}:
            raise InputError(
                f"cost must give a number for each of the {len(sources)} sources. Use a dict with "
                f"the names {quoted(sources)}."
            )
        names = sources if len(cost) == len(sources) else layout.offered
        cost = dict(zip(names, cost, strict=True))
    by_name = _by_source(cost, layout, sources, "cost")
    for name, value in by_name.items():
        if isinstance(value, bool) or not (
            isinstance(value, Real) and 0 <= float(value) < math.inf
        ):
            raise InputError(
                f"The cost of {quoted([name])} is {value!r}. Give a finite number, 0 or more."
            )
    return np.array([by_name[name] for name in sources], float)


def checked_tolerance(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 1e-9 <= float(value) <= 1 - 1e-9):
        raise InputError(f"{name} is {value!r}. Give a share between 0 and 1, such as 0.02 for 2%.")
    return float(value)


def _by_source(given: Any, layout: Layout, wanted: Iterable[str], noun: str) -> dict[str, Any]:
    sources = layout.offered or layout.sources
    by_name = {str(name): value for name, value in given.items()}
    if strangers := [name for name in by_name if name not in sources]:
        raise InputError(
            f"There is a {noun} for {quoted(strangers)}, which is no source of the fusion. Use the "
            f"names {quoted(sources)}."
        )
    if missing := [name for name in wanted if name not in by_name]:
        raise InputError(f"There is no {noun} for {quoted(missing)}. Give one for each source.")
    return by_name


class Recorded(NamedTuple):
    """Checked scores of every source and the coded context, with the votes if they were such."""

    scores: Floats
    context: Floats
    ids: Labels | None
    votes: Votes | None

    def hear(self, source: int, rows: Ints) -> Floats:
        return self.scores[rows, source]


def recorded(fusion: Fusion, given: Any) -> Recorded:
    """From scores in any form, or votes."""
    votes = fusion.votes_in(given)
    if votes is not None and (new := votes.sources[len(fusion.layout.sources) :]):
        raise InputError(
            f"The votes hold the source {quoted(new)}, which the fusion was not fitted on, so a "
            "cascade cannot place it. Leave it out, or fit the fusion again."
        )
    arranged = fusion.arranged(given if votes is None else votes)
    if votes is None and isinstance(given, Votes):
        votes = given._arranged(fusion.layout.sources, fusion.layout.classes)
    return Recorded(checked_scores(fusion, arranged), fusion.context(arranged), arranged.ids, votes)


@dataclass
class Asker:
    """Hears a source by calling the user's function on some of the items. It keeps the `errors`."""

    fusion: Fusion
    plan: Plan
    functions: Mapping[str, Callable[[Any], Any]]
    items: Any
    errors: dict[str, Exception] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sources = self.fusion.layout.sources
        if not isinstance(self.functions, Mapping):
            raise InputError(f"Give run a dict from the names {quoted(sources)} to functions.")
        asked = [sources[source] for source in self.plan.stages.order]
        self.functions = _by_source(self.functions, self.fusion.layout, asked, "function")
        if others := [name for name in asked if not callable(self.functions[name])]:
            raise InputError(
                f"What is given for {quoted(others)} is no function. Give one that takes a batch "
                "of items, such as model.predict_proba. For recorded scores, use replay."
            )
        if isinstance(self.items, str | bytes | Mapping) or not isinstance(self.items, Iterable):
            raise InputError(
                f"items is a {type(self.items).__name__}. Give a list, an array or a data frame, "
                "with an item for each row."
            )
        if not hasattr(self.items, "shape"):
            self.items = list(self.items)

    def __len__(self) -> int:
        return len(self.items) if isinstance(self.items, list) else self.items.shape[0]

    def __call__(self, source: int, rows: Ints) -> Floats:
        name, batch = self.fusion.layout.sources[source], self._batch(rows)
        try:
            answer = self.functions[name](batch)
        except Exception as error:
            self.errors[name] = error
            return np.full((len(rows), len(self.fusion.layout.classes)), np.nan)
        if isinstance(answer, Iterable) and not hasattr(answer, "__len__"):
            answer = list(answer)
        is_column = hasattr(answer, "__len__") and not isinstance(answer, str | bytes | Mapping)
        if not is_column or len(answer) != len(rows):
            found = f"{len(answer):,} answers" if is_column else f"a {type(answer).__name__}"
            raise InputError(
                f"The function for {quoted([name])} gave {found} for {len(rows):,} items. Let it "
                "give one for each, in their order, with None or NaN where it has none."
            )
        if hasattr(answer, "iloc") and not np.array_equal(answer.index, np.arange(len(rows))):
            (answer,) = aligned(items=batch, answers=answer)
        return self._checked(source, answer)

    def _batch(self, rows: Ints) -> Any:
        if isinstance(self.items, list):
            return [self.items[row] for row in rows]
        return getattr(self.items, "iloc", self.items)[rows]

    def _are_labels(self, answer: Any) -> bool:
        """One number a row is a score if it can be: of two classes, in a fit on scores."""
        if np.ndim(answer[:1] if isinstance(answer, list) else answer) != 1:
            return False
        if self.plan.hears_votes or len(self.fusion.layout.classes) > 2:
            return True
        return any(isinstance(each, str) for each in answer)

    def _checked(self, source: int, answer: Any) -> Floats:
        """Rows × classes, through the steps that the source's recorded scores would take."""
        fusion, layout = self.fusion, self.fusion.layout
        name, classes = layout.sources[source], layout.classes
        scores = np.full((len(answer), len(layout.sources), len(classes)), np.nan)
        if isinstance(answer, list | tuple):
            answer = _with_gaps_filled(answer)
            if all(each is None for each in answer):
                return scores[:, source]
        if self._are_labels(answer):
            table, marks = np.array(answer, object)[:, None], self.plan.abstain or None
            answer = Votes(table, sources=[name], classes=classes, abstain=marks)
        elif not isinstance(answer, Predictions):
            answer = {name: answer}
        # Its classes and scale are settled alone, and it is repaired in its place among the rest.
        alone = Fusion(fusion.task.of_sources([source]), fusion.prior, fusion.takes, fusion.model)
        scores[:, source] = alone.arranged(answer).scores[:, 0]
        scales = zip(layout.sources, layout.scales, strict=True)
        settled: Any = {key: "probabilities" for key, was in scales if was in ("logits", "ranks")}
        whole = Predictions(
            scores, sources=layout.sources, classes=classes, known=layout.known, scale=settled
        )
        return checked_scores(fusion, fusion.arranged(whole))[:, source]


def _with_gaps_filled(answers: Sequence[Any]) -> list[Any]:
    """Among rows of scores, a lone None or NaN stands for a whole row."""
    row = next((each for each in answers if np.ndim(each) == 1), None)
    if row is None:
        return list(answers)
    gap = np.full(len(row), np.nan)
    return [
        gap if each is None or (np.ndim(each) == 0 and each != each) else each for each in answers
    ]
