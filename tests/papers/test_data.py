"""OpenML is a mock throughout: no test uses the network."""

from unittest.mock import Mock
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest

from fusewise.papers import _data
from fusewise.papers._data import load_sets
from fusewise.runtime._errors import FusewiseWarning, InputError


@pytest.fixture(autouse=True)
def openml(monkeypatch):
    monkeypatch.setattr(_data, "fetch_openml", mock := Mock())
    return mock


def answer(rows, features):
    frame = pd.DataFrame(np.zeros((rows, features))).add_prefix("f")
    return frame, pd.Series(np.arange(rows) % 2, name="class").astype(str).astype("category")


def test_a_download_leaves_out_the_molecule_names(openml):
    frame, _ = openml.return_value = answer(6598, 166)
    frame.insert(0, "molecule_name", "MUSK-211")
    (musk,) = load_sets(["musk2"], [], None)
    assert openml.call_args.kwargs["data_id"] == 1116
    assert musk.X.columns == list(frame.columns[1:])
    assert musk.y[:2].tolist() == ["0", "1"]


def test_a_download_keeps_text_and_gaps(openml):
    frame, _ = openml.return_value = answer(748, 4)
    frame["f0"], frame["f1"] = pd.Categorical(["a", None] * 374), [np.nan, 2] * 374
    assert load_sets(["blood_transfusion"], [], None)[0].X[:2, :2].rows() == [
        ("a", None),
        (None, 2),
    ]


def test_a_download_of_another_shape_is_refused(openml):
    openml.return_value = answer(100, 8)
    with pytest.raises(InputError, match="OpenML 37 has 100 rows"):
        load_sets(["pima"], [], None)


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [(URLError("no route"), "no route.*--data-dir"), (ImportError(), r"fusewise\[papers\]")],
)
def test_a_failed_download_gives_the_remedy(openml, failure, remedy):
    openml.side_effect = failure
    with pytest.raises(InputError, match=remedy):
        load_sets(["pima"], [], None)


def test_a_folder_is_read_by_file_stems_without_the_group(tmp_path):
    (tmp_path / "musk2.csv").write_text("x,group,target\n1,m1,0\n2,m2,1\n")
    with pytest.warns(FusewiseWarning, match='no table named "adult"'):
        (musk,) = load_sets(None, ["musk2", "adult"], tmp_path)
    assert musk.X.columns == ["x"]
    with pytest.raises(InputError, match=r'no table named "musk".*"musk2"'):
        load_sets(["musk"], [], tmp_path)
    with pytest.raises(InputError, match="not a folder of tables"):
        load_sets(None, ["musk2"], tmp_path / "absent")
