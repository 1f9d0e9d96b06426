"""Documents of version 2 as version 3.

Version 2 had no task for plain classes, and held one number as the two classes "rest" and "score".
"""

import numpy as np

from fusewise.migrations._version1 import Plain


def as_version_3(file: Plain) -> Plain:
    file = file | {"version": 3, "task": file.get("task") or "classes"}
    if file["task"] == "classes":
        return file
    state = file["state"]
    model = state["model"] | {"kind": state["model"]["kind"].removeprefix("targets.")}
    if "blend" in model:  # a part names its kind too
        model["blend"] = model["blend"] | {"kind": "amounts"}
    file |= {"state": state | {"model": model, "prior": _prior(model)}}
    file["method"] = file.get("options", {}).get("rule", "auto")
    if file["task"] == "ordinal":
        file["sorts_grades"] = False
    if file["task"] == "multilabel" or len(file["classes"]) > 2:
        return file
    output = "amount" if file["task"] == "regression" else "score"
    return file | {"classes": [output], "positive": 0, "known": [[True] for _ in file["sources"]]}


def _prior(model: Plain) -> list[float]:
    if model["kind"] == "labels":
        return model["rates"]
    blend = model.get("blend", model)
    return [float(blend["offset"] + np.dot(blend["centres"], blend["weights"]))]
