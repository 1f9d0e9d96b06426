"""Opening and checking the JSON of a model file, without loading any estimator."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fusewise import __version__
from fusewise.core._document import VERSION, from_document
from fusewise.core._fields import plain
from fusewise.core._fusion import Fusion
from fusewise.core._table import UnknownNameError
from fusewise.data._coarse import checked_sets
from fusewise.files.model._schema import FORMAT, ModelFile
from fusewise.files.tables._limits import MAX_MODEL_BYTES
from fusewise.files.tables._paths import PathLike, one_file
from fusewise.migrations._chain import current_document
from fusewise.runtime._errors import InputError
from fusewise.serving.cascade._plan import Plan, restored_plan

_AGAIN = "Copy it again, or write a new one with `fusewise blend --save` or fusewise.save."


def open_model(path: PathLike) -> tuple[Fusion, ModelFile]:
    """The model of a checked file of any version, and the file's fields. It holds no cascade."""
    fusion, plan, file = open_any(path)
    if plan is not None:
        raise InputError(
            f"{path} holds a cascade, which gives decisions only. Give the model file that it was "
            "made from; fusewise.load(path).fusion is that model too."
        )
    return fusion, file


def open_any(path: PathLike) -> tuple[Fusion, Plan | None, ModelFile]:
    """`open_model`, with the cascade if the file holds one."""
    path = one_file(path)
    content = _content(path)
    with checking(path):
        stated = content.pop("checksum", None)
        is_whole = stated in (None, checksum(content))
        file = ModelFile.model_validate(current_document(content))
        if not is_whole:
            raise InputError("its content does not match its checksum")
        return *restored(file), file


@contextmanager
def checking(path: PathLike) -> Iterator[None]:
    """Whatever is wrong with a file's content becomes one message."""
    try:
        yield
    except UnknownNameError as error:
        raise InputError(
            f"{path} names {error}, which is unknown here. Install the package that provides it, "
            "or import the module that registers it first."
        ) from None
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{path} is a damaged model file ({first_fault(error)}). {_AGAIN}"
        ) from error


def restored(file: ModelFile) -> tuple[Fusion, Plan | None]:
    document = file.model_dump(exclude={"state", "cascade"}) | {"state": file.state}
    document["coarse"] = {source: plain(checked_sets(sets)) for source, sets in file.coarse.items()}
    fusion = from_document(document)
    return fusion, None if file.cascade is None else restored_plan(file.cascade, fusion)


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
    """The JSON object, once it is known to be a model file that this release can read."""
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
    if isinstance(error, KeyError):
        return f"{error} is missing or unknown"[:120]
    if not isinstance(error, ValidationError):
        return str(error).split(". ")[0][:120]
    first = error.errors(include_input=False)[0]
    place = ".".join(map(str, first["loc"][:1]))[:60]
    return f"{place}: {first['msg']}" if place else first["msg"].removeprefix("Value error, ")
