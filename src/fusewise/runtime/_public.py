"""Public classes go by their public homes, so that no pickle names a module that may move."""

from collections.abc import Callable
from typing import Any, TypeVar

Thing = TypeVar("Thing")


def public(home: str = "fusewise") -> Callable[[Thing], Thing]:
    """Decorates a class or function that can be imported from `home`."""

    def moved(thing: Thing) -> Thing:
        thing.__module__ = home
        return thing

    return moved


def is_ours(thing: Any) -> bool:
    """Whether Fusewise defines this class or function, and not the user."""
    return (getattr(thing, "__module__", None) or "").partition(".")[0] == "fusewise"
