"""`EvidenceFusion`: combine classifiers as bodies of evidence."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from fusewise.belief._intervals import Masses
from fusewise.belief._simple import RULES, check_cost, check_reliability
from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._sample import Sample
from fusewise.data._names import by_source
from fusewise.health._trust import Trust
from fusewise.methods.evidence._inputs import MAX_RELIABILITY
from fusewise.methods.evidence._model import Evidence
from fusewise.methods.evidence._recipe import Recipe
from fusewise.methods.evidence._search import Subset, best_delta, best_subset
from fusewise.methods.evidence._sets import SET_RULES
from fusewise.methods.evidence.tempered._model import Tempered
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.runtime._public import public

_SEARCH_ROWS = 20_000
# All subsets are tried up to this many sources: fewer where each needs an optimisation.
_MOST_EXHAUSTIVE, _MOST_EXHAUSTIVE_OPTIMISED = 12, 5


@public()
class EvidenceFusion(Combiner):
    """Fuse classifiers by evidence theory. Sources may be absent or know only some classes.

    A source of reliability r puts mass r·p on each class and 1 - r on "any class". By default
    these masses are tempered, so that evidence which sources share is counted once, and joined
    by Dempster's rule. `reliability="accuracy"` gives the published, untempered form.

    Parameters
    ----------
    rule : str, default="dempster"
        Any rule of `fusewise.belief.combine`.
    reliability : {"learn", "accuracy", "liu"}, float, sequence or dict, default="learn"
        Minimise `loss`; take each source's accuracy; or, after Liu et al. (2018), learn a
        confusion matrix too, on reweighted rows. Numbers in [0, 1] are used as given, one for
        all sources or one for each, in order or by name; they need no labels.
    temper : bool, optional
        Learn exponents and class offsets. For Dempster's rule only, where it is on by default
        with `reliability="learn"`.
    delta : float or "tune", default=0
        A source abstains where its first choice leads its second by less than this. "tune"
        takes the value in [0, 0.3] with the best out-of-fold accuracy.
    select_sources : bool, default=False
        Keep the subset of sources with the best out-of-fold AUC.
    loss : {"log_loss", "jousselme"}, optional
        What learning minimises: by default log loss, and Jousselme's distance for "liu".
    cv : int, splitter or iterable of folds, default=5
    random_state : int, RandomState or None, default=0
        The folds of the two searches.
    pos_label, trust
        As for `Combiner`.

    Attributes
    ----------
    reliability_ : ndarray of shape (n_sources,)
        At most 1 - 1e-6; 0 for a source left out.
    exponents_ : ndarray of shape (n_sources,)
        The share of each source's evidence that counts when all are present, averaged over the
        classes; 1 if untempered.
    confusion_ : ndarray of shape (n_classes, n_classes) or None
        For "liu", the chance of each true class (column) given the fused one (row).
    selected_ : boolean ndarray of shape (n_sources,)
    delta_ : float
    classes_, sources_, class_prior_

    Examples
    --------
    >>> fusion = EvidenceFusion(reliability=[0.8, 0.5]).fit([[0.1, 0.4]])
    >>> fusion.predict_mass([[0.1, 0.4], [0.1, float("nan")]]).ignorance.round(2)
    array([0.12, 0.2 ])
    """

    def __init__(
        self,
        *,
        rule: str = "dempster",
        reliability: Any = "learn",
        temper: bool | None = None,
        delta: float | str = 0.0,
        select_sources: bool = False,
        loss: str | None = None,
        cv: Any = 5,
        random_state: Any = 0,
        pos_label: Any = None,
        trust: Trust = False,
    ) -> None:
        self.rule = rule
        self.reliability = reliability
        self.temper = temper
        self.delta = delta
        self.select_sources = select_sources
        self.loss = loss
        self.cv = cv
        self.random_state = random_state
        self.pos_label = pos_label
        self.trust = trust

    def predict_mass(self, scores: Any) -> Masses:
        """Each row's `belief` and `plausibility` by class, its `ignorance` and its `conflict`.

        Probabilities that are normalised plausibilities (when tempered, and for "disjunctive"
        and "dubois-prade") can lie outside the interval from belief to plausibility.
        """
        return self._answer(scores).masses()

    def takes(self) -> Takes:
        check_choice("rule", self.rule, RULES)
        if self._method != "given":
            check_choice("reliability", self.reliability, ("learn", "accuracy", "liu"))
        if self.loss is not None:
            check_choice("loss", self.loss, ("log_loss", "jousselme"))
        for name in ("temper", "select_sources"):
            if not isinstance(value := getattr(self, name), bool | np.bool_ | None):
                raise InputError(f"{name} is {value!r}. Give True or False.")
        tunes = isinstance(self.delta, str) and self.delta == "tune"
        if not (tunes or (isinstance(self.delta, Real) and 0 <= float(self.delta) <= 1)):
            raise InputError(f'delta is {self.delta!r}. Give a number in [0, 1], or "tune".')
        if self.rule != "dempster" and (self.temper or self._method == "liu"):
            option = "temper=True" if self.temper else 'reliability="liu"'
            raise InputError(f'{option} needs rule="dempster", not "{self.rule}". Change either.')
        if self.temper and self._method == "liu":
            raise InputError('reliability="liu" cannot be tempered. Leave temper out.')
        learns = self._method != "given" or self.temper or tunes or self.select_sources
        # The cautious rule keeps each class's best score, so every unknown class would come top.
        return Takes(absent=True, partial=self.rule != "cautious", unlabelled=not learns)

    @property
    def _method(self) -> str:
        return self.reliability if isinstance(self.reliability, str) else "given"

    @property
    def _tempered(self) -> bool:
        by_default = self.rule == "dempster" and self._method == "learn"
        return by_default if self.temper is None else bool(self.temper)

    def _is_aimed(self) -> bool:
        return self._tempered

    def learn(self, sample: Sample) -> Evidence:
        check_cost(self.rule, sample.n_sources, sample.n_classes)
        if sample.blocks is not None and (self.rule not in SET_RULES or self._method == "liu"):
            raise InputError(
                f"{self._title()} takes no coarse sources. Use one of the rules "
                f'{quoted(SET_RULES)}, and a reliability other than "liu".'
            )
        recipe = Recipe(
            self.rule,
            self._given_reliability() if self._method == "given" else self._method,
            self._tempered,
            self.loss or ("jousselme" if self._method == "liu" else "log_loss"),
        )
        selected = np.ones(sample.n_sources, bool)
        delta = 0.0 if isinstance(self.delta, str) else float(self.delta)
        if self.select_sources or self.delta == "tune":
            selected, delta = self._search(recipe, sample.thinned(_SEARCH_ROWS), selected, delta)
        return recipe.fit(sample, selected, delta)

    def _search(
        self, recipe: Recipe, sample: Sample, selected: Bools, delta: float
    ) -> tuple[Bools, float]:
        folds, sources = sample.folds(self.cv, self.random_state), np.arange(sample.n_sources)

        def fit_subset(train: Sample, subset: Subset) -> Callable[[Floats], Floats]:
            return recipe.fit(train, np.isin(sources, subset), delta).predict

        def fit_ungated(train: Sample) -> Callable[[Floats, float], Floats]:
            fitted = recipe.fit(train, selected, 0.0)
            return lambda scores, gate: replace(fitted, delta=gate).predict(scores)

        if self.select_sources:
            most = _MOST_EXHAUSTIVE_OPTIMISED if recipe.optimises else _MOST_EXHAUSTIVE
            subset = best_subset(sample, folds, fit_subset, exhaustive=len(sources) <= most)
            selected = np.isin(sources, subset)
        return selected, best_delta(sample, folds, fit_ungated) if self.delta == "tune" else delta

    def _given_reliability(self) -> Floats:
        given = check_reliability(by_source("reliability", self.reliability, self.sources_))
        return np.minimum(given, MAX_RELIABILITY)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        model = cast(Evidence, fusion.model)
        rule, exponents, confusion = model.rule, 1.0 * model.selected, None
        if isinstance(rule, Tempered):
            exponents = model.widened(rule.exponent * rule.emphasis.mean(axis=1))
        else:
            confusion = rule.confusion
        return {
            "selected_": model.selected,
            "delta_": model.delta,
            "reliability_": model.widened(rule.reliability),
            "exponents_": exponents,
            "confusion_": confusion,
        }
