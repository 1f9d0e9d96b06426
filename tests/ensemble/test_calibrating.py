"""Cut-offs and conformal sets of a FusionClassifier."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from fusewise import FusewiseWarning, FusionClassifier

X, Y = make_classification(200, n_features=4, flip_y=0.2, random_state=0)
MEMBERS = [(f"depth{n}", DecisionTreeClassifier(max_depth=n, random_state=0)) for n in (2, 5)]


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_the_members_own_rows_draw_a_warning_and_others_do_not(form):
    model = FusionClassifier(MEMBERS, combiner="stacking").fit(form(X[:100]), Y[:100])
    assert model.cutoff_ is None
    with pytest.warns(FusewiseWarning, match="trained on, so the cut-off may miss"):
        model.set_cutoff(form(X[:100]), Y[:100], recall=1)
    with pytest.warns(FusewiseWarning, match="trained on, so the sets may cover less"):
        model.conformalize(form(X[:100]), Y[:100])
    with warnings.catch_warnings():
        warnings.simplefilter("error", FusewiseWarning)
        model.set_cutoff(form(X[100:]), Y[100:], recall=1).conformalize(form(X[100:]), Y[100:])
    assert model.cutoff_.recall.estimate == pytest.approx(1)
