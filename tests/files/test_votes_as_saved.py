"""Votes, gold and judged answers are read as prediction files are."""

import json
import unicodedata
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import fusewise
from fusewise import InputError

pytestmark = pytest.mark.filterwarnings("error:.*left out:fusewise.FusewiseWarning")

RNG, N = np.random.default_rng(0), 40
TRUTH = np.arange(N) % 2
VOTES = {name: np.where(RNG.random(N) < 0.85, TRUTH, 1 - TRUTH) for name in ("ann", "bob", "cy")}
NAMES = [f"Zoë {n}" for n in range(N)]
DAYS = [datetime(2024, 1, 1) + timedelta(n) for n in range(N)]
SPELLINGS = [
    (NAMES, [unicodedata.normalize("NFD", name) for name in NAMES]),
    (DAYS, [f"{day.year}/{day.month}/{day.day}" for day in DAYS]),
]


@pytest.mark.parametrize(("ids", "respelled"), SPELLINGS)
def test_gold_finds_its_items_however_accents_and_dates_are_written(write, ids, respelled):
    pl.DataFrame({"id": ids, **VOTES}).write_parquet("votes.parquet")
    gold = write("gold.csv", {"id": respelled, "label": TRUTH})
    found = fusewise.consensus("votes.parquet", gold=gold)
    assert found.table["gold"].to_list() == list(map(str, TRUTH))


@pytest.mark.parametrize(("ids", "respelled"), SPELLINGS)
def test_so_does_the_gold_of_judged_answers(write, ids, respelled):
    pl.DataFrame({"prompt": ids, **VOTES}).write_parquet("judged.parquet")
    gold = write("gold.csv", {"prompt": respelled, "gold": TRUTH})
    assert fusewise.estimate("judged.parquet", gold=gold).means["gold"].to_list() == [N]


def test_an_item_that_sources_write_differently_is_one(write):
    votes = {
        "id": NAMES + SPELLINGS[0][1] + NAMES,
        "worker": np.repeat(list(VOTES), N),
        "label": np.concatenate(list(VOTES.values())),
    }
    assert fusewise.consensus(write("votes.csv", votes)).table["id"].to_list() == NAMES


def test_ids_folds_and_batches_do_not_vote(write):
    votes = {"ImageId": NAMES, **VOTES, "fold": np.arange(N) // 20}
    found = fusewise.consensus(write("votes.csv", votes))
    assert (found.votes.sources, found.table["ImageId"].to_list()) == (tuple(VOTES), NAMES)
    with pytest.raises(InputError, match=r'"batch".*Remove it'):
        fusewise.consensus(write("votes.csv", votes | {"batch": votes["fold"]}))


def test_any_name_serves_for_a_column_of_text(write):
    path = write("judged.csv", {"prompt": NAMES, "^a.*$": "text", "gold": TRUTH, **VOTES})
    assert fusewise.estimate(path).means["gold"].to_list() == [N]


def test_a_long_export_may_be_on_one_line(write):
    def task(row):
        choices = ({"choices": [str(labels[row])]} for labels in VOTES.values())
        results = ([{"from_name": "a", "type": "choices", "value": value}] for value in choices)
        work = [{"completed_by": n, "result": result} for n, result in enumerate(results)]
        return {"id": row, "data": {"text": "word " * 4000}, "annotations": work}

    path = write("export.json", json.dumps(list(map(task, range(N)))))
    assert len(fusewise.consensus(path).table) == N
