"""The promises that every method keeps for plain classes; see also test_every_task.py."""

import warnings
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fusewise import InputError, Predictions
from fusewise.core._rules import make_combiner
from fusewise.core._table import METHODS
from tests.samples import make_scores, saved_and_loaded

pytestmark = pytest.mark.parametrize(
    ("method", "n_classes"),
    [(method, n) for method in METHODS for n in (2, 3) if (method, n) != ("scorecard", 3)],
)


@cache
def case(method, n_classes):
    scores, y = make_scores(90, 3, n_classes)
    new = make_scores(40, 3, n_classes, seed=1)[0]
    fitted = make_combiner(method).fit(scores, y)
    return scores, y, new, fitted, fitted.predict_proba(new)


def test_probabilities_sum_to_one_and_predict_is_their_arg_max(method, n_classes):
    _, _, new, fitted, proba = case(method, n_classes)
    assert proba.min() >= 0
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(fitted.predict(new), proba.argmax(axis=1))


def test_a_cutoff_is_met_and_stored(method, n_classes):
    _, _, _, fitted, _ = case(method, n_classes)
    fitted, (held, y) = deepcopy(fitted), make_scores(60, 3, n_classes, seed=2)
    if n_classes > 2:
        with pytest.raises(InputError, match="parts two classes"):
            fitted.set_cutoff(held, y, recall=0.5)
        return
    with warnings.catch_warnings(action="ignore"):  # votes tie, so they overshoot
        decided = fitted.set_cutoff(held, y, recall=0.5).decide(held)
    assert decided[y == 1].mean() == pytest.approx(fitted.cutoff_.recall.estimate)
    assert decided[y == 1].mean() >= 0.5
    loaded = saved_and_loaded(fitted)
    assert loaded.cutoff_ == fitted.cutoff_
    assert_array_equal(loaded.decide(held), decided)
    assert loaded.fit(held, y).cutoff_ is None


def test_classes_renamed_in_the_same_order_change_nothing(method, n_classes):
    scores, y, new, _, proba = case(method, n_classes)
    names = np.array(["ant", "bee", "cat"])
    renamed = make_combiner(method).fit(scores, names[y])
    assert_array_equal(renamed.predict_proba(new), proba)
    assert_array_equal(renamed.predict(new), names[proba.argmax(axis=1)])


def test_sets_decisions_and_reasons_agree_with_the_prediction(method, n_classes):
    _, _, new, fitted, proba = case(method, n_classes)
    codes = proba.argmax(axis=1)
    assert fitted.predict_set(new)[np.arange(len(new)), codes].all()
    assert_array_equal(fitted.decide(new), codes)
    explanation = fitted.explain(new[:4])
    assert_array_equal(explanation["probability"], proba[:4])
    assert explanation.to_table()["prediction"].to_list() == codes[:4].tolist()
    assert "Row 2" in str(explanation)


@pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")
def test_certain_sources_that_contradict_each_other_give_no_nan(method, n_classes):
    rng = np.random.default_rng(0)
    hard, y = np.eye(n_classes)[rng.integers(n_classes, size=(60, 3))], np.arange(60) % n_classes
    hard[:, 0] = np.eye(n_classes)[y]
    proba = make_combiner(method, trust=True).fit(hard, y).predict_proba(hard[:, ::-1])
    assert_allclose(proba.sum(axis=1), 1)


def test_an_absent_source_is_handled_or_refused_with_the_remedy(method, n_classes):
    _, _, new, fitted, proba = case(method, n_classes)
    gapped = new.copy()
    gapped[0], gapped[1, 0] = np.nan, np.nan
    if not fitted.takes().absent:
        with pytest.raises(InputError, match='"evidence"'):
            fitted.predict_proba(gapped)
        return
    found = fitted.predict_proba(gapped)
    assert_allclose(found[0], fitted.class_prior_)
    assert_allclose(found[1].sum(), 1)
    assert_array_equal(found[2:], proba[2:])


def test_a_class_that_a_source_does_not_know_is_no_veto(method, n_classes):
    scores, y = make_scores(300, 3, n_classes + 1)
    known = ~np.eye(3, n_classes + 1, dtype=bool)
    scores = scores * known
    partial = Predictions(scores / scores.sum(axis=2, keepdims=True), known=known)
    combiner = make_combiner(method)
    if not combiner.takes().partial:
        with pytest.raises(InputError, match='"evidence"'):
            combiner.fit(partial, y)
        return
    assert (combiner.fit(partial, y).predict(partial) == y).mean() > 1.2 / (n_classes + 1)
