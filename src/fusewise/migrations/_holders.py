"""Stand-ins for inner classes that old pickles name. They only hold attributes."""

from typing import Any


class Holder:
    """`_kind`, if a subclass has one, is the kind of Model that it was."""


class Subclassed:
    """The wrapper that `blend` put round a user's subclass. It becomes that subclass."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        inner = state["_fusion"].model.combiner
        self.__class__, self.__dict__ = type(inner), vars(inner)


def holder(kind: str | None = None) -> type:
    return type("Holder", (Holder,), {} if kind is None else {"_kind": kind})
