"""Names that load on first use, so that a short run imports neither scikit-learn nor Numba."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any


def loader(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`. `homes` gives each name's module, or "" for a subpackage."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(
            f"{package}.{homes[name]}:{name}" if homes[name] else f"{package}.{name}:"
        )

    return load
