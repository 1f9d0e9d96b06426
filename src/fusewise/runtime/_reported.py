"""What every result can do: print, display in a notebook, and become a page or JSON."""

import json
from dataclasses import asdict
from typing import Any

from fusewise.runtime._blocks import Document


class Reported:
    """The base of a dataclass, declared with `repr=False`, that words itself in `_document`."""

    def _document(self) -> Document:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Every field, as nested dicts and lists of text and finite numbers."""
        fields = asdict(self)  # type: ignore[call-overload]
        return json.loads(json.dumps(fields, default=lambda array: array.tolist()))

    def to_json(self, indent: int | None = None) -> str:
        """`to_dict()` as strict JSON."""
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)

    def to_html(self) -> str:
        """The report as one self-contained page."""
        from fusewise.report._page import as_page

        return as_page(self._document())

    def __repr__(self) -> str:
        from fusewise.report._terminal import as_text

        return as_text(self._document())

    def _repr_html_(self) -> str:
        from fusewise.report._page import in_frame

        return in_frame(self.to_html())
