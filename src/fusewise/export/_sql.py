"""Tensors as one SELECT, which adds the results to the columns of a table."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sqlglot import exp

from fusewise.export._fusion import Column
from fusewise.export._scalars import Expression, Unroller, in_steps
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.runtime._tensor import Tensor


@dataclass(frozen=True)
class _Dialect:
    """`hides` says how the working columns are kept out of the result."""

    double: str
    hides: Literal["EXCLUDE", "EXCEPT", "lateral", "subquery"]
    extremes: tuple[str, str] = ("LEAST", "GREATEST")
    reading: str = "CAST({0} AS {1})"
    most_columns: float = math.inf  # in one step
    most_bytes: float = math.inf


_DIALECTS = {
    "duckdb": _Dialect("DOUBLE", "EXCLUDE"),
    "postgres": _Dialect("DOUBLE PRECISION", "lateral", most_columns=1664),
    # SQLite keeps an empty CSV cell as text, and would cast any text to 0.
    "sqlite": _Dialect(
        "REAL",
        "subquery",
        ("MIN", "MAX"),
        "CASE WHEN CAST({0} AS NUMERIC) = {0} THEN {0} + 0e0 END",
        most_columns=2000,
    ),
    "bigquery": _Dialect("FLOAT64", "EXCEPT", most_bytes=1_000_000),
    "databricks": _Dialect("DOUBLE", "EXCEPT"),
    "snowflake": _Dialect("DOUBLE", "EXCLUDE"),
}


_WORKING_COLUMN = re.compile(r"\b_[a-z_]+\d+\b")


class Select:
    """Writes a query on the `columns` of a table, which hold the `scores`."""

    def __init__(self, table: str | Sequence[str], dialect: str) -> None:
        check_choice("dialect", dialect, _DIALECTS)
        self._name, self._dialect = dialect, _DIALECTS[dialect]
        parts = table.split(".") if isinstance(table, str) else table
        self._table = ".".join(map(self._identifier, parts))

    def text(self, scores: Tensor, columns: Sequence[str], results: Mapping[str, Column]) -> str:
        dialect = self._dialect
        folded = [name.lower() for name in columns]
        if dialect.hides != "lateral" and len(set(folded)) < len(folded):
            twins = [name for name in columns if folded.count(name.lower()) > 1]
            raise InputError(
                f"{self._name} cannot tell the columns {quoted(twins)} apart. Rename a source."
            )
        if clashes := [name for name in columns if name.lower() in results]:
            raise InputError(f"The query adds a column {quoted(clashes)}. Rename that source.")
        cells = [f"scored.{self._identifier(name)}" for name in columns]
        given = [Expression(dialect.reading.format(c, dialect.double), (), "given") for c in cells]
        unroll = Unroller({scores: np.array(given)}, dialect.double, dialect.extremes)
        query = self._query(unroll, results)
        self._check_limit(len(query.encode()), dialect.most_bytes, "bytes")
        return query

    def _query(self, unroll: Unroller, results: Mapping[str, Column]) -> str:
        hides, table = self._dialect.hides, f"{self._table} AS scored"
        if hides == "lateral":
            inner = self._for_one_row(*self._laid_out(unroll, results))
            return (
                f"SELECT scored.*, fused.*\nFROM {table} CROSS JOIN LATERAL (\n{inner}\n) AS fused"
            )
        if hides == "subquery":
            each = {
                name: f"(\n{self._for_one_row(*self._laid_out(unroll, {name: result}))}\n)"
                for name, result in results.items()
            }
            return f"SELECT scored.*,\n{_listed(each)}\nFROM {table}"
        steps, texts = self._laid_out(unroll, results)
        selects = [
            f"SELECT *,\n{_listed(step)}\n  FROM {f'_step_{n}' if n else table}"
            for n, step in enumerate(steps)
        ]
        working = ", ".join(name for step in steps for name in step)
        last = f"SELECT * {hides} ({working}),\n{_listed(texts)}\nFROM _step_{len(steps)}"
        return f"{_with(selects)}\n{last}"

    def _laid_out(
        self, unroll: Unroller, results: Mapping[str, Column]
    ) -> tuple[list[dict[str, str]], dict[str, str]]:
        steps, numbers = in_steps([unroll(result.value).item() for result in results.values()])
        texts = dict(zip(results, numbers, strict=True))
        for name, (_, labels) in results.items():
            if labels is not None:
                cases = [f"WHEN {n} THEN {self._label(label)}" for n, label in enumerate(labels)]
                texts[name] = " ".join(["CASE", texts[name], *cases, "END"])
        return steps, texts

    def _for_one_row(self, steps: list[dict[str, str]], texts: dict[str, str]) -> str:
        """Each step passes on only the columns that a later one reads."""
        needed = _read_by(texts)
        selects = []
        for n in reversed(range(len(steps))):
            passed = [name for step in steps[:n] for name in step if name in needed]
            self._check_limit(len(passed) + len(steps[n]), self._dialect.most_columns, "columns")
            needed |= _read_by(steps[n])
            kept = "".join(f" {name}," for name in passed)
            source = f"\n  FROM _step_{n}" if n else ""
            # A limit keeps the planner from merging the steps, which would repeat their work.
            selects.append(f"SELECT{kept}\n{_listed(steps[n])}{source}\n  LIMIT 1")
        return f"{_with(selects[::-1])}\nSELECT\n{_listed(texts)}\nFROM _step_{len(steps)}"

    def _check_limit(self, size: int, limit: float, unit: str) -> None:
        if size > limit:
            raise InputError(
                f"The query would need {size:,} {unit}, and {self._name} allows {limit:,}. Fuse "
                "fewer sources, fit a smaller model such as stacking, or export to ONNX."
            )

    def _identifier(self, name: str) -> str:
        if not isinstance(name, str) or not name or "\0" in name:
            raise InputError(f"{name!r} cannot name a table or a column in SQL. Rename it.")
        return exp.to_identifier(name, quoted=True).sql(self._name)

    def _label(self, label: object) -> str:
        return exp.convert(label).sql(self._name)


def _listed(columns: Mapping[str, str]) -> str:
    return ",\n".join(f"    {text} AS {name}" for name, text in columns.items())


def _with(selects: Sequence[str]) -> str:
    steps = (f"_step_{n} AS (\n  {select}\n)" for n, select in enumerate(selects, 1))
    return "WITH " + ", ".join(steps)


def _read_by(columns: Mapping[str, str]) -> set[str]:
    return {name for text in columns.values() for name in _WORKING_COLUMN.findall(text)}
