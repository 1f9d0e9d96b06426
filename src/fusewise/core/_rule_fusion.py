"""`RuleFusion`: a user's function or classifier as a combiner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._model import Model, Takes
from fusewise.core._rules import rule_name
from fusewise.core._sample import Sample
from fusewise.core._table import register
from fusewise.health._trust import Trust
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._public import public


@public()
class RuleFusion(Combiner):
    """A function or a classifier of your own, with all that a combiner offers.

    Parameters
    ----------
    rule : function or classifier
        A function goes from rows × sources × classes to rows × classes. A classifier gets the
        scores as flat columns; fitted, it is `estimator_`.
    pos_label : label, optional
        The class that a lone column scores; by default the second.
    trust : bool or names of sources, default=False
        Take these sources, or all, as they are: the audit neither repairs nor refuses them.
    """

    def __init__(self, rule: Any, *, pos_label: Any = None, trust: Trust = False) -> None:
        self.rule = rule
        self.pos_label = pos_label
        self.trust = trust

    def takes(self) -> Takes:
        if hasattr(self.rule, "fit"):
            return Takes(absent=True, partial=True)
        return Takes(absent=True, unlabelled=True)

    def learn(self, sample: Sample) -> Model | Callable[[Floats], Floats]:
        if not hasattr(self.rule, "fit"):
            return self.rule
        # In the order given, which a classifier's own splits may rely on.
        sample = sample.take(np.argsort(sample.position))
        seen, y = np.unique(sample.y, return_inverse=True)
        model = Classified(clone(self.rule), seen, sample.positive)
        model.estimator.fit(model.columns(sample.scores), y, **weight_option(self.rule, sample))
        return model

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        model = fusion.model
        return {"estimator_": model.estimator} if isinstance(model, Classified) else {}

    @property
    def _runs_code(self) -> bool:
        return True

    def _title(self) -> str:
        return f'the rule "{rule_name(self.rule)}"'


def weight_option(estimator: Any, sample: Sample) -> dict[str, Floats]:
    """The keyword that takes the weights to an estimator's `fit`, through any pipeline."""
    if (sample.given_weight == 1).all():
        return {}
    last, prefix = estimator, ""
    while hasattr(last, "steps"):
        last, prefix = last.steps[-1][1], f"{prefix}{last.steps[-1][0]}__"
    if not has_fit_parameter(last, "sample_weight"):
        raise InputError(f"{rule_name(last)} takes no sample_weight. Leave the weights out.")
    return {f"{prefix}sample_weight": sample.given_weight}


@register("classifier")
@dataclass(frozen=True, eq=False)
class Classified(Model):
    estimator: Any
    seen: Ints  # the classes that had training rows
    positive: int

    def __post_init__(self) -> None:
        if not hasattr(self.estimator, "fit"):
            raise ValueError("its rule is no classifier")

    def columns(self, scores: Floats) -> Floats:
        flat = scores[:, :, self.positive] if scores.shape[2] == 2 else scores
        return flat.reshape(len(scores), -1).copy()

    def predict(self, scores: Floats) -> Floats:
        columns, proba = self.columns(scores), np.zeros((len(scores), scores.shape[2]))
        if hasattr(self.estimator, "predict_proba"):
            proba[:, self.seen] = self.estimator.predict_proba(columns)
        elif hasattr(self.estimator, "decision_function"):
            margins = self.estimator.decision_function(columns)
            margins = margins if margins.ndim == 2 else np.outer(margins, [-0.5, 0.5])
            proba[:, self.seen] = softmax(margins, axis=1)
        else:
            proba[np.arange(len(proba)), self.seen[self.estimator.predict(columns)]] = 1
        return proba
