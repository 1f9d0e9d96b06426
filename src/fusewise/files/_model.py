"""The model file: a fitted combiner as checked, versioned JSON that runs no code."""

import json
import warnings
from typing import Any

import numpy as np
from pydantic import ValidationError
from sklearn.utils.validation import check_is_fitted

from fusewise import __version__
from fusewise.combiners._base import Combiner
from fusewise.combiners._methods import FAMILIES
from fusewise.combiners._state import plain
from fusewise.files._model_file import (
    check_size,
    checksum,
    first_fault,
    fitted_parts,
    json_text,
    open_model,
)
from fusewise.files._model_schema import FORMAT, VERSION, ModelFile
from fusewise.files.sources._options import TrainingFormat
from fusewise.files.tables._reading import PathLike
from fusewise.files.tables._writing import atomic_write
from fusewise.predictions._layout import Layout
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted

_FIT_ONLY = ("cv", "random_state")


def save(combiner: Combiner, path: PathLike) -> None:
    """Write a fitted combiner, with its threshold and conformal calibration, as JSON.

    Parameters
    ----------
    combiner : fitted combiner
        Such as an `AutoFusion`. A `cv` or `random_state` that is an object is not kept.
    path : path
        The file appears whole or not at all.
    """
    write_model(combiner, path, None)


def load(path: PathLike) -> Any:
    """Read a model file. It is checked, and no code in it can run.

    Parameters
    ----------
    path : path
        A file from `save` or `fusewise blend --save`.

    Returns
    -------
    combiner
        Fitted, with the very predictions of the one that was saved.
    """
    return open_model(path, restore_combiner)[0]


def write_model(combiner: Combiner, path: PathLike, training: TrainingFormat | None) -> None:
    """`save`, with the `training` format by which `apply` will read files."""
    family = next((name for name, kind in FAMILIES.items() if type(combiner) is kind), None)
    if family is None:
        raise InputError(
            f"A model file holds one of Fusewise's own combiners, not a {type(combiner).__name__}. "
            "Give save(combiner, path) a fitted combiner; of a FusionClassifier, its combiner_."
        )
    check_is_fitted(combiner)
    layout = combiner._layout
    content = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"fusewise {__version__}",
        "family": family,
        "options": _options(combiner),
        "sources": list(layout.sources),
        "named": layout.named,
        "classes": layout.classes.tolist(),
        "positive": int(layout.positive),
        "known": layout.known.tolist(),
        "prior": combiner.class_prior_.tolist(),
        "reading": training and _reading(training, layout),
        "trained_on": combiner._trained_on,
        "conformity": plain(combiner._conformity),
        "state": plain(combiner._export()),
    }
    try:
        ModelFile.model_validate(content)
    except ValidationError as error:
        raise InputError(
            f"This combiner cannot be saved ({first_fault(error)}). A model file takes classes "
            "that are text, numbers or booleans; fit again with such labels."
        ) from None
    content["checksum"] = checksum(content)
    fields = (f'  "{name}": {json_text(value)}' for name, value in content.items())
    data = ("{\n" + ",\n".join(fields) + "\n}\n").encode()
    check_size(path, len(data))
    with atomic_write(path) as file:
        file.write(data)


def _options(combiner: Combiner) -> dict[str, Any]:
    options = {}
    for name, value in combiner.get_params(deep=False).items():
        if hasattr(value, "to_dict") and name not in _FIT_ONLY:
            value = value.tolist()
        try:
            if name != "cv" or np.isscalar(value):
                options[name] = json.loads(json_text(plain(value)))
        except TypeError:
            if name not in _FIT_ONLY:
                message = f"{name}={value!r} is not plain data, so the model file leaves it out."
                warnings.warn(message, FusewiseWarning, stacklevel=4)
    return options


def _reading(training: TrainingFormat, layout: Layout) -> dict[str, Any]:
    by_name = {source.name: source for source in training.sources}
    sources = [by_name[name] for name in layout.sources]
    return {
        "sources": [{"kind": s.kind, "scale": s.scale, "column": s.column} for s in sources],
        "id": training.id,
        "target": training.target,
        "columns": training.columns,
        "ignore": list(training.ignore),
        "allow_absent": training.allow_absent,
        "aliases": training.aliases,
    }


def restore_combiner(model: ModelFile) -> Combiner:
    if model.family not in FAMILIES:
        raise InputError(f"the family {quoted([model.family])} is unknown to this Fusewise")
    combiner = FAMILIES[model.family]()
    if unknown := sorted(set(model.options) - set(combiner.get_params(deep=False))):
        raise InputError(f"the option {quoted(unknown)} is unknown to this Fusewise")
    combiner.set_params(**model.options)
    combiner._restore_state(*fitted_parts(model))
    combiner._trained_on = model.trained_on
    combiner._conformity = None if model.conformity is None else np.array(model.conformity)
    return combiner
