"""The model file: a fitted combiner as checked, versioned JSON that runs no code."""

import hashlib
import json
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from sklearn.utils.validation import check_is_fitted

from fusewise import __version__
from fusewise.combiners._base import Combiner
from fusewise.combiners._methods import FAMILIES
from fusewise.combiners._state import State, plain
from fusewise.files._classes import in_order
from fusewise.files._limits import MAX_MODEL_BYTES
from fusewise.files._matching import bare_format
from fusewise.files._model_schema import FORMAT, VERSION, ModelFile
from fusewise.files._options import SourceFormat, TrainingFormat
from fusewise.files._output import atomic_write
from fusewise.files._tables import PathLike, require_file
from fusewise.predictions._layout import Layout
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted

_FIT_ONLY = ("cv", "random_state")
_AGAIN = "Copy it again, or write a new one with `fusewise blend --save` or fusewise.save."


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
    return read_model(path)[0]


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
            f"This combiner cannot be saved ({_first_fault(error)}). A model file takes classes "
            "that are text, numbers or booleans; fit again with such labels."
        ) from None
    content["checksum"] = _checksum(content)
    fields = (f'  "{name}": {_json(value)}' for name, value in content.items())
    data = ("{\n" + ",\n".join(fields) + "\n}\n").encode()
    _check_size(path, len(data))
    with atomic_write(path) as file:
        file.write(data)


def read_model(path: PathLike) -> tuple[Combiner, TrainingFormat]:
    """`load`, with the format of the training files as far as it is known."""
    content = _content(Path(path))
    try:
        model = ModelFile.model_validate(content)
        if content.pop("checksum", None) not in (None, _checksum(content)):
            raise InputError("its content does not match its checksum")
        combiner = _restored(model)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{path} is a damaged model file ({_first_fault(error)}). {_AGAIN}"
        ) from error
    training = bare_format(model.sources, model.classes, model.positive, model.named)
    if reading := model.reading:
        named = zip(model.sources, reading.sources, strict=True)
        training = replace(
            training,
            **reading.model_dump(exclude={"sources", "ignore"}),
            sources=tuple(SourceFormat(name, **own.model_dump()) for name, own in named),
            classes=in_order(training.classes),
            ignore=tuple(reading.ignore),
        )
    return combiner, training


def _json(value: Any, sort: bool = False) -> str:
    return json.dumps(value, allow_nan=False, sort_keys=sort, separators=(",", ":"))


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, not the bytes, so that indentation and line ends may change."""
    return hashlib.sha256(_json(content, sort=True).encode()).hexdigest()


def _options(combiner: Combiner) -> dict[str, Any]:
    options = {}
    for name, value in combiner.get_params(deep=False).items():
        if hasattr(value, "to_dict") and name not in _FIT_ONLY:
            value = value.tolist()
        try:
            if name != "cv" or np.isscalar(value):
                options[name] = json.loads(_json(plain(value)))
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


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(
            f"{path} takes {size / 2**20:,.0f} MB, and the limit for a model file is "
            f"{MAX_MODEL_BYTES // 2**20} MB. Check the name, or fit on fewer rows."
        )


def _content(path: Path) -> dict[str, Any]:
    """The JSON object, once it is known to be a model file of this version."""
    require_file(path)
    _check_size(path, path.stat().st_size)
    data = path.read_bytes()
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    if content is None and FORMAT.encode() in data[:200]:
        raise InputError(f"{path} is a damaged or incomplete model file. {_AGAIN}")
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a Fusewise model file. Name the JSON file that `fusewise blend --save` "
            "or fusewise.save wrote."
        )
    version = content.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{path} has model format version {version}, from a later Fusewise; this one "
            f"({__version__}) reads up to version {VERSION}. Upgrade Fusewise."
        )
    return content


def _restored(model: ModelFile) -> Combiner:
    if model.family not in FAMILIES:
        raise InputError(f"the family {quoted([model.family])} is unknown to this Fusewise")
    combiner = FAMILIES[model.family]()
    if unknown := sorted(set(model.options) - set(combiner.get_params(deep=False))):
        raise InputError(f"the option {quoted(unknown)} is unknown to this Fusewise")
    classes, known = np.array(model.classes), np.array(model.known)
    layout = Layout(tuple(model.sources), model.named, classes, known, model.positive)
    combiner.set_params(**model.options)
    combiner._restore_state(State(model.state), layout, np.array(model.prior))
    combiner._trained_on = model.trained_on
    combiner._conformity = None if model.conformity is None else np.array(model.conformity)
    return combiner


def _first_fault(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error).split(". ")[0][:120]
    first = error.errors(include_input=False)[0]
    place = ".".join(map(str, first["loc"][:1]))[:60]
    return f"{place}: {first['msg']}" if place else first["msg"].removeprefix("Value error, ")
