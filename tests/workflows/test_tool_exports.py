"""The exports of labelling tools give what a plain table of the same answers gives."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from polars.testing import assert_frame_equal

import fusewise
from fusewise import InputError

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.choice(["pass", "fail"], 60)
PLAIN = pd.DataFrame(
    [
        (task, person, truth if RANDOM.random() < 0.7 else RANDOM.choice(["pass", "fail"]))
        for task, truth in enumerate(TRUTH, 1)
        for person in (11, 12, 13)
    ],
    columns=["id", "source", "label"],
)
TEXT = "Is this, number " + PLAIN.id.astype(str) + ', "good"?'
JUNK = PLAIN.head(9).assign(source=99, label="fail")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dumped(value):
    Path("export.json").write_text(json.dumps(value, indent=1), encoding="utf-8")
    return "export.json"


def saved(frame, name="export.csv"):
    frame.to_csv(name, index=False, sep="\t" if name.endswith("tsv") else ",")
    return name


def choice(label, name="verdict"):
    return {"from_name": name, "to_name": "text", "type": "choices", "value": {"choices": [label]}}


def label_studio_tasks():
    comment = {"from_name": "why", "type": "textarea", "value": {"text": ["because"]}}
    return [
        {
            "id": int(task),
            "data": {"text": f"text {task}"},
            "annotations": [
                {"completed_by": 99, "was_cancelled": True, "result": []},
                *(
                    {"completed_by": row.source, "result": [comment, choice(row.label)]}
                    for row in rows.itertuples()
                ),
            ],
            "predictions": [],
        }
        for task, rows in PLAIN.groupby("id")
    ]


def label_studio_frame():
    frame = PLAIN.rename(columns={"source": "annotator", "label": "verdict"})
    times = RANDOM.uniform(1, 20, len(frame))
    return frame.assign(annotation_id=frame.index, lead_time=times, text=TEXT, topic=frame.id % 3)


def turk_frame(**answers):
    rows = pd.concat([PLAIN, JUNK], ignore_index=True)
    columns = {"HITId": "3X" + rows.id.astype(str), "WorkerId": rows.source, "Input.id": rows.id}
    columns["AssignmentStatus"] = np.where(rows.source == 99, "Rejected", "Approved")
    columns["Answer.comment"] = [f"note {n}" if n % 9 == 0 else "{}" for n in rows.index]
    return pd.DataFrame(columns | {name: make(rows.label) for name, make in answers.items()})


def turk_file():
    """Its rows stop short of the header's last two columns."""
    header, rest = (
        turk_frame(**{"Answer.verdict.label": lambda x: x}).to_csv(index=False).split("\n", 1)
    )
    Path("batch.csv").write_text(f"{header},Approve,Reject\n{rest}", encoding="utf-8")
    return "batch.csv"


def toloka_frame():
    rows = pd.concat([PLAIN, JUNK], ignore_index=True)
    status = np.where(rows.source == 99, "REJECTED", "APPROVED")
    columns = {"INPUT:url": rows.id, "OUTPUT:result": rows.label, "GOLDEN:result": None}
    return pd.DataFrame(
        columns | {"ASSIGNMENT:worker_id": rows.source, "ASSIGNMENT:status": status}
    )


