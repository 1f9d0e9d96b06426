"""What Label Studio, promptfoo, Mechanical Turk and Toloka export, brought to one form."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.data.votes._forms import GOLD_NAMES, OPPONENT_NAMES, SYSTEM_NAMES, id_columns, named
from fusewise.files.tables._bytes import unpacked, utf8_chunks
from fusewise.files.tables._cells import Table, name_key
from fusewise.files.tables._frames import one_input
from fusewise.files.tables._limits import check_shape
from fusewise.files.tables._reading import read_table
from fusewise.runtime._errors import InputError, quoted

_JSON_EXPORT = re.compile(rb'"(annotations|annotation_id|gradingResult|promptIdx|evalId)"\s*:')
_LABEL_STUDIO_FIELDS = {"id", "annotation_id", "annotator", "created_at", "updated_at"}
_LABEL_STUDIO_FIELDS |= {"lead_time", "agreement"}
_LABEL_STUDIO_KINDS = ("choices", "rating", "number", "taxonomy")
_MOST_CHOICES = 20

Record = dict[str, Any]


@dataclass(frozen=True)
class Export:
    """A row for each person's answer to a task, or one for a task that nobody answered.

    `table` holds the tasks' own fields. `truth` is what the tool marks as right. `labels` and
    `scores` have a column for each model that judged, as classes and as numbers where it has both.
    """

    tool: str
    table: Table
    ids: pl.Series
    person: pl.Series
    answer: pl.Series
    truth: pl.Series
    labels: pl.DataFrame
    scores: pl.DataFrame

    def as_votes(self) -> Table:
        """People and models vote, a row each."""
        people = {"id": self.ids, "source": self.person, "label": self.answer, "gold": self.truth}
        parts = [pl.DataFrame(people | {"position": self.table.positions})]
        for model in self.labels:
            votes = parts[0].with_columns(source=pl.lit(model.name), label=model)
            parts.append(votes.unique("id", keep="first", maintain_order=True))
        frame = pl.concat(parts).with_columns(pl.col("gold").drop_nulls().first().over("id"))
        frame = frame.drop_nulls(["source", "label"])
        if frame.is_empty():
            raise InputError(f"{self.table.name} holds no answers yet. Export it once it has some.")
        unused = ["position", "gold"] if frame["gold"].is_null().all() else ["position"]
        return self._with(frame.drop(unused), frame["position"].to_numpy())

    def as_judged(self) -> Table:
        """People give the gold, and models and the tasks' fields are columns beside it."""
        fields = [cells for cells in self.table.frame if not named(_TRUTH, [cells.name])]
        columns = {"id": self.ids} | {cells.name: cells for cells in (*fields, *self.scores)}
        gold = self.truth.fill_null(self.answer)
        return self._with(pl.DataFrame(columns | {"gold": gold}), self.table.positions)

    def _with(self, frame: pl.DataFrame, positions: np.ndarray) -> Table:
        notes = (f"an export of {self.tool}", *self.table.notes)
        return replace(self.table, frame=frame, positions=positions, notes=notes, nested={})


# A task's "label" or "target" may be anything, such as a model's output.
_TRUTH = rf"(?!label$|target$)({GOLD_NAMES})"


def read_any(given: Any, role: str, question: str | None, as_is: bool = False) -> Table | Export:
    """A table or an export. With `as_is`, a table stays one, without any rejected work."""
    given = one_input(given, role)
    records = _json_records(given) if isinstance(given, Path) else None
    if records is not None:
        if "annotations" in records[0]:
            return _label_studio(str(given), records, question)
        if "annotation_id" not in records[0]:
            return _promptfoo(str(given), records)
        table = _table_of(str(given), records, "task")
    else:
        table = _without_rejected(read_table(given))
    tool = None if as_is else tool_for(table.columns)
    return table if tool is None else tool(table, question)


def tool_for(columns: Iterable[object]) -> Callable[[Table, str | None], Export] | None:
    """What reads a table with these columns, if they are those of a tool's export."""
    names = {name_key(str(column)) for column in columns}
    if {"annotation_id", "annotator", "lead_time"} <= names:
        return _label_studio_table
    if {"hitid", "workerid"} <= names and any(name.startswith("answer.") for name in names):
        return _mechanical_turk
    if "assignment:worker_id" in names and any(name.startswith("output:") for name in names):
        return _toloka
    return None


