"""Columns of X that tell the combiner where each member is good."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from fusewise import FusionClassifier, InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*does not use the context")

RANDOM = np.random.default_rng(0)
Y, SITE = RANDOM.integers(2, size=(2, 900))
# Each feature is the label at one site, and noise at the other.
FEATURES = [
    np.where(k == SITE, Y, RANDOM.permutation(Y)) + RANDOM.normal(0, 0.3, 900) for k in (0, 1)
]
X = np.column_stack([*FEATURES, SITE])
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "site": np.array(["east", "west"])[SITE]})


def fusion(context, **options):
    return FusionClassifier(
        [("any", DummyClassifier())], combiner="mean", context=context, **options
    )


@pytest.mark.parametrize(
    ("table", "context", "name", "values"),
    [
        (TABLE, "site", "site", TABLE["site"]),
        (TABLE, [2], "column 2", TABLE["site"]),
        (TABLE.assign(site=pd.Categorical(SITE)), ["site"], "site", SITE.astype(str)),
        (pl.from_pandas(TABLE), ["site"], "site", TABLE["site"]),
        (pl.from_pandas(TABLE), -1, "column -1", TABLE["site"]),
        (TABLE.to_numpy().tolist(), 2, "column 2", TABLE["site"]),
        (X, np.array([2]), "column 2", SITE),
        (sparse.coo_array(X), 2, "column 2", SITE),
    ],
)
def test_the_columns_go_with_the_held_out_rows_and_with_new_ones(table, context, name, values):
    model = clone(fusion(context, cv=TimeSeriesSplit(2))).fit(table, Y)
    assert_array_equal(model.oof_predictions_.context[name], values[300:])
    assert_array_equal(model.predict_members(table).context[name], values)


@pytest.mark.parametrize("table", [TABLE, pl.from_pandas(TABLE), X, sparse.csr_array(X)], ids=type)
@pytest.mark.parametrize(
    "context", ["city", 3, 0.5, [False, True], SITE, TABLE[["site"]]], ids=type
)
def test_what_is_no_column_is_refused(table, context):
    with pytest.raises(InputError, match="context names"):
        fusion(context).fit(table, Y)


def test_the_default_learns_which_member_is_good_at_which_site():
    members = [
        (name, make_pipeline(make_column_transformer(("passthrough", [name])), GaussianNB()))
        for name in "ab"
    ]
    blind, told = (
        FusionClassifier(members, context=context)
        .fit(TABLE[:600], Y[:600])
        .score(TABLE[600:], Y[600:])
        for context in (None, "site")
    )
    assert blind < 0.8 < 0.9 < told
