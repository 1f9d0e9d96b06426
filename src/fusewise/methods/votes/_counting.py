"""What the combiners that take `Votes` as they are, with no table of scores, have in common."""

import warnings
import zlib
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fusewise.core._combiner import Combiner
from fusewise.core._explanation import Explanation
from fusewise.core._fusion import Fusion
from fusewise.core._model import Model
from fusewise.data._layout import Layout
from fusewise.data.votes._gold import Gold, match_gold
from fusewise.data.votes._labels import places_among
from fusewise.data.votes._votes import Votes
from fusewise.methods.votes._answers import arranged_votes, explain_votes
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted
from fusewise.scoring._weights import check_column

_FEWEST_PAIRS = 50


class VoteCounter(Combiner):
    """Its Model's `predict` and `_reasons` take `Votes` as well as scores."""

    def predict_proba(self, scores: Any) -> Floats:
        """The fused probabilities, as items × classes in the order of `classes_`."""
        votes: Any = self._new_votes(scores)
        return super().predict_proba(scores) if votes is None else self._fusion.model.predict(votes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`; of votes, on the items that have gold."""
        return super().score(*self._with_gold(X, y, sample_weight=sample_weight))

    def set_cutoff(
        self,
        scores: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        **aim: Any,
    ) -> Self:
        """Set the threshold of `decide`, as for any combiner; of votes, `y` is gold as in `fit`."""
        scores, y, weight, groups = self._with_gold(
            scores, y, sample_weight=sample_weight, groups=groups
        )
        return super().set_cutoff(scores, y, sample_weight=weight, groups=groups, **aim)

    def conformalize(self, scores: Any, y: Any) -> Self:
        """Calibrate `predict_set(coverage=...)` on gold labels that `fit` did not see."""
        return super().conformalize(*self._with_gold(scores, y))

    def explain(self, scores: Any) -> Explanation:
        """The reasons for each item's result."""
        votes = self._new_votes(scores)
        return super().explain(scores) if votes is None else explain_votes(self._fusion, votes)

    def _as_votes(self, given: Any) -> Votes | None:
        """The input as `Votes`, or None if it is scores."""
        return given if isinstance(given, Votes) else None

    def _new_votes(self, given: Any) -> Votes | None:
        check_is_fitted(self)
        votes = self._as_votes(given)
        return None if votes is None else arranged_votes(self._fusion, votes)

    def _new_gold(self, votes: Votes, given: Any) -> Gold:
        gold = match_gold(votes, given, may_add_classes=False)
        if not len(gold.rows):
            raise InputError("There are no gold labels. Give a dict from id to label.")
        return gold

    def _with_gold(self, given: Any, y: Any, **by_item: Any) -> tuple[Any, ...]:
        """Votes cut to the items that have gold, with their labels and further values in order."""
        votes = self._new_votes(given)
        if votes is None or y is None:
            return given, y, *by_item.values()
        rows, codes, classes = self._new_gold(votes, y)
        more = [
            None if values is None else check_column(name, values, len(votes))[rows]
            for name, values in by_item.items()
        ]
        return votes.take(rows), classes[codes], *more

    def _was_fitted_on(self, scores: Any, codes: Ints) -> bool:
        if not isinstance(scores, Votes):
            return super()._was_fitted_on(scores, codes)
        gold = Gold(np.arange(len(codes)), codes, self.classes_)
        return _fingerprint(scores, gold) == self._fusion.trained_on

    def _training_votes(self, votes: Votes, given: Any) -> tuple[Votes, Gold]:
        """Checked, and with the classes of both the votes and the gold."""
        if not len(votes.item):
            raise InputError("There are no votes. Check the table, and what is given as abstain.")
        _warn_if_swapped(votes)
        gold = match_gold(votes, given)
        if len(gold.classes) < 2:
            raise InputError(
                f"Every vote is for {quoted(gold.classes)}. List all the classes with classes= "
                "(--classes in the command), or check the column of labels."
            )
        return votes._arranged(votes.sources, gold.classes), gold

    def _adopt_votes(self, votes: Votes, gold: Gold, prior: Floats, model: Model) -> Self:
        _, n_sources, n_classes = votes.shape
        positive = (
            1
            if self.pos_label is None
            else places_among(np.array([self.pos_label]), votes.classes)[0]
        )
        if positive < 0:
            raise InputError(
                f"pos_label is {self.pos_label!r}, but the classes are {quoted(votes.classes)}. "
                "Give one of them."
            )
        known = np.ones((n_sources, n_classes), bool)
        scales: Any = ("probabilities",) * n_sources
        layout = Layout(votes.sources, True, votes.classes, known, int(positive), scales, False)
        trained_on = _fingerprint(votes, gold)
        return self._adopt(Fusion(layout, prior, self.takes(), model, trained_on=trained_on))


def _fingerprint(votes: Votes, gold: Gold) -> int:
    """Recognises the same gold again, from the first few."""
    first = votes.take(gold.rows[:1000])
    codes = np.concatenate([first.item, first.source, first.label, gold.y])
    return zlib.crc32(codes.astype("<i8").tobytes())


def _warn_if_swapped(votes: Votes) -> None:
    """Votes on one item agree more than the votes of one source, unless that is a rule."""
    n_items, n_sources, _ = votes.shape
    if n_sources <= n_items:
        return
    by_item, by_source = (_agreement(key, votes) for key in (votes.item, votes.source))
    if by_item < by_source < 1 or (by_source < by_item == 1 and n_sources > 10 * n_items):
        warnings.warn(
            f"The ids and the sources look swapped: there are {n_sources:,} sources "
            f"({quoted(votes.sources, 2)}) for {n_items:,} items ({quoted(votes.ids, 2)}). An id "
            "names what is voted on, and a source who votes; a wide table has a row for each item.",
            FusewiseWarning,
            stacklevel=4,
        )


def _agreement(key: Ints, votes: Votes) -> float:
    """The share of pairs of votes with the same `key` that agree; NaN if they are few."""
    alike = np.unique(key * len(votes.classes) + votes.label, return_counts=True)[1]
    sizes = np.bincount(key)
    pairs = sizes @ (sizes - 1)
    return float(alike @ (alike - 1) / pairs) if pairs >= 2 * _FEWEST_PAIRS else np.nan
