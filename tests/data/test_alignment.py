"""Rows and classes line up by name, or the user is told."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fusewise import FusewiseWarning, InputError, PoolFusion, Predictions, StackedFusion, compare
from tests.samples import make_scores, saved_and_loaded

SCORES, Y = make_scores(60)
FRAME = pd.DataFrame(SCORES[:, :, 1], columns=list("abc"))
SHUFFLED = np.random.default_rng(0).permutation(60)
NAMES = np.array([f"case {n}" for n in range(60)])

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
@pytest.mark.parametrize("form", [lambda x: x, Predictions, lambda x: dict(x.items())])
def test_an_index_in_another_order_is_refused_where_one_only_counts_rows(name, form):
    given = {"y": Y, name: pd.Series(1 + Y if name != "y" else Y)[SHUFFLED]}
    with pytest.raises(InputError, match=f"scores and {name}.*by position"):
        PoolFusion().fit(form(FRAME), **given)


def test_ids_folds_and_calibration_rows_are_compared_too():
    y = pd.Series(Y, NAMES).iloc[SHUFFLED]
    with pytest.warns(FusewiseWarning, match="put in the order"):
        PoolFusion().fit(Predictions(SCORES, ids=NAMES), y)
    with pytest.warns(FusewiseWarning, match="put in the order"):
        PoolFusion().fit(SCORES).conformalize(FRAME.set_axis(NAMES), y)
    with pytest.raises(InputError, match="scores and folds"):
        compare(FRAME, Y, folds=pd.Series(SHUFFLED % 3, SHUFFLED), methods=["mean"], details=False)


def test_indexes_that_agree_or_say_nothing_draw_no_warning():
    with warnings.catch_warnings(record=True, action="always") as caught:
        PoolFusion().fit(FRAME.iloc[SHUFFLED], pd.Series(Y)[SHUFFLED])
        PoolFusion().fit(FRAME, pd.Series(Y, 3 * SHUFFLED))  # as after train_test_split
        PoolFusion().fit(Predictions(SCORES, ids=SHUFFLED), pd.Series(Y))
    assert [w for w in caught if "by position" in str(w.message)] == []


def test_series_in_a_dict_and_context_follow_the_index():
    frame = FRAME.set_axis(NAMES)
    mixed = frame.iloc[SHUFFLED]
    with pytest.warns(FusewiseWarning, match="by their index"):
        given = Predictions({"a": frame["a"], "b": mixed["b"]}, context={"c": mixed["c"]})
    assert_allclose(given.scores[:, :, 1], frame[["a", "b"]])
    assert_allclose(given.context["c"], frame["c"])


@pytest.mark.parametrize("trained", [[0, 1, 2], [1, 2, 0]])
@pytest.mark.parametrize("now", [[0, 1, 2], [2, 0, 1]])
def test_numbered_sources_are_matched_by_name(trained, now):
    frame = pd.DataFrame(SCORES[:, :, 1])
    fusion = StackedFusion().fit(frame[trained], Y)
    assert_allclose(fusion.predict_proba(frame[now]), fusion.predict_proba(frame[trained]))


@pytest.mark.parametrize("classes", [[0, 1, 2], [1, 2, 3], ["a", "b", "c"]])
def test_numbered_classes_are_matched_by_name(classes):
    scores, y = make_scores(60, 1, 3)
    frame = pd.DataFrame(scores[:, 0])
    fusion = PoolFusion().fit({"a": frame}, np.array(classes)[y])
    assert_allclose(fusion.predict_proba({"a": frame[[2, 0, 1]]}), frame)


@pytest.mark.parametrize("other", [[0, 1, 2], [1, 2], None])
def test_a_source_may_have_only_the_first_of_the_numbered_classes(other):
    frame = pd.DataFrame(make_scores(60, 1, 3)[0][:, 0])
    part = pd.DataFrame(SCORES[:, 0], columns=np.array([0, 1]))
    given = Predictions({"part": part, "other": frame[other] if other else frame.to_numpy()})
    assert given.classes.tolist() == [0, 1, 2]
    assert given.known.tolist() == [[True, True, False], [other != [1, 2], True, True]]


@pytest.mark.parametrize("by_name", [True, False])
def test_numbered_columns_follow_the_labels(by_name):
    scores, y = make_scores(240, 6, 12)
    scores = scores[:, :2]
    as_sorted = np.argsort(np.arange(12).astype(str))
    given = scores if by_name else scores[:, :, as_sorted]
    frames = {name: pd.DataFrame(given[:, k]) for k, name in enumerate("ab")}
    fusion = PoolFusion().fit(frames, y.astype(str))
    for each in (fusion, saved_and_loaded(fusion)):
        assert_allclose(each.predict_proba(frames), scores.mean(axis=1)[:, as_sorted])


def test_numbered_columns_that_training_did_not_settle_are_refused():
    scores, y = make_scores(240, 1, 12)
    as_sorted = np.argsort(np.arange(12).astype(str))
    fusion = PoolFusion().fit(scores[:, :, as_sorted], y.astype(str))
    with pytest.raises(InputError, match="rename"):
        fusion.predict({"a": pd.DataFrame(scores[:, 0])})


@pytest.mark.parametrize(
    "flat",
    [
        np.hstack([SCORES[:, 0], SCORES[:, 1]]),
        np.hstack([SCORES[:, 0, 1:], SCORES[:, 1]]).round(4),
        make_scores(60, 2, 3)[0].reshape(60, 6).astype(np.float32),
        np.hstack([np.where(Y[:, None], np.nan, SCORES[:, 0]), SCORES[:, 1]]),
    ],
)
def test_probabilities_side_by_side_are_refused(flat):
    with pytest.raises(InputError, match=r"always sum to 1.*np\.stack"):
        PoolFusion().fit(flat)


def test_hard_votes_are_not_taken_for_one_models_classes():
    votes = np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1], [0, 1, 1]])
    assert StackedFusion().fit(votes, [1, 0, 1, 0]).n_features_in_ == 3
