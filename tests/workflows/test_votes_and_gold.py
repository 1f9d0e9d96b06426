"""Gold goes by id wherever votes are judged, in frames and in files."""

import json

import numpy as np
import pandas as pd
import pytest

import fusewise
from fusewise.cli._app import main

RANDOM = np.random.default_rng(0)
GOLD = pd.Series(RANDOM.choice(["fail", "pass"], 200), [f"item{n}" for n in range(200)])
TABLE = pd.DataFrame(
    {k: GOLD.where(RANDOM.random(200) < 0.5, RANDOM.permutation(GOLD)) for k in "abcde"}
).rename_axis("id")
VOTES = fusewise.Votes(TABLE)


@pytest.mark.parametrize("kind", [fusewise.ConsensusFusion, fusewise.VoteFusion])
def test_gold_goes_by_id(kind):
    fusion, later = kind().fit(VOTES, GOLD[:50]), GOLD[50:][::-1]
    assert fusion.score(VOTES, later) == (fusion.predict(VOTES) == GOLD)[50:].mean()
    weight = np.arange(200)
    fusion.set_cutoff(VOTES, later.to_dict(), recall=0.95, sample_weight=weight)
    flagged, passes = fusion.decide(VOTES)[50:] == "pass", GOLD[50:].to_numpy() == "pass"
    recall = np.average(flagged[passes], weights=weight[50:][passes])
    assert fusion.cutoff_.recall.estimate == pytest.approx(recall)
    assert not fusion.cutoff_.seen_in_fit
    fusion.trust = True
    assert fusion.set_cutoff(VOTES, GOLD[:50], recall=0.95).cutoff_.seen_in_fit


def test_apply_follows_the_cutoff_and_check_says_why_it_cannot(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fusion = fusewise.ConsensusFusion().fit(VOTES).set_cutoff(VOTES, GOLD, recall=0.99)
    fusewise.save(fusion, "model.json")
    TABLE.to_csv("votes.csv")
    fusewise.apply("model.json", "votes.csv", output="out.csv", write="labels")
    written = pd.read_csv("out.csv")
    assert written.label.tolist() == fusion.decide(VOTES).tolist() == fusion.predict(VOTES).tolist()
    assert written.confidence.min() < 0.5
    assert main(["check", "model.json", "votes.csv"]) == 2
    assert "fuses votes" in capsys.readouterr().err


def test_gold_for_some_votes_gives_their_outcomes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fusion, gold = fusewise.ConsensusFusion().fit(VOTES), pd.Series(GOLD, name="label")[:100]
    fusewise.save(fusion, "model.json")
    TABLE.to_csv("votes.csv")
    gold.to_csv("gold.csv")
    found = fusewise.outcomes(fusion, TABLE, gold.to_dict(), compare=fusion)
    assert found.overall.error == pytest.approx(1 - fusion.score(VOTES, gold))
    words = "check model.json votes.csv --labels gold.csv --compare model.json --json"
    assert main(words.split()) == 0
    assert json.loads(capsys.readouterr().out) == found.to_dict()


def test_a_frame_gives_its_ids_and_its_gold_as_a_file_does():
    wide = TABLE.rename_axis("prompt_id").reset_index()
    assert fusewise.Votes(wide).sources == VOTES.sources
    long = wide.melt("prompt_id", var_name="judge", value_name="label")
    long["gold"] = long.prompt_id.map(GOLD[:60])
    assert fusewise.consensus(long).table["gold"].drop_nulls().to_list() == GOLD[:60].tolist()


def test_a_source_that_changed_its_case_is_the_same_and_a_renamed_panel_is_refused():
    fusion = fusewise.ConsensusFusion().fit(VOTES)
    with pytest.warns(fusewise.FusewiseWarning, match='"A" is read as the source "a"'):
        proba = fusion.predict_proba(fusewise.Votes(TABLE.rename(columns={"a": "A"})))
    assert np.array_equal(proba, fusion.predict_proba(VOTES))
    with pytest.raises(fusewise.InputError, match="name them alike"):
        fusion.predict(TABLE.to_numpy())


def test_compare_refuses_gold_on_another_scale_than_the_votes():
    stars = np.clip(np.arange(200)[:, None] % 5 + RANDOM.integers(3, size=(200, 3)), 1, 5)
    with pytest.raises(fusewise.InputError, match="one scale"):
        fusewise.compare(fusewise.Votes(stars), 1 * (np.arange(200) % 5 > 2), methods=["consensus"])
