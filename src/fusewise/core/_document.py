"""A `Fusion` as plain data that names no module: what model files and pickles both hold."""

from dataclasses import fields
from functools import partial
from typing import Any

from fusewise.core._fields import Restorer, plain
from fusewise.core._fusion import Fusion
from fusewise.core._table import find_kind
from fusewise.data._layout import Layout
from fusewise.tasks._table import TASKS

VERSION = PICKLE_FORMAT = 3

Document = dict[str, Any]


def to_document(fusion: Fusion, *, for_pickle: bool = False) -> Document:
    """For a pickle, arrays and the user's own objects stay as they are."""
    state = plain(fusion, keeps_objects=for_pickle)
    task, reading = state.pop("task"), state.pop("reading")
    layout = task.pop("layout")
    about_task = {"task": fusion.task.name, **task}
    return {"version": VERSION, **layout, **about_task, "reading": reading, "state": state}


def from_document(document: Document, *, for_pickle: bool = False) -> Fusion:
    """Of today's version. A file's is checked throughout; a pickle can run any code anyway."""
    restorer = Restorer(partial(find_kind, method=document.get("method")), trusts=for_pickle)

    def part(cls: Any, **given: Any) -> Any:
        names = [each.name for each in fields(cls) if each.name not in given]
        values = {name: document[name] for name in names if name in document}
        return restorer.dataclass(cls, values, {}, "the file", **given)

    task = part(TASKS[document["task"]], layout=part(Layout))
    layout, state = task.layout, document["state"]
    used = state.get("used")
    lengths = {
        "sources": len(layout.sources),
        "inputs": len(layout.sources if used is None else used),
        "classes": len(layout.classes),
        "names": len(task.names),
        "values": len(layout.classes) if task.has_chances else 1,
        "context": len(layout.context),
    }
    if state.get("rule") is not None and not for_pickle:
        raise ValueError("it holds a rule")
    return restorer.dataclass(
        Fusion, state, lengths, "state", task=task, reading=document["reading"]
    )
