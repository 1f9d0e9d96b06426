import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from fusewise import FusewiseWarning, InputError, PoolFusion, Predictions, VoteFusion
from tests.samples import make_scores

SCORES, Y = make_scores(30, 3)
LONE = SCORES[:, :, 1]
NAMES = ["a", "b", "c"]


def fused(scores, y=Y, new=None, **options):
    fitted = PoolFusion(rule="greedy", **options).fit(scores, y)
    return fitted.predict_proba(scores if new is None else new)


@pytest.mark.parametrize(
    "form",
    [
        LONE,
        LONE.tolist(),
        pd.DataFrame(LONE, columns=NAMES),
        pd.DataFrame(LONE, columns=NAMES).astype("Float64"),
        pl.DataFrame(LONE, schema=NAMES),
        dict(zip(NAMES, SCORES.swapaxes(0, 1), strict=True)),
        {"a": LONE[:, 0], "b": SCORES[:, 1], "c": pd.Series(LONE[:, 2])},
        {
            name: pd.DataFrame(SCORES[:, k, ::-1], columns=["1.0", "0"])
            for k, name in enumerate(NAMES)
        },
        Predictions(SCORES[:, :, ::-1], classes=[1, 0]),
        Predictions(1 - LONE, classes=[1, 0]),
    ],
)
def test_every_form_gives_the_same_result(form):
    assert_allclose(fused(form), fused(SCORES))


def test_sources_and_classes_are_matched_by_name():
    labels = np.array(["no", "yes"])[Y]
    known = Predictions(SCORES, sources=NAMES, classes=["no", "yes"])
    new = Predictions(SCORES[:, ::-1, ::-1], sources=NAMES[::-1], classes=["yes", "no"])
    assert_allclose(fused(known, labels, new), fused(SCORES))


def test_pos_label_names_the_class_of_a_lone_column():
    labels = np.array(["good", "bad"])[Y]
    expected = fused(SCORES)[:, ::-1]
    assert_allclose(fused(LONE, labels, pos_label="bad"), expected)
    assert_allclose(
        fused(Predictions(LONE, classes=["bad", "good"]), labels, pos_label="bad"), expected
    )
    assert_allclose(fused(Predictions(LONE, classes=["good", "bad"]), labels, LONE), expected)


def test_frames_with_different_columns_know_different_classes():
    found = Predictions(
        {
            "left": pd.DataFrame({"b": [0.3], "a": [0.7]}),
            "right": pd.DataFrame({"c": [0.4], "b": [0.6]}),
        }
    )
    assert found.classes.tolist() == ["a", "b", "c"]
    assert found.known.tolist() == [[True, True, False], [False, True, True]]
    assert found.scores.tolist() == [[[0.7, 0.3, 0], [0, 0.6, 0.4]]]


def test_a_class_left_nan_throughout_is_unknown_and_the_input_is_untouched():
    scores = np.array([[[0.5, 0.5, np.nan]], [[np.nan] * 3]])
    assert Predictions(scores).known.tolist() == [[True, True, False]]
    assert np.isnan(scores[0, 0, 2])


def test_missing_values_of_any_kind_are_absent_sources():
    for form in (
        pd.DataFrame({"a": pd.array([0.5, None], "Float64"), "b": [0.1, 0.2]}),
        pl.DataFrame({"a": [0.5, None], "b": [0.1, 0.2]}),
        np.ma.masked_equal([[0.5, 0.1], [9, 0.2]], 9),
    ):
        assert np.isnan(Predictions(form).scores[:, :, 1]).tolist() == [
            [False, False],
            [True, False],
        ]


def test_scikit_learn_can_split_predictions():
    assert_array_equal(
        cross_val_score(VoteFusion(), Predictions(SCORES), Y, cv=3),
        cross_val_score(VoteFusion(), SCORES, Y, cv=3),
    )


def test_rows_that_do_not_sum_to_one_are_rescaled_with_a_warning():
    with pytest.warns(FusewiseWarning, match="rescaled"):
        assert_allclose(fused(SCORES / 2), fused(SCORES))


def changed(array, place, value):
    copy = np.array(array, dtype=float)
    copy[place] = value
    return copy


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fused(list(SCORES.swapaxes(0, 1))), "bare list of matrices.*dict"),
        (lambda: fused(SCORES[:, 0]), "always sum to 1"),
        (lambda: fused(LONE[:, 0]), r"shape \(30,\)"),
        (
            lambda: PoolFusion().fit(LONE).predict(changed(LONE, (4, 1), 1.5)),
            r'"source 2" at row 5 is 1.5, outside \[0, 1\]',
        ),
        (lambda: fused(changed(LONE, (4, 1), np.inf)), "row 5 is infinite"),
        (lambda: fused(changed(SCORES, (4, 1, 0), np.nan)), "row 5 scores some of its classes"),
        (lambda: fused(pd.DataFrame({"id": ["x"] * 30, "a": Y})), "not a number"),
        (lambda: fused({"a": LONE[:, 0], "b": LONE[1:, 1]}), '"b" has 29'),
        (lambda: fused({"a": pd.Series(Y), "b": pd.Series(Y)[::-1]}), "only counts the rows"),
        (lambda: fused({"a": pd.Series(Y), "b": pd.Series(Y, Y)}), "different row indexes"),
        (lambda: fused({"a": SCORES[:, 0], "b": LONE}), "does not say which"),
        (lambda: fused(SCORES, np.zeros(30)), "one class only"),
        (lambda: fused(SCORES, Y[1:]), "one label for each row"),
        (lambda: fused(SCORES, changed(Y, 2, np.nan)), "no label in 1 rows .first: row 3"),
        (lambda: fused(SCORES, LONE[:, 0]), "continuous"),
        (lambda: fused(LONE, np.arange(30) % 3), "each source has one column"),
        (lambda: fused(SCORES, np.arange(30) % 3), "Name the columns"),
        (lambda: fused(Predictions(SCORES, classes=["x", "y"])), 'the classes are "x", "y"'),
        (lambda: fused(SCORES, pos_label="yes"), 'pos_label is "yes"'),
        (lambda: fused(SCORES, new=SCORES[:, :2]), "have 2 sources, but the fit had 3"),
        (lambda: fused({"a": Y, "b": Y}, new={"a": Y, "c": Y}), 'lack "b"'),
        (lambda: Predictions(SCORES, ids=np.arange(30) // 2), 'id "0" is duplicated'),
        (lambda: Predictions(SCORES, sources=["a", "a", "b"]), 'source "a" is given twice'),
        (lambda: Predictions(SCORES, known={"source 1": [0]}), "said not to know"),
        (lambda: Predictions(SCORES, known={"other": [0]}), "Use the sources"),
        (lambda: PoolFusion().fit(SCORES, Y, -np.ones(30)), "not negative"),
        (lambda: PoolFusion().fit(SCORES, Y, Y), "one class only"),
        (lambda: PoolFusion().fit(SCORES, Y, groups=[None] * 30), "groups is empty"),
    ],
)
def test_slips_are_refused_with_their_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
