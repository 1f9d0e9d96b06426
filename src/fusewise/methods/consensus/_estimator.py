"""`ConsensusFusion`: judges, workers and rules, with few true labels or none."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._sample import Sample
from fusewise.data.votes._gold import Gold, new_gold
from fusewise.data.votes._votes import Votes
from fusewise.methods.consensus._copies import find_originals
from fusewise.methods.consensus._correction import Corrector
from fusewise.methods.consensus._model import ConsensusModel, VoteReading, are_scores
from fusewise.methods.consensus._panel import find_rules, fit_panel
from fusewise.methods.consensus._shares import (
    Share,
    class_weights,
    estimate_shares,
    survey_shares,
    tally,
    with_intervals,
)
from fusewise.methods.votes._counting import VoteCounter
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._public import public
from fusewise.scoring._judges import NOT_RANDOM
from fusewise.scoring._means import FEWEST_GOLD, check_confidence

_OTHER_ITEMS = (
    "The gold of the fit is no random sample of these items, and the sources may be biased "
    "otherwise on them. Give gold of theirs, as share(votes, gold); or to compare systems, use "
    "fusewise.estimate."
)


@public()
class ConsensusFusion(VoteCounter):
    """Fuse class labels, with true labels for none, some or all of the items.

    Each source's confusions are learned from the votes alone, and the result is tempered by how
    much the sources err together. Copies count as one source, and a constant one as none. Gold
    labels then correct it, a little when they are few. A source that is new at prediction counts
    as an average one. Without gold, expect honest probabilities, but hardly more accuracy than a
    majority vote's.

    Parameters
    ----------
    rules : list of source names or an array's column numbers, or bool, optional
        The sources that are labelling rules: they fire on a pattern, so agreeing with others says
        little about them. True for all, False for none. By default, the sources that only ever
        name one class, if most votes come from such sources.
    pos_label : label, optional
        The class that a lone column of `Predictions` scores; by default the second.
    trust : bool, default=False
        Overrule the refusals that rest on statistics, such as that of gold that looks picked.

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

    def __init__(self, *, rules: Any = None, pos_label: Any = None, trust: Any = False) -> None:
        self.rules = rules
        self.pos_label = pos_label
        self.trust = trust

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

        It is `estimate` for one system: the share in a random gold sample, sharpened by the votes.
        For the items of the fit, its gold serves. Any others, such as one system's answers, need
        `gold` of their own; labels for further ids are ignored.
        """
        check_confidence(confidence_level)
        given = self._answer(votes).scores
        if not isinstance(given, Votes):
            given = Votes._of_scores(given)
            given.classes = self.classes_
        if not len(given):
            raise InputError("There are no items. Give at least one.")
        model = cast(ConsensusModel, self._fusion.model)
        shares = model.shares
        if gold is not None:
            known, shares = new_gold(given, gold), None
            if len(known.rows) >= FEWEST_GOLD:
                shares = estimate_shares(given, model.without_gold(given), known)
        elif model.survey is not None:
            found = survey_shares(model.survey, model.without_gold(given), confidence_level)
            if found is None:
                raise InputError(_OTHER_ITEMS)
            return dict(zip(self.classes_.tolist(), found, strict=True))
        if shares is None:
            raise InputError(
                "No interval holds without gold, since the sources may share a bias. Label at "
                f"least {FEWEST_GOLD} items drawn at random, and give them to fit or to share. The "
                "unverified shares are predict_proba(votes).mean(axis=0)."
            )
        if shares.tally != tally(given):
            raise InputError(_OTHER_ITEMS)
        if shares.looks_picked and not self.trust:
            raise InputError(NOT_RANDOM)
        found = with_intervals(shares, confidence_level)
        return dict(zip(self.classes_.tolist(), found, strict=True))

    def _fit_votes(
        self, votes: Votes, given: Any, question: str | None = None
    ) -> tuple[Votes, Gold, Floats]:
        """Fit, and give the votes and the gold in the fit's terms, and the probabilities."""
        votes, gold = self._training_votes(votes, given)
        if len(np.unique(gold.y)) == 1:
            say(
                f"All gold labels are {quoted(gold.classes[gold.y[:1]])}, so they cannot correct "
                "the votes. Label items drawn at random, until every class has some."
            )
        model, proba = self._learn(votes, gold)
        model = replace(model, reading=VoteReading(votes._abstain, votes._columns, question))
        self._adopt_votes(votes, gold, proba.mean(axis=0), model)
        return votes, gold, proba

    def _learn(
        self, votes: Votes, gold: Gold, weight: Floats | None = None
    ) -> tuple[ConsensusModel, Floats]:
        is_rule = self._rules_among(votes)
        if len(np.unique(gold.y)) < 2 and not is_rule.any():
            _check_enough(votes)
        originals = find_originals(votes, is_rule)
        distinct = votes if originals is None else votes._merged(originals)
        panel = fit_panel(distinct, is_rule)
        proba, correction, shares = panel.predict(distinct), None, None
        if len(gold.rows) >= FEWEST_GOLD:
            shares = estimate_shares(votes, proba, gold)
            if shares.looks_picked and not self.trust:
                weight = class_weights(proba, gold)
                if weight is not None:
                    say("The gold was picked by class, and is weighted to the items' own classes.")
        if len(gold.rows):
            correction = Corrector(votes, proba).fit(gold.rows, gold.y, weight)
            proba = correction.proba(votes, proba)
        reliability = _reliability(votes, proba, gold)
        model = ConsensusModel(
            panel, correction, None, is_rule, reliability, None, originals, shares
        )
        return model, proba

    def _learns_from_truth(self) -> bool:
        return True  # from whatever gold there is, although it needs none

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


def _reliability(votes: Votes, proba: Floats, gold: Gold) -> Floats:
    truth = np.full(len(votes), -1)
    truth[gold.rows] = gold.y
    truth = truth[votes.item]
    right = np.where(truth < 0, proba[votes.item, votes.label], truth == votes.label)
    cast = np.bincount(votes.source, minlength=len(votes.sources))
    totals = np.bincount(votes.source, right, len(cast))
    return np.where(cast > 0, totals / np.maximum(cast, 1), right.mean())


def _check_enough(votes: Votes) -> None:
    """Without gold, only a third opinion can say which of two sources is wrong."""
    voters = [votes.sources[source] for source in np.flatnonzero(np.bincount(votes.source))]
    if len(voters) < 3:
        raise InputError(
            f"Only {quoted(voters)} voted, and without gold it takes three sources to tell how "
            "reliable each is. Add sources, or give gold labels of at least two classes."
        )
    if votes.sizes.max() < 2:
        raise InputError(
            "No item has two votes, so there is nothing to fuse. Check that the sources use the "
            "same ids, have several of them vote on each item, or give gold labels."
        )
