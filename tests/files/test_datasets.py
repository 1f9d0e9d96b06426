import datetime

import polars as pl
import pytest

from fusewise.files._datasets import check_ignored, read_dataset, read_features
from fusewise.runtime._errors import InputError


@pytest.fixture
def write(tmp_path):
    def write(lines, name="table.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


SHOP = ["ID,store_id,town,price,Label", "007,1,Oslo,2.5,no", "008,1,,NA,yes", "009,2,0150,,no"]


def test_columns_get_their_roles_and_types(write):
    data = read_dataset(write(SHOP))
    assert (data.name, data.target, data.y.tolist()) == ("table", "Label", ["no", "yes", "no"])
    assert (data.ids.name, data.ids.to_list()) == ("ID", ["007", "008", "009"])
    assert data.X.rows() == [(1, "Oslo", 2.5), (1, None, None), (2, "0150", None)]
    grouped = read_dataset(write(SHOP), "label", group="store_id", ignore=["town", "absent"])
    assert (grouped.X.columns, grouped.groups.tolist()) == (["price"], ["1", "1", "2"])


def test_a_test_table_is_read_by_the_training_tables_names_and_types(write):
    train = read_dataset(write(SHOP))
    X, ids = read_features(write(["price,TOWN,id,store_id,x", ",0150,010,3,a"], "test.csv"), train)
    assert (X.schema, X.rows(), ids.to_list()) == (train.X.schema, [(3, "0150", None)], ["010"])
    with pytest.raises(InputError, match=r'lacks the column\(s\) "store_id", "price"'):
        read_features(write(["id,town", "1,Oslo"], "test.csv"), train)
    with pytest.raises(InputError, match='column "price": "dear" is not a number'):
        read_features(write(["id,town,store_id,price", "1,Oslo,1,dear"], "test.csv"), train)


def test_dates_and_times_become_numbers(tmp_path):
    days = [datetime.date(1970, 1, 1), datetime.date(1970, 1, 2)]
    times = [datetime.time(0, 0, 0), datetime.time(0, 0, 1)]
    pl.DataFrame({"day": days, "time": times, "target": [0, 1]}).write_parquet(
        tmp_path / "t.parquet"
    )
    assert read_dataset(tmp_path / "t.parquet").X.rows() == [(0, 0), (86_400_000, 1_000_000)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["age,outcome", "1,a", "2,b"], 'no column "target".*--target.*"age", "outcome"'),
        (["x,target,label", "1,a,a", "2,b,b"], "Choose one with --target"),
        (["x,target", "1,0.13", "2,0.77", "3,0.4"], "looks continuous"),
        (["x,target", *(f"1,{1000 * n}" for n in range(50))], "looks continuous: it has 50"),
        (["x,target", *(f"1,{n % 25 / 10}" for n in range(500))], "looks continuous"),
        (["x,target", *(f"1,name{n}" for n in range(50))], "names or free text"),
        (["x,target", "1,a", "2,a"], "every row has the label"),
        (["x,target", "1,a", "2,", "3,b"], '3, column "target": the label is empty'),
        (["x,target", "1,0", "2,NA", "3,1"], '"NA" is not a label'),
        (["id,x,target", "1,1,a", "1,2,b"], 'the id "1" occurs twice'),
        (["id,target", "1,a", "2,b"], "no column to learn"),
        (["x,target", "1,a", "inf,b"], "infinite"),
    ],
)
def test_bad_tables_are_refused(write, lines, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(lines))


def test_a_typo_that_turns_numbers_into_text_is_refused(write):
    lines = ["x,target", *(f"{n},{n % 2}" for n in range(30)), "3o,1"]
    with pytest.raises(InputError, match='"3o" is not a number'):
        read_dataset(write(lines))


def test_a_column_that_gives_the_label_away_is_refused(write):
    lines = ["molecule,x,target", *(f"m{n % 30},{n},{n % 2}" for n in range(300))]
    with pytest.raises(InputError, match=r'"molecule".*gives the label away'):
        read_dataset(write(lines))


@pytest.mark.parametrize("slip", ["CAFÉ", "café.", "cafe\u0301"])
def test_a_label_in_two_spellings_is_one_class(write, slip):
    data = read_dataset(write(["x,target", "1,café", "2,café", "3,tea", f"4,{slip}"]))
    assert data.y.tolist() == ["café", "café", "tea", "café"]
    assert 'is read as "café"' in data.notes[0]


def test_an_ignored_column_must_exist(write):
    check_ignored(["TOWN"], [read_dataset(write(SHOP), ignore=["TOWN"])])
    with pytest.raises(InputError, match='--ignore names "twon"'):
        check_ignored(["twon"], [read_dataset(write(SHOP), ignore=["twon"])])


@pytest.mark.filterwarnings("error")
def test_ids_go_by_the_names_that_blend_knows(write):
    data = read_dataset(write(["id_ratio,PassengerId,target", "0.5,7,A+", "0.7,8,A-", "0.2,9,A"]))
    assert (data.ids.name, data.X.columns) == ("PassengerId", ["id_ratio"])


@pytest.mark.parametrize("name", ["patient_id", "Subject", "deviceId"])
def test_an_id_that_repeats_is_the_groups_and_no_feature(write, name):
    path = write([f"{name},x,target", *(f"{n // 3},{n / 7},{n % 2}" for n in range(90))])
    data = read_dataset(path)
    assert (data.X.columns, data.groups.tolist()) == (["x"], [str(n // 3) for n in range(90)])
    assert f'grouped by "{name}"' in data.notes[0]
    assert read_dataset(path, ignore=[name]).groups is None
