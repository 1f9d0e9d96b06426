"""The states and pickles of a `Watch` of 0.2.0, which only followed faults."""

from typing import Any

from fusewise.migrations._chain import current_document
from fusewise.migrations._pickles import fusion_document
from fusewise.migrations._version1 import Plain


def current_state(state: Any, fresh: Plain) -> Plain:
    """What an old state lacks, such as the pace of its rows, starts as in a `fresh` one."""
    if "version" in state:
        return state
    faults = {
        name: state[name] for name in ("belief", "last", "out", "doubted", "repeats", "quarrels")
    }
    known = {"sources": state["sources"], "rows": state["rows"]}
    return fresh | known | {"faults": fresh["faults"] and fresh["faults"] | faults}


def current_pickle(stored: Plain) -> Plain:
    if "format" in stored:
        return stored | {"document": current_document(stored["document"])}
    document = fusion_document(stored["_fusion"])
    state = {"sources": document["sources"], **vars(stored["_filter"].state)}
    return {"document": document, "options": {}, "state": state}
