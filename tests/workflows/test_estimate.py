"""`estimate`, from tables in all their forms to the report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fusewise
from fusewise import FusewiseWarning, InputError
from fusewise.cli._app import main

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")

JUDGES = ["kind", "fair", "harsh"]


def answers(n_items=400, n_gold=60):
    """Three systems' scores from 1 to 5. The judges like the worst system best."""
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product(
        [["<b>old", "mid", "new"], range(n_items)], names=["system", "prompt"]
    ).to_frame(index=False)
    worth = table.system.map({"<b>old": 2.4, "mid": 2.6, "new": 3.6})
    worth += rng.normal(0, 0.6, n_items)[table.prompt] + rng.normal(0, 0.6, len(table))
    for judge, bias in zip(JUDGES, (0.7, 0, -0.5), strict=True):
        said = worth + bias + 1.5 * (table.system == "<b>old") + rng.normal(0, 0.5, len(table))
        table[judge] = said.round().clip(1, 5)
    truth = worth.round().clip(1, 5)
    return table.assign(human=truth.where(table.prompt < n_gold)), truth


TABLE, TRUTH = answers()
PASSES = TABLE.assign(
    **{n: (1.0 * (TABLE[n] > 3)).where(TABLE[n].notna()) for n in [*JUDGES, "human"]}
)
LONG = TABLE.melt(["system", "prompt"], var_name="judge", value_name="score").dropna()


def estimate(table=TABLE, **options):
    return fusewise.estimate(table, **{"scale": (1, 5)} | options)


def assert_same(found, right):
    assert_frame_equal(found.means, right.means)
    assert_frame_equal(found.differences, right.differences)


def test_it_finds_the_truth_that_the_judges_miss():
    found = estimate(gold="human", system="system", item="prompt")
    truth = TRUTH.groupby(TABLE.system).mean()
    assert found.means["system"].to_list() == ["new", "mid", "<b>old"]
    for row in found.means.to_dicts():
        assert row["low"] < truth[row["system"]] < row["high"]
        assert row["high"] - row["low"] < 0.8 * (row["gold_high"] - row["gold_low"])
        assert row["gold_estimate"] == pytest.approx(
            TABLE.human[TABLE.system == row["system"]].mean()
        )
        assert (row["gold"], row["items"], row["worth"] > 30) == (60, 400, True)
    assert found.ranks.row(0) == ("new", 1, 1, 1)
    for row in found.differences.to_dicts():
        assert row["low"] < truth[row["system"]] - truth[row["other"]] < row["high"]
    kind = found.judges.row(by_predicate=pl.col("judge") == "kind", named=True)
    assert kind["bias"] == pytest.approx((TABLE.kind - TABLE.human).mean())
    assert kind["correlation"] == pytest.approx(TABLE.kind.corr(TABLE.human))


def test_shared_prompts_narrow_the_differences():
    paired, apart = (estimate(TABLE.drop(columns=[*JUDGES, *more])) for more in ([], ["prompt"]))
    widths = [
        (each.differences["high"] - each.differences["low"]).mean() for each in (paired, apart)
    ]
    assert widths[0] < 0.85 * widths[1]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (TABLE.sample(frac=1, random_state=0), {"scale": None}),
        (TABLE.reset_index(names="id").assign(answer=[f"text {n}" for n in range(1200)]), {}),
        (TABLE.assign(constant=3, topic=["a", "b"] * 600), {}),
        (TABLE.assign(kind=TABLE.kind * 20 - 7), {}),
        (TABLE.assign(latency=np.arange(1200)), {"judges": JUDGES}),
        (TABLE.assign(human_1=TABLE.human, human=None, human_2=TABLE.human), {}),
        (TABLE.drop(columns="human"), {"gold": TABLE[["system", "prompt", "human"]].dropna()}),
        (pd.concat([TABLE.assign(fair=TABLE.fair + d, run=d) for d in (-1, 1)]), {}),
        (
            TABLE.drop(columns="human").reset_index(names="id"),
            {"gold": TABLE.human.dropna().reset_index().set_axis(["id", "label"], axis=1)},
        ),
        (TABLE.to_dict("list"), {}),
        (LONG, {}),
        (pd.concat([LONG, LONG.head(50)]), {}),
        (LONG.replace("human", "Ann"), {"gold": "ann"}),
        (LONG.set_axis([*"abcd"], axis=1), {"system": "a", "item": "b", "columns": ["c", "d"]}),
        (LONG[LONG.judge != "human"].merge(TABLE.drop(columns=JUDGES)), {}),
    ],
)
def test_every_form_gives_the_same(table, options):
    assert_same(estimate(table, **options), estimate())


def test_labels_are_read_as_words_numbers_or_classes():
    right = fusewise.estimate(PASSES)
    assert (right.measure, right.positive) == ("share", "1")
    columns = [*JUDGES, "human"]
    words = PASSES.assign(**{name: PASSES[name].map({0: "Fail", 1: "pass."}) for name in columns})
    assert_same(fusewise.estimate(words.assign(kind=PASSES.kind == 1)), right)
    for spelt in ({1: "x", 2: "y", 3: "y", 4: "z", 5: "z"}, {1: 0, 2: 9, 3: 9, 4: 7, 5: 7}):
        classes = TABLE.assign(**{name: TABLE[name].map(spelt) for name in columns})
        assert_same(fusewise.estimate(classes, positive=spelt[5]), right)
    by_scores = fusewise.estimate(TABLE.assign(human=PASSES.human), positive=1)
    assert_same(by_scores, fusewise.estimate(TABLE.assign(human=PASSES.human)))