def _json_records(path: Path) -> list[Record] | None:
    """The tasks or results of a JSON export, or of one with a record on each line."""
    try:
        start = next(unpacked(path, None), b"").replace(b"\0", b"")  # which UTF-16 is full of
    except (EOFError, OSError, zlib.error):
        return None  # reading it as a table names the damage
    if not re.match(rb"\W{0,3}[\s\[]*\{", start) or not _JSON_EXPORT.search(start):
        return None
    decoder, documents, end = json.JSONDecoder(), [], 0
    try:
        text = b"".join(utf8_chunks(path, None)[0]).decode("utf-8-sig")
        while found := re.compile(r"\S").search(text, end):
            document, end = decoder.raw_decode(text, found.start())
            documents += document if isinstance(document, list) else [document]
    except (ValueError, RecursionError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} is damaged or incomplete JSON ({error}). Export it again."
        ) from None
    records: Any = documents
    if len(documents) == 1 and "results" in documents[0]:
        records = documents[0]
        while isinstance(records, dict):
            records = records.get("results")
    if not (isinstance(records, list) and records and all(isinstance(r, dict) for r in records)):
        raise InputError(f"{path} holds no tasks or results. Export it again.")
    is_export = {"annotations", "annotation_id", "gradingResult", "promptIdx"} & set(records[0])
    return records if is_export else None


def _label_studio(name: str, tasks: list[Record], question: str | None) -> Export:
    questions = {
        result.get("from_name"): None
        for task in tasks
        for each in (*_objects(task, "annotations"), *_objects(task, "predictions"))
        for result in _objects(each, "result")
        if result.get("type") in _LABEL_STUDIO_KINDS
    }
    question = _chosen(name, [str(each) for each in questions], question)

    def answer(annotation: Record) -> str | None:
        results = _objects(annotation, "result")
        values = [each.get("value") for each in results if each.get("from_name") == question]
        return _one_answer(name, values)

    rows, fields, models = [], [], []
    for number, task in enumerate(tasks, 1):
        said = {
            str(each.get("model_version") or "model"): answer(each)
            for each in _objects(task, "predictions")
        }
        done = [each for each in _objects(task, "annotations") if not each.get("was_cancelled")]
        for annotation in done or [{}]:
            person = annotation.get("completed_by", "annotator")
            if isinstance(person, dict):
                person = person.get("email") or person.get("id")
            if annotation.get("ground_truth"):
                rows.append({"task": task.get("id", number), "truth": answer(annotation)})
            else:
                row = {"person": person, "answer": answer(annotation)}
                rows.append({"task": task.get("id", number), **row})
            fields.append(_object(task, "data"))
            models.append(said)
    frame = _frame(rows, ("task", "person", "answer", "truth"))
    table, judged = _table_of(name, fields, "annotation"), _frame(models)
    return _export("Label Studio", table, *frame.get_columns(), judged)


def _label_studio_table(table: Table, question: str | None) -> Export:
    """The CSV and JSON-MIN exports, in which answers and the task's fields look alike."""
    task = table.text(table.require("id", "--columns"))
    others = {c: table.text(c) for c in table.columns if name_key(c) not in _LABEL_STUDIO_FIELDS}
    # A task's fields are the same in all its annotations.
    varying = {
        name: cells
        for name, cells in others.items()
        if pl.DataFrame({"task": task, "cell": cells}).n_unique() > task.n_unique()
    }
    answers = others if question else _like_labels(varying) or _like_labels(others)
    question = _chosen(table.name, list(answers), question)
    cells = others[question]
    plain = {text: _one_answer(table.name, _parsed(text)) for text in cells.drop_nulls().unique()}
    fields = table.select(set(others) - {question} - set(varying))
    person = table.text(table.require("annotator", "--columns")).fill_null("annotator")
    return _export("Label Studio", fields, task, person, cells.replace(plain))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith(("[{", '{"')) else text
    except (ValueError, RecursionError):
        return text


def _one_answer(name: str, value: Any) -> str | None:
    """From the lists and objects in which Label Studio wraps it."""
    while isinstance(value, list | dict):
        if isinstance(value, dict):
            value = next((value[kind] for kind in _LABEL_STUDIO_KINDS if kind in value), None)
        elif len(value) > 1:
            raise InputError(
                f"{name} has several answers in one annotation, such as {quoted(value, 3)}. Votes "
                "are one label an item: ask a question for each label that an item may have."
            )
        else:
            value = value[0] if value else None
    return None if value is None else str(value)


