import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import metrics

from fusewise import InputError
from fusewise.scoring._folds import stratified_folds
from fusewise.scoring._metrics import METRICS


@given(st.integers(0, 10_000), st.integers(2, 4))
def test_metrics_agree_with_scikit_learn(seed, n_classes):
    rng = np.random.default_rng(seed)
    y, weight = rng.permutation(np.arange(25) % n_classes), rng.integers(1, 4, 25) * 1.0
    proba = rng.integers(1, 4, (25, n_classes)) * 1.0
    proba /= proba.sum(axis=1, keepdims=True)
    truth, score = (y, proba[:, 1]) if n_classes == 2 else (np.eye(n_classes)[y], proba)
    labels, average = proba.argmax(axis=1), "binary" if n_classes == 2 else "macro"
    expected = {
        "log_loss": metrics.log_loss(y, proba, sample_weight=weight),
        "brier": metrics.mean_squared_error(truth, score, sample_weight=weight)
        * (1 if n_classes == 2 else n_classes),
        "roc_auc": metrics.roc_auc_score(truth, score, sample_weight=weight),
        "average_precision": metrics.average_precision_score(truth, score, sample_weight=weight),
        "accuracy": metrics.accuracy_score(y, labels, sample_weight=weight),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, labels, sample_weight=weight),
        "f1": metrics.f1_score(y, labels, sample_weight=weight, average=average),
        "mcc": metrics.matthews_corrcoef(y, labels, sample_weight=weight),
    }
    assert {name: each.score(y, proba, weight) for name, each in METRICS.items()} == pytest.approx(
        expected
    )


def fold_numbers(*arguments, **options):
    numbers = np.full(len(arguments[0]), -1)
    for number, (train, test) in enumerate(stratified_folds(*arguments, **options)):
        assert_array_equal(np.sort([*train, *test]), np.arange(len(numbers)))
        numbers[test] = number
    return numbers


def test_each_class_is_spread_evenly():
    y = np.repeat([0, 1, 2], [50, 13, 2])
    numbers = fold_numbers(y, 5)
    assert all(np.ptp(np.bincount(numbers[y == code], minlength=5)) <= 1 for code in range(3))


@pytest.mark.parametrize("by", ["ids", "groups"])
def test_ids_and_groups_free_the_folds_from_row_order(by):
    rng = np.random.default_rng(0)
    y, order = rng.integers(2, size=60), rng.permutation(60)
    keys = np.array([f"key {row // (1 if by == 'ids' else 4)}" for row in range(60)])
    numbers = fold_numbers(y, 5, **{by: keys})
    assert_array_equal(fold_numbers(y[order], 5, **{by: keys[order]}), numbers[order])
    assert all(len(set(numbers[keys == key])) == 1 for key in keys)


def test_one_group_cannot_be_split():
    with pytest.raises(InputError, match="one group only"):
        stratified_folds(np.arange(4) % 2, 2, groups=["a"] * 4)
