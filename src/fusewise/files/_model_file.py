"""Opening and checking the JSON of a model file, without loading any estimator."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from fusewise import __version__
from fusewise.combiners._state import State
from fusewise.files._model_schema import FORMAT, VERSION, ModelFile
from fusewise.files.sources._classes import in_order
from fusewise.files.sources._matching import bare_format
from fusewise.files.sources._options import SourceFormat, TrainingFormat
from fusewise.files.tables._limits import MAX_MODEL_BYTES
from fusewise.files.tables._reading import PathLike, require_file
from fusewise.predictions._layout import Layout
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError

_AGAIN = "Copy it again, or write a new one with `fusewise blend --save` or fusewise.save."

Model = TypeVar("Model")


def open_model(
    path: PathLike, restore: Callable[[ModelFile], Model]
) -> tuple[Model, TrainingFormat]:
    """What `restore` makes of the checked file, and the format of the training files."""
    content = _content(Path(path))
    try:
        model = ModelFile.model_validate(content)
        if content.pop("checksum", None) not in (None, checksum(content)):
            raise InputError("its content does not match its checksum")
        restored = restore(model)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{path} is a damaged model file ({first_fault(error)}). {_AGAIN}"
        ) from error
    return restored, _training_format(model)


def fitted_parts(model: ModelFile) -> tuple[State, Layout, Floats]:
    """The learned state, the sources and classes, and the class prior."""
    classes, known = np.array(model.classes), np.array(model.known)
    layout = Layout(tuple(model.sources), model.named, classes, known, model.positive)
    return State(model.state), layout, np.array(model.prior)


def _training_format(model: ModelFile) -> TrainingFormat:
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
    return training


def json_text(value: Any, sort: bool = False) -> str:
    return json.dumps(value, allow_nan=False, sort_keys=sort, separators=(",", ":"))


def checksum(content: dict[str, Any]) -> str:
    """Of the values, not the bytes, so that indentation and line ends may change."""
    return hashlib.sha256(json_text(content, sort=True).encode()).hexdigest()


def check_size(path: PathLike, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(
            f"{path} takes {size / 2**20:,.0f} MB, and the limit for a model file is "
            f"{MAX_MODEL_BYTES // 2**20} MB. Check the name, or fit on fewer rows."
        )


def _content(path: Path) -> dict[str, Any]:
    """The JSON object, once it is known to be a model file of this version."""
    require_file(path)
    check_size(path, path.stat().st_size)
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


def first_fault(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error).split(". ")[0][:120]
    first = error.errors(include_input=False)[0]
    place = ".".join(map(str, first["loc"][:1]))[:60]
    return f"{place}: {first['msg']}" if place else first["msg"].removeprefix("Value error, ")
