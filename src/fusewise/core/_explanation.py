"""`Explanation`: why a combiner answered as it did, as named arrays."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from fusewise.runtime._arrays import Labels
from fusewise.runtime._printable import printable
from fusewise.runtime._public import public

_PRINTED_ROWS = 3
_PRINTED_VALUES = 12


class Reason(NamedTuple):
    """An array with one entry for each row, then the axes named in `by`, and what it means."""

    values: np.ndarray
    meaning: str
    by: tuple[Literal["source", "class"], ...] = ()


@public()
class Explanation(Mapping[str, np.ndarray]):
    """Named arrays with one entry for each row. Print it, index it by name or make it a table.

    Attributes
    ----------
    ids, sources, classes
        The names along the axes.
    meanings : dict
        What each array holds, in words.
    """

    def __init__(
        self, reasons: dict[str, Reason], ids: Labels, sources: Sequence[str], classes: Labels
    ) -> None:
        self._reasons = reasons
        self.ids, self.sources, self.classes = ids, tuple(sources), classes
        self.meanings = {name: reason.meaning for name, reason in reasons.items()}

    def __getitem__(self, name: str) -> np.ndarray:
        return self._reasons[name].values

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in self.__dict__.get("_reasons", ()):
            raise AttributeError(name)
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._reasons)

    def __len__(self) -> int:
        return len(self._reasons)

    def to_table(self) -> Any:
        """A Polars data frame with a row for each row, and columns such as `weight[forest]`."""
        import polars as pl

        columns = {"id": self.ids.tolist()}
        for name in self:
            for label, values in self._columns(name):
                columns[f"{name}[{label}]" if label else name] = values.tolist()
        return pl.DataFrame(columns, strict=False)

    def __repr__(self) -> str:
        width = max(map(len, self))
        lines = []
        for row, row_id in enumerate(self.ids[:_PRINTED_ROWS]):
            lines.append(f"Row {_shown(row_id)}")
            for name in self:
                cells = [f"{label} {_shown(v[row])}".strip() for label, v in self._columns(name)]
                more = ["…"] * (len(cells) > _PRINTED_VALUES)
                lines.append(f"  {name:<{width}}  {', '.join(cells[:_PRINTED_VALUES] + more)}")
        if len(self.ids) > _PRINTED_ROWS:
            lines.append(f"… and {len(self.ids) - _PRINTED_ROWS:,} more rows; see to_table().")
        meanings = [f"{name}: {meaning}" for name, meaning in self.meanings.items()]
        return "\n".join([*lines, "", *meanings])

    def _columns(self, name: str) -> list[tuple[str, np.ndarray]]:
        values, _, by = self._reasons[name]
        axes = [self.sources if axis == "source" else self.classes for axis in by]
        labels = ["/".join(map(_shown, names)) for names in product(*axes)]
        flat = values.reshape(len(values), len(labels))
        return list(zip(labels, flat.T, strict=True))


def _shown(value: Any) -> str:
    if value is np.ma.masked or value is None or value != value:
        return "none"
    if isinstance(value, float):
        return f"{value:.4g}"
    return printable(str(value))


def reason_names(sources: Sequence[str]) -> list[str]:
    """What a reason is called: each source with a score, and then each without one."""
    return [*sources, *(f"{source} (absent)" for source in sources)]
