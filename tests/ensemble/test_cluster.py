"""A real Dask cluster of two processes on loopback."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from fusewise import InputError
from fusewise.ensemble._out_of_fold import predict_splits

distributed = pytest.importorskip("distributed")

X, Y = make_classification(120, random_state=0)
SPLITS = [(np.arange(90), np.arange(90, 120)), (np.arange(30, 120), np.arange(30))]


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


def scores(member, **jobs):
    found = predict_splits(
        [("linear", LogisticRegression()), ("other", member)], X, Y, SPLITS, **jobs
    )
    return np.concatenate([part.scores for each in found for part in (each.out_of_fold, each.test)])


def test_a_cluster_gives_the_serial_result(address):
    assert_array_equal(scores(GaussianNB(), scheduler=address), scores(GaussianNB()))


def test_a_worker_may_end_midway(address, tmp_path):
    marker = str(tmp_path / "ended")

    class EndsItsWorkerOnce(GaussianNB):
        def fit(self, X, y):
            try:
                Path(marker).touch(exist_ok=False)
            except FileExistsError:
                return super().fit(X, y)
            os._exit(1)

    assert_array_equal(scores(EndsItsWorkerOnce(), scheduler=address), scores(GaussianNB()))
    assert Path(marker).exists()


def test_a_member_that_fails_on_a_worker_is_named(address):
    with pytest.raises(InputError, match=r'Member "other" failed on .*var_smoothing'):
        scores(GaussianNB(var_smoothing=-1), scheduler=address)
