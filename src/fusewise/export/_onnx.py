"""Tensors as an ONNX graph in double precision, with the rows along its first axis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fusewise.runtime._tensor import Tensor, where

_OPSET, _IR_VERSION = 17, 8  # what onnxruntime has read since 2022


def onnx_model(scores: Tensor, outputs: Mapping[str, Tensor], about: dict[str, str]) -> Any:
    writer = _Writer(scores)
    for name, tensor in outputs.items():
        writer.nodes.append(helper.make_node("Identity", [writer.name_of(tensor)], [name], name))

    def declared(name: str, tensor: Tensor) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *tensor.shape])

    graph = helper.make_graph(
        writer.nodes,
        "fusion",
        [declared("scores", scores)],
        [declared(name, tensor) for name, tensor in outputs.items()],
        writer.constants,
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(
        graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="fusewise"
    )
    helper.set_model_props(model, about)
    onnx.checker.check_model(model, full_check=True)
    return model


class _Writer:
    def __init__(self, scores: Tensor) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names = {scores: "scores"}

    def name_of(self, value: Tensor | np.ndarray) -> str:
        if not isinstance(value, Tensor):
            self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
            return str(self.constants[-1].name)
        if value not in self._names:
            self._names[value] = self._written(value)
        return self._names[value]

    def _written(self, tensor: Tensor) -> str:
        first, *others = tensor.operands
        match tensor.operation:
            case "Gather":
                return self._gathered(first, *others)
            case "Concat":
                return self._node("Concat", *tensor.operands, axis=1)
            case "ReduceSum":
                return self._node("ReduceSum", first, np.array([len(first.shape)]), keepdims=0)
            case "ReduceMax" | "ReduceMin":
                return self._node(tensor.operation, first, axes=[len(first.shape)], keepdims=0)
            case "Interpolate":
                knots, heights = others
                if len(knots) == 1:
                    return self.name_of(where(first < knots[0], heights[0], heights[0]))
                ramps = (first.clip(knots[:-1], knots[1:]) - knots[:-1]) / np.diff(knots)
                return self.name_of(heights[0] + ramps @ np.diff(heights))
        return self._node(tensor.operation, *tensor.operands)

    def _gathered(self, tensor: Tensor, places: np.ndarray) -> str:
        size = np.prod(tensor.shape, dtype=np.int64)
        if np.array_equal(places.ravel(), np.arange(size)):
            if places.shape == tensor.shape:
                return self.name_of(tensor)
            return self._node("Reshape", tensor, np.array([-1, *places.shape], np.int64))
        flat = self._node("Reshape", tensor, np.array([-1, size], np.int64))
        return self._node("Gather", flat, places.astype(np.int64), axis=1)

    def _node(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.name_of(value) for value in inputs]
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [output], output, **attributes))
        return output
