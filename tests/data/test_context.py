import warnings
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fusewise import FusewiseWarning, InputError, Predictions
from fusewise.data._context import ContextColumn, as_context, coded_context, learn_columns

SCORES = [[0.1], [0.2], [0.3]]


@pytest.mark.parametrize(
    "form", [dict, pd.DataFrame, lambda c: pd.DataFrame(c).convert_dtypes(), pl.DataFrame]
)
def test_every_form_gives_the_same_numbers_and_text(form):
    columns = {"site": ["a", None, "7"], "age": [1, None, 3], "new": [True, None, False]}
    context = Predictions(SCORES, context=form(columns))[[2, 1]].context
    assert context["site"].tolist() == ["7", ""]
    assert_array_equal(context["age"], [3, np.nan])
    assert_array_equal(context["new"], [0, np.nan])


def test_columns_without_names_dates_and_coded_categories():
    assert list(as_context([1, 2, 3], 3)) == ["context"]
    assert_array_equal(as_context([["a", 1], ["b", 2]], 2)["context 2"], [1, 2])
    coded = pd.Series([7, None], dtype="category", name="site")
    assert as_context(coded, 2)["site"].tolist() == ["7", ""]
    days = [date(1970, 1, 3), None]
    for dates in (pl.Series("day", days), pd.Series(pd.to_datetime(days), name="day")):
        assert_array_equal(as_context(dates, 2)["day"], [2, np.nan])


def test_new_values_are_read_as_those_of_training_were():
    sites, ages = ContextColumn("site", ("", "7")), ContextColumn("age")
    assert_array_equal(sites.coded(np.array([7.0, np.nan, 8.0])), [1, 0, np.nan])
    assert_array_equal(ages.coded(np.array(["7", ""], object)), [7, np.nan])
    with pytest.raises(InputError, match=r'"age" held numbers.*old'):
        ages.coded(np.array(["old"], object))


@pytest.mark.parametrize(
    ("context", "message"),
    [({"a": [1, 2]}, "3 rows"), ("site", "a value for each row"), ({"a": [1, np.inf, 2]}, "row 2")],
)
def test_bad_columns_are_refused(context, message):
    with pytest.raises(InputError, match=message):
        Predictions(SCORES, context=context)


@pytest.mark.parametrize(
    ("values", "cause"),
    [([1] * 300, "same"), ([None] * 300, "same"), ([f"p{row}" for row in range(300)], "an id")],
)
def test_a_constant_column_or_an_id_is_left_out_with_the_cause(values, cause):
    columns, (line,) = learn_columns(as_context(values, 300))
    assert columns == ()
    assert cause in line


@pytest.mark.parametrize("word", ["unknown", "not recorded"])
@pytest.mark.parametrize("form", [list, np.array])
def test_a_word_among_numbers_is_a_missing_one(word, form):
    ages = np.random.default_rng(1).integers(18, 900, 300).tolist()
    (column,), _ = learn_columns(as_context(form([word, *ages[1:]]), 300))
    new = as_context(form([word, "N/A", 40]), 3)
    assert_array_equal(column.coded(new["context"]), [np.nan, np.nan, 40])


@pytest.mark.parametrize("sites", [[101, 205, 310], range(1, 13)])
def test_a_new_numeric_code_is_unknown(sites):
    (column,), _ = learn_columns(as_context(np.resize(sites, 300), 300))
    assert_array_equal(column.coded(np.array([sites[1], 412.0])), [sites[1], np.nan])


def test_a_category_is_found_in_other_letter_case_unless_that_is_another():
    column = ContextColumn("site", ("A", "North", "a"))
    found = column.coded(np.array(["north ", "a", "A", "a "], object))
    assert_array_equal(found, [1, 2, 0, np.nan])


def test_context_that_the_fit_can_make_little_of_is_warned_of():
    columns = [ContextColumn("site", ("a", "b")), ContextColumn("age")]
    usual = {"site": ["a"] * 10 + [f"rare {n}" for n in range(30)], "age": range(40)}
    with warnings.catch_warnings(action="error"):
        coded_context(as_context(usual, 40), columns, 40)
    with pytest.warns(FusewiseWarning, match='"site" is often "c"'):
        coded_context(as_context(usual | {"site": ["a"] * 10 + ["c"] * 30}, 40), columns, 40)
    with pytest.warns(FusewiseWarning, match='"age" is empty'):
        coded_context(as_context(usual | {"age": [None] * 40}, 40), columns, 40)
