"""Fitting on `Votes` as they are, with no table of scores."""

import zlib
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._importance import importance_of_votes
from fusewise.core._model import Model
from fusewise.data._layout import Layout
from fusewise.data.votes._audit import audit_votes
from fusewise.data.votes._gold import Gold, match_gold
from fusewise.data.votes._labels import places_among
from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.tasks._classes import Classes


class VoteCounter(Combiner):
    """Its Model is `Counting`, so the fusion takes votes wherever it takes scores."""

    trust: Any = False

    def _was_fitted_on(self, scores: Any, codes: Ints | None) -> bool:
        if codes is None or not isinstance(scores, Votes):
            return super()._was_fitted_on(scores, codes)
        gold = Gold(np.arange(len(codes)), codes, self.classes_)
        return _fingerprint(scores, gold) == self._fusion.trained_on

    def _training_votes(self, votes: Votes, given: Any) -> tuple[Votes, Gold]:
        """Checked, and with the classes of both the votes and the gold."""
        if not len(votes.item):
            raise InputError("There are no votes. Check the table, and what is given as abstain.")
        votes._check_abstain()
        votes._check_size()
        gold = match_gold(votes, given)
        if len(gold.classes) < 2:
            raise InputError(
                f"Every vote is for {quoted(gold.classes)}. List all the classes with classes= "
                "(--classes in the command), or check the column of labels."
            )
        unvoted = gold.classes[places_among(gold.classes, votes.classes) < 0]
        votes = votes._arranged(votes.sources, gold.classes)
        if not self.trust:
            audit_votes(votes, gold)
        if len(unvoted):
            say(
                f"The gold holds {quoted(unvoted)}, which nobody voted for: only it can teach that."
            )
        return votes, gold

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
        fusion = Fusion(Classes(layout), prior, self.takes(), model, trained_on=trained_on)
        return self._adopt(replace(fusion, importance=importance_of_votes(fusion, votes)))


def _fingerprint(votes: Votes, gold: Gold) -> int:
    """Recognises the same gold again, from the first few."""
    first = votes.take(gold.rows[:1000])
    codes = np.concatenate([first.item, first.source, first.label, gold.y])
    return zlib.crc32(codes.astype("<i8").tobytes())
