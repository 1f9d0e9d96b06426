"""The promises that hold for every method in the table, on every task that it serves."""

import pickle
import re
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fusewise
from fusewise.core._abilities import Additive, Evidential
from fusewise.core._rules import make_combiner
from fusewise.core._table import METHODS
from fusewise.tasks._table import TASKS
from tests.samples import make_scores, saved_and_loaded

# Each form of input, with its task.
FORMS = {
    "two classes": "classes",
    "three classes": "classes",
    "labels": "multilabel",
    "scores of grades": "ordinal",
    "chances of grades": "ordinal",
    "amounts": "regression",
}
pytestmark = pytest.mark.parametrize(
    ("method", "form"),
    [
        (name, form)
        for name, method in METHODS.items()
        for form, task in FORMS.items()
        if TASKS[task] in method.recipes and (name, form) != ("scorecard", "three classes")
    ],
)


def problem(form, n_rows, seed):
    if FORMS[form] == "classes":
        return make_scores(n_rows, 3, 2 if form == "two classes" else 3, seed)
    rng = np.random.default_rng(seed)
    level = rng.normal(size=(n_rows, 1, 3))
    said = level + rng.normal(size=(n_rows, 3, 3)) * np.array([0.5, 0.7, 1])[:, None]
    if form == "labels":
        return expit(2 * said), 1 * (rng.random((n_rows, 3)) < expit(2 * level[:, 0]))
    y = 2 + level[:, 0, 0] + rng.normal(0, 0.3, n_rows)
    if form == "chances of grades":
        return softmax(-((said[:, :, :1] - [-1, 0, 1]) ** 2), axis=2), y.round().clip(1, 3)
    return 2 + said[:, :, 0], y if form == "amounts" else y.round().clip(1, 3)


def made(method, form):
    grades = [1, 2, 3] if FORMS[form] == "ordinal" else None
    return make_combiner(method, TASKS[FORMS[form]], grades=grades)


def answers(fitted, scores):
    return getattr(fitted, "predict_proba", fitted.predict)(scores)


@cache
def case(method, form):
    (scores, y), new = problem(form, 90, 0), problem(form, 40, 1)[0]
    fitted = made(method, form).fit(scores, y)
    return scores, y, new, fitted, answers(fitted, new)


def test_the_order_of_training_rows_does_not_matter(method, form):
    scores, y, new, _, right = case(method, form)
    order = np.random.default_rng(0).permutation(len(y))
    assert_array_equal(answers(made(method, form).fit(scores[order], y[order]), new), right)


def test_a_row_does_not_depend_on_the_others(method, form):
    _, _, new, fitted, right = case(method, form)
    for rows in (slice(0, 1), slice(17, 18), slice(3, 30), slice(None, None, -1), slice(0)):
        assert_array_equal(answers(fitted, new[rows]), right[rows])


def test_the_order_of_sources_does_not_matter(method, form):
    scores, y, new, _, right = case(method, form)
    reordered = made(method, form).fit(scores[:, [2, 0, 1]], y)
    assert_allclose(answers(reordered, new[:, [2, 0, 1]]), right, atol=1e-5)


def test_rows_of_zero_weight_are_as_if_left_out(method, form):
    scores, y, new, _, right = case(method, form)
    more, truth = np.concatenate([scores, new]), np.concatenate([y, y[: len(new)]])
    weighted = made(method, form).fit(more, truth, np.arange(len(truth)) < len(y))
    assert_array_equal(answers(weighted, new), right)


def test_clones_start_afresh_and_stored_copies_answer_alike(method, form):
    _, _, new, fitted, right = case(method, form)
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(new)
    for copy in (pickle.loads(pickle.dumps(fitted)), saved_and_loaded(fitted)):
        assert type(copy) is type(fitted)
        assert_array_equal(answers(copy, new), right)
        assert_array_equal(copy.predict(new), fitted.predict(new))


def test_a_pickle_names_no_private_module(method, form):
    assert re.findall(rb"fusewise[.\w]*\._\w+", pickle.dumps(case(method, form)[3])) == []


def test_the_table_names_the_abilities_that_the_model_has(method, form):
    fusion = case(method, form)[3]._fusion
    listed = METHODS[method].recipes[type(fusion.task)].abilities
    for ability in (Additive, Evidential):
        assert (fusion.able(ability) is not None) == (ability in listed)


def test_points_add_up_and_an_absent_source_has_none(method, form):
    _, _, new, fitted, _ = case(method, form)
    new = new.copy()
    if fitted.takes().absent:
        new[:5, 0] = new[5] = np.nan
    found = fitted.explain(new)
    assert_array_equal(found.prediction, fitted.predict(new))
    assert len(found.to_table()) == len(new)
    if "points" not in found:
        return
    if FORMS[form] == "classes":
        logs = np.log(found.probability)
        total = np.diff(logs if form == "two classes" else np.sort(logs)[:, -2:])[:, 0]
    elif form == "labels":
        total = logit(found.probability)
    else:
        total = found.get("blended", found.prediction)
    assert_allclose(found.points.sum(axis=1) + found.base_points, total, atol=1e-7)
    assert not found.points[5].any() or not fitted.takes().absent


def test_a_method_that_learns_nothing_needs_no_truth(method, form):
    scores, _, new, fitted, right = case(method, form)
    if fitted.takes().unlabelled:
        assert answers(made(method, form).fit(scores), new).shape == right.shape
    else:
        with pytest.raises(fusewise.InputError, match="learns from labels"):
            made(method, form).fit(scores)