RADIO = {f"Answer.verdict.{x}": lambda labels, x=x: labels == x for x in ("pass", "fail")}
EXPORTS = {
    "Label Studio": lambda: dumped(label_studio_tasks()),
    "Label Studio, CSV": lambda: saved(label_studio_frame()),
    "Label Studio, JSON-MIN": lambda: dumped(label_studio_frame().to_dict("records")),
    "Label Studio, a frame": label_studio_frame,
    "Mechanical Turk": turk_file,
    "Mechanical Turk, radio buttons": lambda: saved(turk_frame(**RADIO)),
    "Toloka": lambda: saved(toloka_frame(), "assignments.tsv"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_votes_and_the_gold_of_a_plain_table(name):
    plain, export = saved(PLAIN, "plain.csv"), EXPORTS[name]()
    assert_frame_equal(fusewise.consensus(export).table, fusewise.consensus(plain).table)
    judged = pd.DataFrame({"id": range(1, 201), "judge": np.resize(TRUTH, 200)})
    found, right = (fusewise.estimate(judged, gold=gold) for gold in (export, PLAIN))
    assert_frame_equal(found.means, right.means)
    assert found.means["gold_estimate"][0] == pytest.approx((PLAIN.label == "pass").mean())


def test_label_studios_predictions_judge_and_its_ground_truth_is_gold():
    tasks = label_studio_tasks()
    for task, truth in zip(tasks, TRUTH, strict=True):
        task["predictions"] = [{"model_version": "v2", "result": [choice(truth)]}]
    for task, truth in zip(tasks[:25], TRUTH, strict=False):
        task["annotations"].append({"ground_truth": True, "result": [choice(truth)]})
    found = fusewise.consensus(dumped(tasks))
    assert found.votes.sources == ("11", "12", "13", "v2")
    assert (found.summary.gold, found.summary.best_source) == (25, "v2")
    for task in tasks[30:]:
        task["annotations"] = []
    found = fusewise.estimate(dumped(tasks))
    assert found.means.select("items", "gold").row(0) == (60, 30)
    assert found.judges["judge"].to_list() == ["v2"]


def test_one_of_several_questions_is_chosen_and_remembered():
    tasks = label_studio_tasks()
    for task in tasks:
        for number, annotation in enumerate(task["annotations"]):
            stars = {"rating": 1 + (task["id"] + (number == 1)) % 5}
            annotation["result"].append({"from_name": "stars", "type": "rating", "value": stars})
    with pytest.raises(InputError, match=r'"stars", "verdict".*--question'):
        fusewise.consensus(dumped(tasks))
    found = fusewise.consensus("export.json", question="stars", save="model.json")
    assert found.votes.classes.tolist() == [*"12345"]
    fusewise.apply("model.json", "export.json", output="out.csv", write="labels")
    assert pd.read_csv("out.csv", dtype=str).label.tolist() == found.table["label"].to_list()


def test_ratings_in_a_csv_are_unwrapped_and_several_choices_refused():
    frame = label_studio_frame()
    stars = frame.verdict.map({"pass": '[{"rating": 5}]', "fail": '[{"rating": 2}]'})
    assert fusewise.consensus(saved(frame.assign(verdict=stars))).votes.classes.tolist() == [*"25"]
    frame.loc[3, "verdict"] = '{"choices": ["pass", "fail"]}'
    with pytest.raises(InputError, match="several answers"):
        fusewise.consensus(saved(frame))


def test_tolokas_control_tasks_are_gold():
    frame = toloka_frame()
    frame["GOLDEN:result"] = frame["INPUT:url"].map(dict(enumerate(TRUTH[:20], 1)))
    found = fusewise.consensus(saved(frame, "assignments.tsv"))
    assert found.table["gold"].drop_nulls().to_list() == TRUTH[:20].tolist()


@pytest.mark.parametrize("as_lines", [False, True])
def test_promptfoos_assertions_judge_and_its_ratings_are_gold(as_lines):
    rows, results = [], []
    for test, place in np.ndindex(60, 2):
        worth = RANDOM.normal(place)
        rubric, has_word = (
            float(1 / (1 + np.exp(-worth - RANDOM.normal()))),
            worth > RANDOM.normal(),
        )
        parts = [
            {"pass": rubric > 0.5, "score": rubric, "assertion": {"type": "llm-rubric"}},
            {"pass": has_word, "score": 1 * has_word, "assertion": {"type": "contains"}},
        ]
        both = rubric > 0.5 and has_word
        rows.append(
            [f"gpt-{place}", test, rubric, has_word, both, worth > 0 if test < 25 else None]
        )
        if test < 25:
            parts.append({"pass": worth > 0, "score": 1, "assertion": {"type": "human"}})
        results.append(
            {
                "provider": {"id": f"gpt-{place}", "label": ""},
                "prompt": {"raw": f"Answer {test}", "label": "Answer {{q}}"},
                "promptIdx": place,
                "testIdx": test,
                "vars": {"q": test},
                "response": {"output": f"Well, {worth}"},
                "gradingResult": {"pass": parts[-1]["pass"], "componentResults": parts},
            }
        )
    path = dumped({"evalId": "eval-1", "results": {"version": 3, "results": results}})
    if as_lines:
        Path(path).write_text("\n".join(map(json.dumps, results)), encoding="utf-8")
    plain = pd.DataFrame(rows, columns=["system", "item", "a", "b", "c", "gold"])
    assert_frame_equal(fusewise.estimate(path).means, fusewise.estimate(plain).means)
    found = fusewise.consensus(path)
    assert (found.votes.sources, found.summary.gold) == (("llm-rubric", "contains"), 50)


def test_a_cut_export_is_called_damaged():
    Path("export.json").write_text(json.dumps(label_studio_tasks())[:900], encoding="utf-8")
    with pytest.raises(InputError, match="damaged or incomplete JSON"):
        fusewise.consensus("export.json")
