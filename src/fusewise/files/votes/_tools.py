"""Telling the exports of labelling tools from plain tables."""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from fusewise.files.tables._bytes import unpacked, utf8_chunks
from fusewise.files.tables._cells import Table, name_key
from fusewise.files.tables._frames import one_input
from fusewise.files.tables._reading import read_table
from fusewise.files.votes._crowds import mechanical_turk, toloka, without_rejected
from fusewise.files.votes._export import (
    Export,
    Record,
    records_table,
)
from fusewise.files.votes._label_studio import label_studio, label_studio_table
from fusewise.files.votes._promptfoo import promptfoo
from fusewise.runtime._errors import InputError

_JSON_EXPORT = re.compile(rb'"(annotations|annotation_id|gradingResult|promptIdx|evalId)"\s*:')


def read_any(given: Any, role: str, question: str | None, as_is: bool = False) -> Table | Export:
    """A table or an export. With `as_is`, a table stays one, without any rejected work."""
    given = one_input(given, role)
    records = _json_records(given) if isinstance(given, Path) else None
    if records is not None:
        if "annotations" in records[0]:
            return label_studio(str(given), records, question)
        if "annotation_id" not in records[0]:
            return promptfoo(str(given), records)
        table = records_table(str(given), records, "task")
    else:
        table = without_rejected(read_table(given))
    tool = None if as_is else tool_for(table.columns)
    return table if tool is None else tool(table, question)


def tool_for(columns: Iterable[object]) -> Callable[[Table, str | None], Export] | None:
    """What reads a table with these columns, if they are those of a tool's export."""
    names = {name_key(str(column)) for column in columns}
    if {"annotation_id", "annotator", "lead_time"} <= names:
        return label_studio_table
    if {"hitid", "workerid"} <= names and any(name.startswith("answer.") for name in names):
        return mechanical_turk
    if "assignment:worker_id" in names and any(name.startswith("output:") for name in names):
        return toloka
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
