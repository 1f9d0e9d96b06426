"""Cut-offs and conformal sets of a FusionClassifier."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from fusewise import FusionClassifier, InputError

X, Y = make_classification(200, n_features=4, flip_y=0.2, random_state=0)
MEMBERS = [(f"depth{n}", DecisionTreeClassifier(max_depth=n, random_state=0)) for n in (2, 5)]


FORMS = [np.array, pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist]


@pytest.mark.parametrize("form", FORMS)
def test_the_members_training_rows_are_refused_and_others_are_not(form):
    model = FusionClassifier(MEMBERS, combiner="stacking").fit(form(X[:100]), Y[:100])
    assert model.cutoff_ is None
    for rows in (np.s_[:100], np.s_[80:20:-1], np.s_[:]):
        with pytest.raises(InputError, match="trained on, so the cut-off would miss"):
            model.set_cutoff(form(X[rows]), Y[rows], recall=1)
        with pytest.raises(InputError, match="trained on, so the sets would cover less"):
            model.conformalize(form(X[rows]), Y[rows])
    model.set_cutoff(form(X[100:]), Y[100:], recall=1).conformalize(form(X[100:]), Y[100:])
    assert model.cutoff_.recall.estimate == pytest.approx(1)
    assert model.predict(form(X[100:]))[Y[100:] == 1].all()


def test_new_rows_may_equal_training_rows_where_features_have_few_values():
    coarse = np.sign(X)
    model = FusionClassifier(MEMBERS, combiner="stacking").fit(coarse[:100], Y[:100])
    assert model.set_cutoff(coarse[100:], Y[100:], recall=1).cutoff_ is not None
    with pytest.raises(InputError, match="trained on"):
        model.conformalize(coarse[:100], Y[:100])
