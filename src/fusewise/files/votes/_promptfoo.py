"""promptfoo's results."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fusewise.files.votes._export import (
    Export,
    Record,
    object_in,
    objects_in,
    records_table,
    text_frame,
)


def promptfoo(name: str, results: list[Record]) -> Export:
    """A system is a provider with a prompt, and each assertion is a judge."""
    rows, fields, labels, scores = [], [], [], []
    tests: dict[str, Any] = {}
    for number, (result, system) in enumerate(zip(results, _systems(results), strict=True)):
        # The runs of --repeat have numbers of their own, but are one test.
        case = [result.get("vars"), object_in(result, "testCase")]
        test = result.get("testIdx", number)
        if any(case):
            test = tests.setdefault(json.dumps(case, sort_keys=True), test)
        verdicts = dict(_verdicts(object_in(result, "gradingResult")))
        human = verdicts.pop("human", {})
        rows.append(
            {"task": f"{system} #{result.get('testIdx', number)}", "truth": human.get("pass")}
        )
        output = object_in(result, "response").get("output")
        fields.append({"system": system, "item": test, "output": output})
        labels.append({judge: verdict.get("pass") for judge, verdict in verdicts.items()})
        scores.append({judge: verdict.get("score") for judge, verdict in verdicts.items()})
        if len(verdicts) > 1:  # the result's own "pass" is overwritten by a person's
            scores[-1]["all assertions"] = all(each.get("pass") for each in verdicts.values())
    task, person, answer, truth = text_frame(rows, ("task", "person", "answer", "truth"))
    table = records_table(name, fields, "result")
    return Export(
        "promptfoo", table, task, person, answer, truth, text_frame(labels), text_frame(scores)
    )


def _systems(results: list[Record]) -> list[str]:
    """The shortest names that tell them apart. One model may be there at two temperatures."""
    parts = [
        (_name_of(each.get("provider")), _name_of(each.get("prompt")), str(each.get("promptIdx")))
        for each in results
    ]
    distinct = set(parts)
    length = next(n for n in (1, 2, 3) if len({each[:n] for each in distinct}) == len(distinct))
    return [" / ".join(each[:length]) for each in parts]


def _verdicts(grading: Record) -> Iterator[tuple[str, Record]]:
    seen: Counter[str] = Counter()
    for verdict in objects_in(grading, "componentResults") or [grading]:
        if not (assertion := object_in(verdict, "assertion")):
            continue
        name = str(assertion.get("type"))
        if name != "human":
            name = str(assertion.get("metric") or name)
            if grader := assertion.get("provider"):
                name += f" ({_name_of(grader)})"
        seen[name] += 1
        yield (name if seen[name] == 1 else f"{name} {seen[name]}"), verdict


def _name_of(part: Any) -> str:
    if isinstance(part, dict):
        part = part.get("label") or part.get("id") or part.get("display")
    return " ".join(str(part or "system").split())