def test_share_is_the_same_estimator():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=500)
    said = np.where(rng.random((500, 5)) < 0.8, y[:, None], 1 - y[:, None]).astype(float)
    votes = pd.DataFrame(np.where(rng.random(said.shape) < 0.6, np.nan, said), columns=[*"abcde"])
    gold = pd.Series(y)[:50]
    share = fusewise.ConsensusFusion().fit(votes, gold).share(votes)[1]
    found = fusewise.estimate(votes.assign(gold=gold)).means
    assert found.select("estimate", "low", "high").row(0) == pytest.approx(share)


def test_win_rates_from_battles():
    rng, strength = np.random.default_rng(0), np.array([0.0, 0.8, 1.6])
    a = rng.integers(3, size=1500)
    b = (a + rng.integers(1, 3, 1500)) % 3
    lead = strength[a] - strength[b] + rng.normal(size=1500)
    won, judged = ((np.sign(x.round()) + 1) / 2 for x in (lead, lead + rng.normal(0.3, 0.4, 1500)))
    names = np.array([*"xyz"])
    table = pd.DataFrame({"model_a": names[a], "model_b": names[b], "gpt": judged})
    table["winner"] = pd.Series(won[:150])
    found = fusewise.estimate(table)
    truth = np.bincount(np.r_[a, b], np.r_[won, 1 - won]) / np.bincount(np.r_[a, b])
    assert (found.measure, found.means["system"].to_list()) == ("win rate", [*"zyx"])
    assert (found.means["low"].to_numpy() < truth[::-1]).all()
    assert (found.means["high"].to_numpy() > truth[::-1]).all()
    words = table.winner.map({1: "model_a", 0: "model_b", 0.5: "tie (bothbad)"})
    by_name = np.select([judged == 1, judged == 0], [names[a], names[b]], "tie")
    assert_same(fusewise.estimate(table.assign(winner=words, gpt=by_name)), found)


def test_a_system_with_too_little_gold_gets_the_reason_and_no_interval():
    found = estimate(
        TABLE.assign(human=TABLE.human.where((TABLE.system != "mid") | (TABLE.prompt < 4)))
    )
    last = found.means.row(2, named=True)
    assert (last["system"], last["estimate"], last["low"]) == ("mid", None, None)
    assert "has 4 gold labels" in last["reason"]
    assert len(found.differences) == 1
    assert 'No estimate for "mid"' in " ".join(str(found).split())


def test_a_second_persons_column_is_not_taken_for_a_judge():
    with pytest.warns(FusewiseWarning, match='"bob" judged few rows but those with gold'):
        assert_frame_equal(estimate(TABLE.assign(bob=TABLE.human)).means, estimate().means)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.assign(human=TRUTH.where(TABLE.fair <= 2)), {}, "no random sample"),
        (TABLE.assign(human=TRUTH.where(TABLE[JUDGES].std(axis=1) > 1.2)), {}, "no random sample"),
        (TABLE.assign(shard=TABLE.prompt // 100), {}, 'seen by "shard".*--judges'),
        (
            TABLE.assign(human=TABLE.human - 1),
            {},
            r"row \d+.*gold 0 lies outside the scale of 1 to 5",
        ),
        (TABLE.replace({"human": {5: 99}}), {"scale": None}, "gold 99 lies outside"),
        (PASSES.fillna(-1), {"scale": None}, "gold -1 lies outside"),
        (TABLE.assign(human=TABLE.human.map({1: "x", 2: "y"})), {"scale": None}, "positive="),
        (TABLE.head(90).drop(columns=["system", "prompt"]).T.reset_index(), {}, "Transpose"),
        (TABLE.assign(gold=TRUTH), {}, "could be the gold"),
        (TABLE.rename(columns={"system": "llm"}), {}, 'each "llm".*--system'),
        (pd.concat(LONG.assign(criterion=name) for name in "ab"), {}, 'each "criterion"'),
        (TABLE, {"gold": "humna"}, "no file, and no column"),
        (TABLE, {"gold": TABLE[["prompt", "human"]]}, "To name each answer"),
        (TABLE, {"scale": (5, 1)}, "lowest and the highest"),
    ],
)
def test_what_would_mislead_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        estimate(table, **options)


def test_from_no_gold_to_a_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = TABLE.drop(columns="human").assign(text=[f"said {n}" for n in range(1200)])
    table.to_csv("judged.csv", index=False)
    assert main(["estimate", "judged.csv", "--to-label", "todo.csv", "--draw", "40"]) == 0
    assert "No estimate yet" in capsys.readouterr().out
    drawn = pd.read_csv("todo.csv")
    assert list(drawn) == ["system", "prompt", "text", "gold"]
    assert drawn.groupby("prompt").size().tolist() == [3] * 40
    drawn["gold"] = drawn.merge(table.assign(truth=TRUTH), "left").truth
    drawn.to_csv("todo.csv", index=False)
    assert main(["estimate", "judged.csv", "--to-label", "todo.csv"]) == 2

    line = "estimate judged.csv --gold todo.csv --scale 1 5 --report r.html -o out.csv --json"
    assert main([*line.split(), "--to-label", "more.csv"]) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert "new is clearly highest" in printed.err
    assert [each["gold"] for each in found["means"]] == [40] * 3
    assert pl.read_csv("out.csv")["low"].to_list() == [each["low"] for each in found["means"]]
    assert set(pd.read_csv("more.csv").prompt).isdisjoint(drawn.prompt)
    page = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;old" in page
    assert "<b>old" not in page
    assert page.index("Systems") < page.index("Differences") < page.index("Judges against")
