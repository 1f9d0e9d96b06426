"""Tensors as one SELECT, which adds the results to the columns of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sqlglot import exp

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


_DIALECTS = {
    "duckdb": _Dialect("DOUBLE", "EXCLUDE"),
    "postgres": _Dialect("DOUBLE PRECISION", "lateral"),
    # SQLite keeps an empty CSV cell as text, and would cast any text to 0.
    "sqlite": _Dialect(
        "REAL",
        "subquery",
        ("MIN", "MAX"),
        "CASE WHEN CAST({0} AS NUMERIC) = {0} THEN {0} + 0e0 END",
    ),
    "bigquery": _Dialect("FLOAT64", "EXCEPT"),
    "databricks": _Dialect("DOUBLE", "EXCEPT"),
    "snowflake": _Dialect("DOUBLE", "EXCLUDE"),
}


class Select:
    """Writes a query on the `columns` of a table, which hold the `scores`."""

    def __init__(self, table: str | Sequence[str], dialect: str) -> None:
        dialect = "postgres" if dialect == "postgresql" else dialect
        check_choice("dialect", dialect, _DIALECTS)
        self._name, self._dialect = dialect, _DIALECTS[dialect]
        parts = table.split(".") if isinstance(table, str) else table
        self._table = ".".join(map(self._identifier, parts))

    def text(
        self,
        scores: Tensor,
        columns: Sequence[str],
        proba: Tensor,
        decision: tuple[Tensor, Sequence[object]] | None,
    ) -> str:
        """`decision` is a class's position, and the classes."""
        dialect = self._dialect
        folded = [name.lower() for name in columns]
        if dialect.hides != "lateral" and len(set(folded)) < len(folded):
            twins = [name for name in columns if folded.count(name.lower()) > 1]
            raise InputError(
                f"{self._name} cannot tell the columns {quoted(twins)} apart. Rename a source."
            )
        cells = [f"scored.{self._identifier(name)}" for name in columns]
        given = [Expression(dialect.reading.format(c, dialect.double), (), "given") for c in cells]
        unroll = Unroller({scores: np.array(given)}, dialect.double, dialect.extremes)
        wanted = [proba] if decision is None else [decision[0], proba]
        steps, texts = in_steps([unroll(tensor).item() for tensor in wanted])
        results = {"probability": texts[-1]}
        if decision is not None:
            cases = [f"WHEN {n} THEN {self._label(label)}" for n, label in enumerate(decision[1])]
            results = {"decision": " ".join(["CASE", texts[0], *cases, "END"]), **results}
        if clashes := [name for name in columns if name.lower() in results]:
            raise InputError(f"The query adds a column {quoted(clashes)}. Rename that source.")
        return self._joined(steps, results)

    def _joined(self, steps: list[dict[str, str]], results: dict[str, str]) -> str:
        hides, table, last = self._dialect.hides, f"{self._table} AS scored", f"_step_{len(steps)}"
        is_by_row = hides in ("lateral", "subquery")
        # A limit keeps the planner from merging the steps, which would repeat their work.
        fence = "\n  LIMIT 1" if is_by_row else ""
        first = (
            f"SELECT\n{_listed(steps[0])}"
            if is_by_row
            else f"SELECT *,\n{_listed(steps[0])}\n  FROM {table}"
        )
        later = [
            f"SELECT *,\n{_listed(step)}\n  FROM _step_{n}" for n, step in enumerate(steps[1:], 1)
        ]
        chain = "WITH " + ", ".join(
            f"_step_{n} AS (\n  {select}{fence}\n)" for n, select in enumerate([first, *later], 1)
        )
        if hides == "lateral":
            inner = f"{chain}\nSELECT\n{_listed(results)}\nFROM {last}"
            return (
                f"SELECT scored.*, fused.*\nFROM {table} CROSS JOIN LATERAL (\n{inner}\n) AS fused"
            )
        if hides == "subquery":
            each = {
                name: f"(\n{chain}\nSELECT {text} FROM {last}\n)" for name, text in results.items()
            }
            return f"SELECT scored.*,\n{_listed(each)}\nFROM {table}"
        working = ", ".join(name for step in steps for name in step)
        return f"{chain}\nSELECT * {hides} ({working}),\n{_listed(results)}\nFROM {last}"

    def _identifier(self, name: str) -> str:
        if not isinstance(name, str) or not name or "\0" in name:
            raise InputError(f"{name!r} cannot name a table or a column in SQL. Rename it.")
        return exp.to_identifier(name, quoted=True).sql(self._name)

    def _label(self, label: object) -> str:
        return exp.convert(label).sql(self._name)


def _listed(columns: Mapping[str, str]) -> str:
    return ",\n".join(f"    {text} AS {name}" for name, text in columns.items())
