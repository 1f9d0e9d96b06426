"""Tensors unrolled into SQL expressions, and those laid out in steps so that none is repeated."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from graphlib import TopologicalSorter
from itertools import pairwise, repeat
from typing import Any, TypeVar

import numpy as np

from fusewise.runtime._arrays import Floats
from fusewise.runtime._tensor import Tensor

# SQLite limits the arguments of a function and the height of an expression, and its parser has
# room for about 20 brackets within each other.
_TERMS_AT_ONCE, _DEEPEST = 40, 10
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
Item = TypeVar("Item")


class Unroller:
    """Gives each tensor as an array of scalars. Equal expressions are one object."""

    def __init__(self, inputs: dict[Tensor, Any], double: str, extremes: tuple[str, str]) -> None:
        self._arrays, self._double = dict(inputs), double
        self._extremes = dict(zip(("Min", "Max"), extremes, strict=True))
        self._made: dict[Any, Expression] = {}

    def __call__(self, value: Tensor | np.ndarray) -> Any:
        if not isinstance(value, Tensor):
            return value.astype(object)
        if value not in self._arrays:
            array = self._arrays[value] = np.asarray(self._unrolled(value), object)
            if value.label:
                for scalar in array.flat:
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
                sums = [partial(self._sum, factors=column) for column in others[0].T]
                return np.stack([self._along_last(each, self(first)) for each in sums], axis=-1)
            case "ReduceSum":
                return self._along_last(self._sum, self(first))
            case "ReduceMax" | "ReduceMin":
                extreme = partial(self._extreme, operation.removeprefix("Reduce"))
                return self._along_last(extreme, self(first))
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
            case "Min" | "Max", _:
                return self._extreme(operation, operands)
        if operation.startswith("Less"):
            return self._make(_TEMPLATES[operation], *operands)
        values = operands[1:] if operation == "Where" else operands
        return self._make(self._as_double(_TEMPLATES[operation], values), *operands)

    def _as_double(self, template: str, values: Sequence[Scalar]) -> str:
        """PostgreSQL would compute with constants alone in decimals."""
        if any(isinstance(value, Expression) for value in values):
            return template
        return f"CAST({template} AS {self._double})"

    def _extreme(self, operation: str, values: Sequence[Scalar]) -> Scalar:
        if len(values) == 1:
            return values[0]
        if len(values) > _TERMS_AT_ONCE:
            return self._extreme(operation, [self._extreme(operation, x) for x in _runs(values)])
        gaps = ", ".join(f"{{{gap}}}" for gap in range(len(values)))
        return self._make(self._as_double(f"{self._extremes[operation]}({gaps})", values), *values)

    def _sum(self, terms: Sequence[Scalar], factors: Iterable[float] = repeat(1)) -> Scalar:
        pairs = [pair for pair in zip(factors, terms, strict=False) if 0 not in pair]
        if len(pairs) < 2:
            return self._apply("Mul", float(pairs[0][0]), pairs[0][1]) if pairs else 0.0
        if len(pairs) > _TERMS_AT_ONCE:
            runs = (zip(*run, strict=True) for run in _runs(pairs))
            return self._sum([self._sum(values, weights) for weights, values in runs])
        products = [
            f"{{{gap}}}" if factor == 1 else f"{number(factor)} * {{{gap}}}"
            for gap, (factor, _) in enumerate(pairs)
        ]
        lines = [" + ".join(line) for line in _runs(products, 3)]
        return self._make("({})".format("\n      + ".join(lines)), *(term for _, term in pairs))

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


def _runs(items: Sequence[Item], size: int = _TERMS_AT_ONCE) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def number(value: float) -> str:
    """With an exponent, since DuckDB and MySQL read a number without one as a decimal."""
    if np.isnan(value):
        return "NULL"
    text = repr(float(value) + 0).removesuffix(".0")
    return text if "e" in text else f"{text}e0"


def in_steps(results: Sequence[Expression]) -> tuple[list[dict[str, str]], list[str]]:
    """The columns of each step by name, which read those of earlier steps, and then the results."""
    order, uses = _in_order(results)
    steps: dict[int, dict[str, str]] = defaultdict(dict)
    texts: dict[Scalar, str] = {}
    ready: dict[Scalar, int] = defaultdict(int)  # the first step that can use each
    depths: dict[Scalar, int] = defaultdict(int)
    labels: Counter[str] = Counter()
    for expression in order:
        text, operands = expression.template, expression.operands
        if operands:
            text = text.format(*(number(x) if isinstance(x, float) else texts[x] for x in operands))
        step = max((ready[x] for x in operands), default=0)
        depth = 1 + max((depths[x] for x in operands), default=0)
        is_condition = expression.template in (_TEMPLATES["Less"], _TEMPLATES["LessOrEqual"])
        if not is_condition and (expression.label or uses[expression] > 1 or depth >= _DEEPEST):
            label = expression.label or "x"
            labels[label] += 1
            name = f"_{label}{labels[label]}"
            steps[step][name] = text
            text, step, depth = name, step + 1, 0
        texts[expression], ready[expression], depths[expression] = text, step, depth
    return [steps[step] for step in range(len(steps))], [texts[result] for result in results]


def _in_order(results: Sequence[Expression]) -> tuple[list[Expression], Counter[Expression]]:
    """Every expression after its operands, and how often each stands in the text."""
    uses = Counter(results)
    operands: dict[Expression, list[Expression]] = {}
    waiting = list(results)
    while waiting:
        expression = waiting.pop()
        if expression in operands:
            continue
        operands[expression] = []
        for gap, operand in enumerate(expression.operands):
            if isinstance(operand, Expression):
                operands[expression].append(operand)
                uses[operand] += expression.template.count(f"{{{gap}}}")
        waiting += reversed(operands[expression])
    return list(TopologicalSorter(operands).static_order()), uses
