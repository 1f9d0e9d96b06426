import numpy as np
import pytest
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit

from fusewise import InputError, compare
from fusewise.evaluation._splits import moments_of, outer_splits
from tests.evaluation.workloads import class_views
from tests.samples import sample_of

ROWS = np.arange(60)


def split(cv=5, folds=None, times=None, groups=None, y=None, ids=None, seed=0):
    """The folds in terms of the rows as given, and the whole result."""
    scores = class_views(60, 2, 2, seed)[0]
    y = ROWS % 2 if y is None else y
    sample = sample_of(scores, y, np.ones(60), groups, ids)
    splits = outer_splits(sample, cv, folds, times, 0)
    return [[set(sample.position[rows]) for rows in fold] for fold in splits.folds], splits


def test_folds_by_id_stay_the_same_when_the_scores_change():
    assert split(ids=ROWS, seed=0)[0] == split(ids=ROWS, seed=1)[0]


@pytest.mark.parametrize(("positives", "n_folds"), [(2000, 2), (1999, 5)])
def test_large_inputs_get_two_folds_unless_a_class_is_rare(positives, n_folds):
    scores, y = class_views(100_000, 1, 2)[0], 1 * (np.arange(100_000) < positives)
    sample = sample_of(scores, y, np.ones(len(y)), None)
    assert len(outer_splits(sample, None, None, None, 0).folds) == n_folds


def test_groups_stay_whole():
    for train, test in split(groups=ROWS // 4)[0]:
        assert not {row // 4 for row in train} & {row // 4 for row in test}


def test_time_folds_train_on_all_of_the_past_and_nothing_else():
    times = np.random.default_rng(0).permutation(60) // 4
    folds, splits = split(times=times)
    assert (len(folds), splits.kind) == (5, "times")
    for train, test in folds:
        assert train == set(ROWS[times < times[list(test)].min()])


@pytest.mark.parametrize(
    "given",
    [
        {"folds": np.array(["a", "b", "c"]).repeat(20)},
        {"cv": KFold(3)},
        {"cv": PredefinedSplit(ROWS // 20)},
        {"cv": list(KFold(3).split(ROWS))},
    ],
)
def test_given_folds_are_kept(given):
    assert [test for _, test in split(**given)[0]] == [set(part) for part in ROWS.reshape(3, 20)]


def warned(y=ROWS % 2, **options):
    scores = class_views(60, 2, 2)[0]
    return " ".join(compare(scores, y, methods="mean", details=False, **options).warnings)


def test_it_is_said_where_given_folds_part_a_group():
    assert "moved into one fold" in warned(folds=ROWS // 20, groups=ROWS % 7)
    assert warned(folds=ROWS // 20, groups=ROWS // 5) == ""


def test_a_fold_with_one_class_to_train_on_is_left_out():
    options = {"times": ROWS, "y": (ROWS > 12) * (ROWS % 2)}
    assert len(split(**options)[0]) == 4
    assert "1 of 5 folds" in warned(**options)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"folds": ROWS % 3, "times": ROWS}, "Give one"),
        ({"folds": ROWS * 0}, "1 distinct value"),
        ({"times": ROWS * 0}, "same time"),
        ({"times": ["3/4/2024"] * 60}, "3/4/2024"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 1, "times": ROWS}, "at least 2"),
        ({"cv": ShuffleSplit(5, test_size=0.5, random_state=0)}, "none twice"),
        ({"cv": [(ROWS, ROWS)]}, "also trains on"),
        ({"y": 1 * (ROWS == 0)}, "two rows of each class"),
        ({"groups": ROWS % 2}, "different groups"),
    ],
)
def test_folds_that_cannot_work_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        split(**given)


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9", "100"],
        ["2024-03-01", "2024-02", "2024-03-01 00:00:01"],
        ["2024-03-01T12:00+00:00", "2024-03-01T13:00+05:00", "2024-03-01T11:00-05:00"],
        np.array(["2024-03-01", "2023-12-31", "2025-01-01"], "datetime64[D]"),
    ],
)
def test_times_are_ordered_by_what_they_mean(times):
    assert moments_of(times, 3).tolist() == [1, 0, 2]
