"""Threads change how soon a result comes, never the result."""

import numpy as np
import pytest

from fusewise import AutoFusion, IsotonicRegressor
from fusewise.runtime._threads import on_threads
from tests.samples import make_scores


def results():
    scores, y = make_scores(1200, 4)
    isotonic = IsotonicRegressor().fit(scores[:900, :, 1], y[:900]).predict(scores[:, :, 1])
    return isotonic, AutoFusion().fit(scores[:400], y[:400]).predict_proba(scores)


@pytest.mark.parametrize("n_threads", [2, 7])
def test_threads_give_the_very_same_models(monkeypatch, n_threads):
    serial = results()
    monkeypatch.setattr("fusewise.runtime._threads._BRIEF_CELLS", 0)
    monkeypatch.setattr("fusewise.runtime._threads.N_THREADS", n_threads)
    monkeypatch.setattr("fusewise.order._nearest._THREAD_ROWS", 100)
    assert all(map(np.array_equal, results(), serial))


def test_an_error_on_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        on_threads(10**9, lambda number: 1 / number, [1, 0, 2])
