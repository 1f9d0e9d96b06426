"""Tensors unrolled into SQL expressions, and those laid out in steps so that none is repeated."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Floats
from fusewise.runtime._tensor import Tensor

_TERMS_AT_ONCE = 40  # databases limit how deep an expression may nest
_TEMPLATES = {
    "Add": "({0} + {1})",
    "Sub": "({0} - {1})",
    "Mul": "({0} * {1})",
    "Div": "({0} / {1})",
    "Less": "{0} < {1}",
    "LessOrEqual": "{0} <= {1}",
    "Log": "LN({0})",
    "Exp": "EXP({0})",
    "Sqrt": "SQRT({0})",
    "Abs": "ABS({0})",
    "Where": "CASE WHEN {0} THEN {1} ELSE {2} END",
}


@dataclass(eq=False)
class Expression:
    """SQL text with a numbered gap for each operand. One with a `label` gets a column."""

    template: str
    operands: tuple["Expression | float", ...] = ()
    label: str = ""


Scalar = Expression | float


class Unroller:
    """Gives each tensor as an array of scalars. Equal expressions are one object."""

    def __init__(self, inputs: dict[Tensor, Any], double: str, extremes: tuple[str, str]) -> None:
        self._arrays, self._double = dict(inputs), double
        least, greatest = (f"{name}({{0}}, {{1}})" for name in extremes)
        self._templates = {**_TEMPLATES, "Min": least, "Max": greatest}
        self._made: dict[Any, Expression] = {}

    def __call__(self, value: Tensor | np.ndarray) -> Any:
        if not isinstance(value, Tensor):
            return value.astype(object)
        if value not in self._arrays:
            array = self._arrays[value] = np.asarray(self._unrolled(value), object)
            for scalar in array.flat if value.label else ():
                if isinstance(scalar, Expression) and not scalar.label:
                    scalar.label = value.label
        return self._arrays[value]

    def _unrolled(self, tensor: Tensor) -> Any:
        operation, (first, *others) = tensor.operation, tensor.operands
        match operation:
            case "Gather":
                return self(first).ravel()[others[0]]
            case "Concat":
                return np.concatenate([self(part) for part in tensor.operands])
            case "Interpolate":
                return self._interpolated(self(first).item(), *others)
            case "MatMul":
                terms = self._each("Mul", others[0].T.astype(object), self(first)[..., None, :])
                return self._along_last(self._sum, terms)
            case "ReduceSum":
                return self._along_last(self._sum, self(first))
            case "ReduceMax" | "ReduceMin":
                extreme = partial(self._apply, operation.removeprefix("Reduce"))
                return self._along_last(partial(reduce, extreme), self(first))
        return self._each(operation, *map(self, tensor.operands))

    def _each(self, operation: str, *arrays: Any) -> Any:
        return np.frompyfunc(partial(self._apply, operation), len(arrays), 1)(*arrays)

    def _along_last(self, function: Any, array: Any) -> Any:
        lines = array.reshape(-1, array.shape[-1])
        return np.array([function(line) for line in lines], object).reshape(array.shape[:-1])

    def _apply(self, operation: str, *operands: Scalar) -> Scalar:
        match operation, operands:
            case "Mul", (0, _) | (_, 0):
                return 0.0
            case ("Mul", (1, x) | (x, 1)) | ("Div", (x, 1)):
                return x
            case ("Add", (0, x) | (x, 0)) | ("Sub", (x, 0)):
                return x
        template = self._templates[operation]
        values = operands[1:] if operation == "Where" else operands
        if not (operation.startswith("Less") or any(isinstance(x, Expression) for x in values)):
            template = f"CAST({template} AS {self._double})"  # else a decimal in PostgreSQL
        return self._make(template, *operands)

    def _sum(self, terms: Sequence[Scalar]) -> Scalar:
        terms = [term for term in terms if term != 0]
        if len(terms) < 2:
            return terms[0] if terms else 0.0
        if len(terms) > _TERMS_AT_ONCE:
            starts = range(0, len(terms), _TERMS_AT_ONCE)
            return self._sum([self._sum(terms[start : start + _TERMS_AT_ONCE]) for start in starts])
        plus = "\n      + " if len(terms) > 3 else " + "
        return self._make(f"({plus.join(f'{{{gap}}}' for gap in range(len(terms)))})", *terms)

    def _interpolated(self, x: Scalar, knots: Floats, heights: Floats) -> Scalar:
        if heights[0] == heights[-1]:
            return float(heights[0])
        lines = [f"WHEN {{0}} < {number(knots[0])} THEN {number(heights[0])}"]
        for (left, low), (right, high) in pairwise(zip(knots, heights, strict=True)):
            along = f"({{0}} - {number(left)}) / {number(right - left)}"
            rise = f" + {along} * {number(high - low)}" if high != low else ""
            lines.append(f"WHEN {{0}} < {number(right)} THEN {number(low)}{rise}")
        lines.append(f"ELSE {number(heights[-1])} END")
        return self._make("\n      ".join(["CASE", *lines]), x)

    def _make(self, template: str, *operands: Scalar) -> Expression:
        return self._made.setdefault((template, operands), Expression(template, operands))


def number(value: float) -> str:
    """With an exponent, since DuckDB and MySQL read a number without one as a decimal."""
    if np.isnan(value):
        return "NULL"
    text = repr(float(value) + 0).removesuffix(".0")
    return text if "e" in text else f"{text}e0"


def in_steps(results: Sequence[Expression]) -> tuple[list[dict[str, str]], list[str]]:
    """The columns of each step by name, which read those of earlier steps, and then the results."""
    uses: Counter[Expression] = Counter()
    order: list[Expression] = []

    def visit(expression: Expression, times: int = 1) -> None:
        is_new = expression not in uses
        uses[expression] += times
        if is_new:
            for gap, operand in enumerate(expression.operands):
                if isinstance(operand, Expression):
                    visit(operand, expression.template.count(f"{{{gap}}}"))
            order.append(expression)

    for result in results:
        visit(result)
    steps: dict[int, dict[str, str]] = defaultdict(dict)
    texts: dict[Scalar, str] = {}
    ready: dict[Scalar, int] = defaultdict(int)  # the first step that can use each
    labels: Counter[str] = Counter()
    for expression in order:
        text, operands = expression.template, expression.operands
        if operands:
            text = text.format(*(number(x) if isinstance(x, float) else texts[x] for x in operands))
        step = max((ready[x] for x in operands), default=0)
        is_condition = expression.template in (_TEMPLATES["Less"], _TEMPLATES["LessOrEqual"])
        if expression.label or (uses[expression] > 1 and not is_condition):
            labels[label := expression.label or "value"] += 1
            name = f"_{label}_{labels[label]}"
            steps[step][name], text, step = text, name, step + 1
        texts[expression], ready[expression] = text, step
    return [steps[step] for step in range(len(steps))], [texts[result] for result in results]
