"""From whatever a user gives as a method to a `Combiner`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._model import Model, Takes
from fusewise.core._sample import Sample
from fusewise.core._table import find_method
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import InputError
from fusewise.runtime._user_code import imported


class NotMonotoneError(InputError):
    """The monotone guarantee was asked of a method that has none."""


def make_combiner(
    rule: Any,
    *,
    metric: Any = "log_loss",
    random_state: Any = 0,
    pos_label: Any = None,
    monotone: bool = False,
    increasing: Any = True,
) -> Combiner:
    """An unfitted combiner from a name, "package.module:name", a function or an estimator.

    One that is named, or given as a class, gets whichever of the settings it has.
    """
    name, options = rule_name(rule), {}
    if isinstance(rule, str) and ":" in rule:
        rule = imported(rule, "method")
    elif isinstance(rule, str) or not (callable(rule) or hasattr(rule, "fit")):
        method = find_method(rule)
        rule, options = method.load(), method.options
    is_class = isinstance(rule, type)
    if hasattr(rule, "fit"):
        with blaming(f'Making "{name}"'):
            rule = rule(**options) if is_class else clone(rule)
    elif not callable(rule) or is_class:
        raise InputError(f'"{name}" is no method. Give a Combiner, a classifier or a function.')
    if not isinstance(rule, Combiner):
        rule = (ClassifierRule if hasattr(rule, "fit") else FunctionRule)(rule, pos_label=pos_label)
    elif is_class:
        own = rule.get_params(deep=False)
        settings = {"metric": metric, "random_state": random_state, "pos_label": pos_label}
        settings |= {"monotone": monotone, "increasing": increasing}
        rule.set_params(**{key: value for key, value in settings.items() if key in own})
    if monotone and not rule.takes().monotone:
        raise NotMonotoneError(
            f'The method "{name}" makes no monotone guarantee. Use "auto", "scorecard", '
            '"monotone" or "monotone-exact" with it.'
        )
    return rule


def rule_name(rule: Any) -> str:
    name = rule if isinstance(rule, str) else getattr(rule, "__name__", type(rule).__name__)
    return name.replace("<lambda>", "function")


def as_it_answers(combiner: Combiner) -> Combiner:
    """Comparisons and files work on Models. A subclass that goes round them is asked in public."""
    return (
        SubclassRule(combiner, pos_label=combiner.pos_label) if combiner._overrides() else combiner
    )


def is_built_in(combiner: Combiner) -> bool:
    """Whether none of the user's code is in it."""
    is_ours = type(combiner).__module__.startswith("fusewise.")
    return is_ours and not is_code(combiner) and isinstance(getattr(combiner, "metric", ""), str)


def is_code(combiner: Combiner) -> bool:
    """Whether it is certain, before any fit, that its answers come from no Model of arrays."""
    return combiner._runs_code or combiner._overrides()


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Give a fault in a rule as the reason why it cannot be used."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} failed with {type(error).__name__}: {error}") from error


class Wrapper(Combiner):
    _runs_code = True

    def __init__(self, rule: Any, *, pos_label: Any = None) -> None:
        self.rule = rule
        self.pos_label = pos_label

    def _title(self) -> str:
        return f'the rule "{rule_name(self.rule)}"'


class FunctionRule(Wrapper):
    """A function from rows × sources × classes to rows × classes."""

    def takes(self) -> Takes:
        return Takes(absent=True, unlabelled=True)

    def learn(self, sample: Sample) -> Callable[[Floats], Floats]:
        return self.rule


class ClassifierRule(Wrapper):
    """A scikit-learn classifier on the scores as flat columns; fitted, it is `estimator_`."""

    def takes(self) -> Takes:
        return Takes(absent=True, partial=True)

    def learn(self, sample: Sample) -> Model:
        # In the order given, which a classifier's own splits may rely on.
        sample = sample.take(np.argsort(sample.position))
        seen, y = np.unique(sample.y, return_inverse=True)
        model = _Classified(clone(self.rule), seen, sample.positive)
        weights = {}
        if (sample.given_weight != 1).any():
            last, prefix = self.rule, ""
            while hasattr(last, "steps"):
                last, prefix = last.steps[-1][1], f"{prefix}{last.steps[-1][0]}__"
            if not has_fit_parameter(last, "sample_weight"):
                raise InputError(
                    f"{rule_name(last)} takes no sample_weight. Leave the weights out."
                )
            weights[f"{prefix}sample_weight"] = sample.given_weight
        model.estimator.fit(model.columns(sample.scores), y, **weights)
        return model

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        return {"estimator_": vars(fusion.model)["estimator"]}


@dataclass(frozen=True, eq=False)
class _Classified(Model):
    estimator: Any
    seen: Ints  # the classes that had training rows
    positive: int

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


class SubclassRule(Wrapper):
    """A combiner with a `fit`, `predict_proba` or `decide` of its own, called through those."""

    def takes(self) -> Takes:
        return replace(self.rule.takes(), absent=True, partial=True)  # it refuses for itself

    def learn(self, sample: Sample) -> Model:
        sample = sample.take(np.argsort(sample.position))
        model = Asked(clone(self.rule), self.sources_, self.classes_, sample.known, sample.positive)
        extras: dict[str, Any] = {} if sample.groups is None else {"groups": sample.groups}
        if (sample.given_weight != 1).any():
            extras["sample_weight"] = sample.given_weight
        y = self.classes_[sample.y] if sample.labelled else None
        model.combiner.fit(model.named(sample.scores), y, **extras)
        return model

    def _uses_one_source(self) -> bool:
        return self.rule._uses_one_source()


@dataclass(frozen=True, eq=False)
class Asked(Model):
    combiner: Combiner
    sources: tuple[str, ...]
    classes: Labels
    known: Bools
    positive: int

    def named(self, scores: Floats) -> Predictions:
        return Predictions(
            scores.copy(), sources=self.sources, classes=self.classes, known=self.known
        )

    def predict(self, scores: Floats) -> Floats:
        return self.combiner.predict_proba(self.named(scores))

    def _own_decisions(self, scores: Floats) -> Ints | None:
        if type(self.combiner).decide is Combiner.decide:
            return None
        return np.searchsorted(self.classes, np.asarray(self.combiner.decide(self.named(scores))))
