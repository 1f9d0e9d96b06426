"""Finished results on disk, under names that follow from the data and the settings."""

import dataclasses
import pickle
import sys
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._errors import InputError

_LIBRARIES_THAT_SHAPE_RESULTS = ("fusewise", "scikit-learn", "numpy")


class ResumeFolder:
    """One file for each finished task. Runs with other data or settings can share the folder."""

    def __init__(
        self, folder: Path, function: Callable[..., Any], tasks: Mapping[int, tuple[Any, ...]]
    ) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep finished work in {folder}: {error.strerror}. "
                "Give --resume a folder that you can write to."
            ) from error
        versions = [version(name) for name in _LIBRARIES_THAT_SHAPE_RESULTS]
        fingerprint = _Fingerprints()
        self._paths = {
            index: folder / f"{fingerprint((versions, function, *arguments))}.pickle"
            for index, arguments in tasks.items()
        }

    def load(self) -> dict[int, Any]:
        """The results that earlier runs finished, by task."""
        results = {}
        for index, path in self._paths.items():
            try:
                results[index] = pickle.loads(path.read_bytes())
            except Exception:  # absent, or damaged in any way: the task runs again
                continue
        return results

    def store(self, index: int, result: object) -> None:
        """Write a result whole or not at all, even beside another run of the same task."""
        with atomic_write(self._paths[index]) as file:
            pickle.dump(result, file)


class _Fingerprints:
    """Hashes of values by content, computed once for an object that many tasks share."""

    def __init__(self) -> None:
        # Holding each value keeps its id from being reused.
        self._seen: dict[int, tuple[object, str]] = {}

    def __call__(self, value: object) -> str:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, joblib.hash(self._content(value), hash_name="sha1")
        return self._seen[id(value)][1]

    def _content(self, value: Any) -> object:
        kind = type(value).__qualname__
        polars = sys.modules.get("polars")
        if polars is not None and isinstance(value, polars.DataFrame):
            # A frame's pickle depends on how its memory happens to be laid out.
            return kind, [(column.name, str(column.dtype), column.to_numpy()) for column in value]
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return kind, [self(getattr(value, field.name)) for field in dataclasses.fields(value)]
        if isinstance(value, tuple):
            return kind, [self(part) for part in value]
        return value