def _mechanical_turk(table: Table, question: str | None) -> Export:
    answers = _with_prefix(table, "Answer.")
    # A group of radio buttons is a column of true and false for each button.
    for stem in {name.rpartition(".")[0] for name in answers} - {""}:
        buttons = {n[len(stem) + 1 :]: answers[n] for n in answers if n.startswith(f"{stem}.")}
        is_on = pl.DataFrame(
            {n: cells.str.to_lowercase() == "true" for n, cells in buttons.items()}
        )
        if len(buttons) > 1 and is_on.sum_horizontal().max() == 1:
            answers = {n: cells for n, cells in answers.items() if not n.startswith(f"{stem}.")}
            chosen = [pl.when(cells).then(pl.lit(cells.name)) for cells in is_on]
            answers[stem] = pl.select(pl.coalesce(chosen)).to_series()
    answers = {name.removesuffix(".label"): cells for name, cells in answers.items()}
    question = question and re.sub(r"(?i)^Answer\.|\.label$", "", question)
    question = _chosen(table.name, list(answers if question else _like_labels(answers)), question)
    fields = replace(table, frame=pl.DataFrame(_with_prefix(table, "Input.")))
    task, person = (table.filled(table.require(n, "--columns"), n) for n in ("HITId", "WorkerId"))
    return _export("Mechanical Turk", fields, task, person, answers[question])


def _toloka(table: Table, question: str | None) -> Export:
    answers, inputs = _with_prefix(table, "OUTPUT:"), _with_prefix(table, "INPUT:")
    question = question and re.sub(r"(?i)^OUTPUT:", "", question)
    question = _chosen(table.name, list(answers if question else _like_labels(answers)), question)
    if column := table.find("ASSIGNMENT:task_id"):
        task = table.filled(column, "task")
    elif inputs:
        task = pl.select(pl.concat_str(inputs.values(), separator=" | ", ignore_nulls=True))[:, 0]
    else:
        raise InputError(f"{table.name} names no task. Download it with the INPUT columns.")
    person = table.filled(table.require("ASSIGNMENT:worker_id", "--columns"), "worker")
    fields, truth = replace(table, frame=pl.DataFrame(inputs)), _with_prefix(table, "GOLDEN:")
    return _export("Toloka", fields, task, person, answers[question], truth.get(question))


def _without_rejected(table: Table) -> Table:
    column = table.find("AssignmentStatus") or table.find("ASSIGNMENT:status")
    if column is None:
        return table
    status = table.text(column).str.to_lowercase()
    kept = ~status.is_in(["rejected", "skipped", "expired"]).fill_null(False)
    if not kept.any():
        raise InputError(f"All the work in {table.name} was rejected or not done. Give other work.")
    notes = () if kept.all() else (f"left out {(~kept).sum():,} rejected or undone",)
    frame, positions = table.frame.filter(kept), table.positions[kept.to_numpy()]
    return replace(table, frame=frame, positions=positions, notes=(*table.notes, *notes))


def _promptfoo(name: str, results: list[Record]) -> Export:
    """A system is a provider with a prompt, and each assertion is a judge."""
    providers = [_name_of(result.get("provider")) for result in results]
    prompts = [_name_of(result.get("prompt")) for result in results]
    has_one_prompt = len(set(zip(providers, prompts, strict=True))) == len(set(providers))
    results_of = Counter(zip(providers, prompts, strict=True))
    columns = {
        (r.get("promptIdx"), *names) for r, *names in zip(results, providers, prompts, strict=True)
    }
    rows, fields, labels, scores = [], [], [], []
    tests: dict[str, Any] = {}
    for number, result in enumerate(results):
        system = providers[number] if has_one_prompt else f"{providers[number]} / {prompts[number]}"
        if len(columns) > len(results_of):  # as with one model at two temperatures
            system += f" [{result.get('promptIdx')}]"
        # The runs of --repeat have numbers of their own, but are one test.
        case = [result.get("vars"), _object(result, "testCase")]
        test = result.get("testIdx", number)
        if any(case):
            test = tests.setdefault(json.dumps(case, sort_keys=True), test)
        verdicts = dict(_verdicts(_object(result, "gradingResult")))
        human = verdicts.pop("human", {})
        rows.append(
            {"task": f"{system} #{result.get('testIdx', number)}", "truth": human.get("pass")}
        )
        output = _object(result, "response").get("output")
        fields.append({"system": system, "item": test, "output": output})
        labels.append({judge: verdict.get("pass") for judge, verdict in verdicts.items()})
        scores.append({judge: verdict.get("score") for judge, verdict in verdicts.items()})
        if len(verdicts) > 1:  # the result's own "pass" is overwritten by a person's
            scores[-1]["all assertions"] = all(each.get("pass") for each in verdicts.values())
    task, person, answer, truth = _frame(rows, ("task", "person", "answer", "truth"))
    table = _table_of(name, fields, "result")
    return Export("promptfoo", table, task, person, answer, truth, _frame(labels), _frame(scores))


