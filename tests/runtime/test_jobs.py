import os
import socket
import sys

import joblib
import numpy as np
import polars as pl
import pytest
import sklearn

from fusewise.runtime import _cluster
from fusewise.runtime._errors import InputError
from fusewise.runtime._jobs import run_tasks

CALLS = []
STOP_AT = []


def scaled_sum(values, factor):
    if factor in STOP_AT:
        raise KeyboardInterrupt
    CALLS.append(factor)
    return float(np.sum(values) * factor)


def height(frame):
    CALLS.append(frame.height)
    return frame.height


@pytest.fixture(autouse=True)
def _forget_calls():
    CALLS.clear()
    STOP_AT.clear()


def five_tasks(values=(1.0, 2.0)):
    return [(np.array(values), factor) for factor in range(5)]


@pytest.mark.parametrize("backend", ["sequential", "threading"])
def test_results_come_in_task_order(backend):
    with joblib.parallel_config(backend=backend):
        assert run_tasks(scaled_sum, five_tasks(), n_jobs=2) == [0, 3, 6, 9, 12]


def test_jobs_are_other_processes_with_the_callers_sklearn_settings():
    def report():
        return os.getpid(), sklearn.get_config()["assume_finite"]

    with sklearn.config_context(assume_finite=True):
        reports = run_tasks(report, [(), ()], n_jobs=2)
    assert all(pid != os.getpid() and setting for pid, setting in reports)


def test_a_resume_folder_may_be_at_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    run_tasks(scaled_sum, five_tasks(), resume="~/kept")
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


def test_an_interrupted_run_resumes_where_it_stopped(tmp_path):
    STOP_AT.append(3)
    with pytest.raises(KeyboardInterrupt):
        run_tasks(scaled_sum, five_tasks(), resume=tmp_path)
    STOP_AT.clear()
    assert run_tasks(scaled_sum, five_tasks(), resume=tmp_path) == [0, 3, 6, 9, 12]
    assert CALLS == [0, 1, 2, 3, 4]


def test_other_data_never_get_a_stored_result(tmp_path):
    run_tasks(scaled_sum, five_tasks(), resume=tmp_path)
    assert run_tasks(scaled_sum, five_tasks((1.0, 3.0)), resume=tmp_path) == [0, 4, 8, 12, 16]


def test_a_damaged_result_is_computed_again(tmp_path):
    run_tasks(scaled_sum, five_tasks(), resume=tmp_path)
    damaged = next(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:5])
    assert run_tasks(scaled_sum, five_tasks(), resume=tmp_path) == [0, 3, 6, 9, 12]
    assert len(CALLS) == 6


def test_frames_are_keyed_by_content_not_by_memory_layout(tmp_path):
    whole = pl.DataFrame({"text": ["a text longer than twelve bytes", None, "b"], "x": [1.0, 2, 3]})
    pieces = pl.concat([whole[:1], whole[1:]], rechunk=False)
    for frame in (whole, pieces):
        run_tasks(height, [(frame,)], resume=tmp_path)
    assert len(CALLS) == 1
    run_tasks(height, [(whole.fill_null("b"),)], resume=tmp_path)
    assert len(CALLS) == 2


def test_a_file_in_place_of_the_resume_folder_is_refused_before_any_work(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(InputError, match=r"Cannot keep finished work in .*taken"):
        run_tasks(scaled_sum, five_tasks(), resume=tmp_path / "taken")
    assert not CALLS


def test_zero_jobs_are_refused():
    with pytest.raises(InputError, match="-1 for every core"):
        run_tasks(scaled_sum, five_tasks(), n_jobs=0)


def test_an_unreachable_scheduler_gives_the_remedy(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(_cluster, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as held:  # bound but not listening, so the port is ours and refuses
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answered at {address}.*--jobs"):
            run_tasks(scaled_sum, five_tasks(), scheduler=address)


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"fusewise\[dask\]"):
        run_tasks(scaled_sum, five_tasks(), scheduler="never dialled")
