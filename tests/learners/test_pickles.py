"""Pickles of learners and of input hold plain data, so the layout of the source may change."""

import io
import pickle

import numpy as np
import polars as pl
import pytest

from fusewise import IsotonicRegressor, MonotoneClassifier, Predictions, Votes
from fusewise.learners import make_pool

MEMBERS = {
    f"{pool}-{name}": member
    for pool in ("guz2011", "kuznetsov2017")
    for name, member in make_pool(pool)
}


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.startswith("fusewise"):
            assert module in ("fusewise", "fusewise.learners"), f"{module}.{name}"
        return super().find_class(module, name)


def reopened(thing):
    return PublicOnly(io.BytesIO(pickle.dumps(thing))).load()


def table():
    X = np.random.default_rng(0).normal(size=(90, 2))
    return X, 1 * (X.sum(axis=1) + np.random.default_rng(1).normal(size=90) > 0)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_member_of_a_pool(name):
    X, y = table()
    frame = pl.DataFrame({"size": X[:, 0], "side": np.where(X[:, 1] > 0, "left", "right")})
    fitted = reopened(MEMBERS[name]).fit(frame, y)
    assert np.array_equal(reopened(fitted).predict_proba(frame), fitted.predict_proba(frame))


@pytest.mark.parametrize("learner", [MonotoneClassifier(), IsotonicRegressor()], ids=repr)
def test_a_monotone_learner_that_has_been_used(learner):
    X, y = table()
    reasons = learner.fit(X, y).explain(X + 0.1)
    copy = reopened(learner)
    np.testing.assert_equal(copy.explain(X + 0.1), reasons)
    assert vars(copy).keys() == vars(learner).keys()


def test_predictions_and_votes():
    scores = Predictions({"a": [0.2, 0.9]}, ids=["x", "y"], context={"site": ["n", "s"]})
    for given in (scores, Votes({"a": ["cat", "dog"], "b": ["dog", None]})):
        np.testing.assert_equal(vars(reopened(given)), vars(given))
