"""`ConsensusFusion`: judges, workers and rules, with few true labels or none."""

import warnings
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self, cast

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._sample import Sample
from fusewise.data.votes._gold import Gold, new_gold
from fusewise.data.votes._votes import Votes
from fusewise.methods.consensus._correction import Corrector
from fusewise.methods.consensus._model import ConsensusModel, VoteReading, are_scores
from fusewise.methods.consensus._panel import find_rules, fit_panel
from fusewise.methods.consensus._shares import NOT_RANDOM, Share, Survey
from fusewise.methods.votes._counting import VoteCounter
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted
from fusewise.runtime._public import public


@public()
class ConsensusFusion(VoteCounter):
    """Fuse class labels, with true labels for none, some or all of the items.

    Each source's confusions are learned from the votes alone, and the result is tempered by how
    much the sources err together. Gold labels then correct it, a little when they are few. A source
    that is new at prediction counts as an average one. Without gold, expect honest probabilities,
    but hardly more accuracy than a majority vote's.

    Parameters
    ----------
    rules : list of source names or an array's column numbers, or bool, optional
        The sources that are labelling rules: they fire on a pattern, so agreeing with others says
        little about them. True for all, False for none. By default, the sources that only ever
        name one class, if most votes come from such sources.
    pos_label : label, optional
        The class that a lone column of `Predictions` scores; by default the second.

    Attributes
    ----------
    reliability_ : array of sources
        The mean probability of each source's votes. It is an estimate that rewards agreement, and
        without gold can rank the sources backwards.
    rules_ : tuple of str
        The sources that were taken as rules.

    Examples
    --------
    >>> votes = Votes({"a": ["ok", "no", "ok"], "b": ["ok", "no", "no"], "c": ["ok", None, "ok"]})
    >>> ConsensusFusion().fit(votes).predict(votes).tolist()
    ['ok', 'no', 'ok']
    """

    def __init__(self, *, rules: Any = None, pos_label: Any = None) -> None:
        self.rules = rules
        self.pos_label = pos_label

    def takes(self) -> Takes:
        return Takes(absent=True, partial=True, unlabelled=True)

    def fit(
        self, votes: Any, gold: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn from `Votes`, or a table that it takes. Of scores, each source's best class votes.

        `gold` is a dict, Series or table of true labels by id, for some of the ids; or one label
        for each item, with None where it is unknown. For `share`, draw those items at random.
        """
        if are_scores(votes):
            return super().fit(votes, gold, sample_weight, groups)
        if sample_weight is not None:
            raise InputError("Votes take no sample_weight. Leave it out.")
        self._fit_votes(votes if isinstance(votes, Votes) else Votes(votes), gold)
        return self

    def learn(self, sample: Sample) -> ConsensusModel:
        votes = Votes._of_scores(sample.scores)
        votes.sources, votes.classes = self.sources_, self.classes_
        rows = np.arange(len(votes) * sample.labelled)
        gold = Gold(rows, sample.y[rows], votes.classes)
        model = self._learn(votes, gold, sample.weight[rows])[0]
        if model.correction is None:
            return model
        return replace(model, correction=replace(model.correction, silent=sample.prior))

    def share(
        self, votes: Any, gold: Any = None, *, confidence_level: float = 0.95
    ) -> dict[Any, Share]:
        """Each class's true share, as `estimate`, `low` and `high`, by class.

        It is the share in a random gold sample, sharpened by the votes, and holds however biased
        the sources are. The gold is that of the fit; for items of another kind, such as a new
        model's answers, give a random sample of theirs as `gold`.
        """
        if not (isinstance(confidence_level, Real) and 0 < confidence_level < 1):
            raise InputError(
                f"confidence_level is {confidence_level!r}. Give a share between 0 and 1."
            )
        given = self._answer(votes).scores
        if not isinstance(given, Votes):
            given = Votes._of_scores(given)
            given.classes = self.classes_
        model = cast(ConsensusModel, self._fusion.model)
        if not len(given):
            raise InputError("There are no items. Give at least one.")
        proba, survey = model.panel.predict(given), model.survey
        if gold is not None:
            rows, y, _ = new_gold(given, gold)
            survey = Survey.of(proba[rows], y)
        if survey is None:
            raise InputError(
                "No interval holds without gold, since the sources may share a bias. Label items "
                "drawn at random, and give them to fit or to share. The unverified shares are "
                "predict_proba(votes).mean(axis=0)."
            )
        if survey.is_unlike(proba):
            warnings.warn(NOT_RANDOM, FusewiseWarning, stacklevel=2)
        shares = survey.shares(proba, confidence_level)
        return dict(zip(self.classes_.tolist(), shares, strict=True))

    def _fit_votes(self, votes: Votes, given: Any) -> tuple[Votes, Gold, Floats]:
        """Fit, and give the votes and the gold in the fit's terms, and the probabilities."""
        votes, gold = self._training_votes(votes, given)
        if len(np.unique(gold.y)) == 1:
            warnings.warn(
                f"All gold labels are {quoted(gold.classes[gold.y[:1]])}, so they cannot correct "
                "the votes. Label items drawn at random, until every class has some.",
                FusewiseWarning,
                stacklevel=3,
            )
        model, proba = self._learn(votes, gold)
        model = replace(model, reading=VoteReading(votes._abstain, votes._columns))
        self._adopt_votes(votes, gold, proba.mean(axis=0), model)
        return votes, gold, proba

    def _learn(
        self, votes: Votes, gold: Gold, weight: Floats | None = None
    ) -> tuple[ConsensusModel, Floats]:
        is_rule = self._rules_among(votes)
        cast = np.bincount(votes.source, minlength=len(is_rule))
        if len(np.unique(gold.y)) < 2 and not is_rule.any():
            _check_enough(votes, cast)
        panel = fit_panel(votes, is_rule)
        proba, correction, survey = panel.predict(votes), None, None
        if len(gold.rows):
            correction = Corrector(votes, proba).fit(gold.rows, gold.y, weight)
            survey = Survey.of(proba[gold.rows], gold.y)
            proba = correction.proba(votes, proba)
        believed = proba.copy() if len(gold.rows) else proba
        believed[gold.rows] = 0
        believed[gold.rows, gold.y] = 1
        right = believed.ravel()[votes.item * proba.shape[1] + votes.label]
        reliability = np.bincount(votes.source, right, len(cast)) / np.maximum(cast, 1)
        reliability[cast == 0] = right.mean()
        return ConsensusModel(panel, correction, survey, is_rule, reliability), proba

    def _rules_among(self, votes: Votes) -> Bools:
        if self.rules is None:
            return find_rules(votes)
        if isinstance(self.rules, bool | np.bool_):
            return np.full(len(votes.sources), self.rules)
        names: list[Any] = [self.rules] if np.isscalar(self.rules) else list(self.rules)
        if votes.sources[0] == "source 1":  # an array's columns, which go by position
            names = [f"source {n + 1}" if isinstance(n, Integral) else n for n in names]
        names = [str(name) for name in names]
        if strangers := [name for name in names if name not in votes.sources]:
            raise InputError(
                f"The rule {quoted(strangers)} is not a source. Use {quoted(votes.sources)}."
            )
        return np.isin(votes.sources, names)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        model = cast(ConsensusModel, fusion.model)
        rules = tuple(fusion.layout.sources[source] for source in np.flatnonzero(model.is_rule))
        return {"reliability_": model.reliability, "rules_": rules}


def _check_enough(votes: Votes, cast: Any) -> None:
    """Without gold, only a third opinion can say which of two sources is wrong."""
    voters = [name for name, count in zip(votes.sources, cast, strict=True) if count]
    if len(voters) < 3:
        raise InputError(
            f"Only {quoted(voters)} voted, and without gold it takes three sources to tell how "
            "reliable each is. Add sources, or give gold labels of at least two classes."
        )
    if votes.sizes.max() < 2:
        warnings.warn(
            "No item has two votes, so there is nothing to fuse, and the confidences are guesses. "
            "Check that the sources use the same ids.",
            FusewiseWarning,
            stacklevel=5,
        )