def _verdicts(grading: Record) -> Iterator[tuple[str, Record]]:
    seen: Counter[str] = Counter()
    for verdict in _objects(grading, "componentResults") or [grading]:
        if not (assertion := _object(verdict, "assertion")):
            continue
        name = str(assertion.get("type"))
        if name != "human":
            grader = assertion.get("provider")
            name = str(assertion.get("metric") or name) + (
                f" ({_name_of(grader)})" if grader else ""
            )
        seen[name] += 1
        yield (name if seen[name] == 1 else f"{name} {seen[name]}"), verdict


def _name_of(part: Any) -> str:
    if isinstance(part, dict):
        part = part.get("label") or part.get("id") or part.get("display")
    return " ".join(str(part or "system").split())


def _export(
    tool: str,
    fields: Table,
    task: pl.Series,
    person: pl.Series,
    answer: pl.Series,
    truth: pl.Series | None = None,
    models: pl.DataFrame | None = None,
) -> Export:
    """The tasks keep the user's ids, if a field holds one for each, and the user's true labels."""
    for name in id_columns(fields.columns)[:1]:
        ids = fields.text(name)
        n_pairs = pl.DataFrame({"task": task, "id": ids}).n_unique()
        if not ids.has_nulls() and n_pairs == ids.n_unique() == task.n_unique():
            task = ids
    truth = answer.clear(len(answer)) if truth is None else truth
    for name in named(_TRUTH, fields.columns)[:1]:
        truth = truth.fill_null(fields.text(name))
    models = pl.DataFrame() if models is None else models
    return Export(tool, fields, task, person, answer, truth, models, models)


def _chosen(name: str, questions: list[str], question: str | None) -> str:
    if question is not None:
        found = [each for each in questions if name_key(each) == name_key(question)]
        if found:
            return found[0]
        raise InputError(f'{name} has no question "{question}". Choose one of {quoted(questions)}.')
    if not questions:
        raise InputError(
            f"{name} has no answers that are choices or ratings. If some are, name them with "
            "question= (--question in the command)."
        )
    if len(questions) > 1:
        raise InputError(
            f"In {name}, each of {quoted(questions)} could be the answer. Choose one with "
            "question= (--question in the command)."
        )
    return questions[0]


def _like_labels(columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Those that are mostly filled and repeat their values, as comments, ids and texts do not."""
    alike = {
        name: cells
        for name, cells in columns.items()
        if 2 * cells.null_count() < len(cells)
        and cells.n_unique() <= max(min(_MOST_CHOICES, len(cells) // 2), len(cells) // 20, 2)
        and not named(f"{SYSTEM_NAMES}|{OPPONENT_NAMES}", [name])
    }
    return {name: cells for name, cells in alike.items() if cells.n_unique() > 1} or alike


def _with_prefix(table: Table, prefix: str) -> dict[str, pl.Series]:
    found = [name for name in table.columns if name.lower().startswith(prefix.lower())]
    return {name[len(prefix) :]: table.text(name) for name in found}


def _object(record: Record, key: str) -> Record:
    return value if isinstance(value := record.get(key), dict) else {}


def _objects(record: Record, key: str) -> list[Record]:
    values = record.get(key)
    return [each for each in values if isinstance(each, dict)] if isinstance(values, list) else []


def _frame(records: list[Record], keys: tuple[str, ...] = ()) -> pl.DataFrame:
    def text(value: Any) -> str | None:
        if isinstance(value, list | dict):
            return json.dumps(value, ensure_ascii=False)
        return (
            None if value is None else str(value).encode(errors="replace").decode().strip() or None
        )

    names = keys or tuple(dict.fromkeys(key for record in records for key in record))
    check_shape("The export", len(records), len(names))
    cells = {name: [text(record.get(name)) for record in records] for name in names}
    return pl.DataFrame(cells, dict.fromkeys(names, pl.String))


def _table_of(name: str, records: list[Record], unit: str) -> Table:
    return Table(name, _frame(records), np.arange(len(records)) + 1, unit)
