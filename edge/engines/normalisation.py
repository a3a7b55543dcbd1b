"""Writing normalisation operators out as plain arithmetic, for TensorRT.

Its parser may set a compute precision on a normalisation layer, which 10.3 rejects in a strongly typed
network. Arithmetic makes no such layer.
"""

from typing import NamedTuple

import onnx
from onnx import NodeProto, TensorProto

from edge.engines.graph import OnnxGraph, attributes_of

_OPERATORS = ("LayerNormalization", "InstanceNormalization", "GroupNormalization")
_AXES_AS_INPUT = 18  # the opset from which ReduceMean takes its axes as an input


class Decomposed(NamedTuple):
    """A graph whose normalisation is plain arithmetic, and the nodes of it that must stay in FP32."""

    graph: onnx.ModelProto
    fp32_nodes: set[str]  # the names of those that could overflow in FP16


def decomposed(model: onnx.ModelProto) -> Decomposed:
    """The same network with no normalisation operator. Means and variances are taken in FP32."""
    if not any(node.op_type in _OPERATORS for node in model.graph.node):
        return Decomposed(model, set())
    writer = _Writer(model)
    for node in writer.graph.of_type(*_OPERATORS):
        writer.replace(node)
    return Decomposed(writer.graph.to_onnx(), writer.fp32_nodes)


class _Writer:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = OnnxGraph(model)
        self.fp32_nodes: set[str] = set()
        self._opset = next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
        typed = onnx.shape_inference.infer_shapes(model).graph
        types = {each.name: each.type.tensor_type.elem_type for each in typed.value_info}
        types |= {each.name: each.data_type for each in typed.initializer}
        self._halves = {name for name, number in types.items() if number == TensorProto.FLOAT16}

    def replace(self, node: NodeProto) -> None:
        form = self._layer if node.op_type == "LayerNormalization" else self._grouped
        self.graph.add("Identity", form(node))
        self.graph.replace_with_last(node)

    def _layer(self, node: NodeProto) -> str:
        graph, (values, scale, *bias), axis = self.graph, node.input, attributes_of(node).get("axis", -1)
        if axis < 0:
            standard = self._standardised(node, values, list(range(axis, 0)))
        else:
            standard = self._standardised(node, graph.add("Flatten", values, axis=axis), [-1])
            standard = graph.add("Reshape", standard, graph.add("Shape", values))
        scaled = graph.add("Mul", standard, scale)
        return graph.add("Add", scaled, bias[0]) if any(bias) else scaled

    def _grouped(self, node: NodeProto) -> str:
        """Up to opset 20, each group has one scale and one bias. An instance's groups are its channels."""
        graph, values = self.graph, node.input[0]
        groups = graph.add("Reshape", values, [0, attributes_of(node).get("num_groups", 0), -1])
        scale, bias = (graph.add("Reshape", each, [-1, 1]) for each in node.input[1:])
        scaled = graph.add("Mul", self._standardised(node, groups, [-1]), scale)
        return graph.add("Reshape", graph.add("Add", scaled, bias), graph.add("Shape", values))

    def _standardised(self, node: NodeProto, values: str, axes: list[int]) -> str:
        """`values` with a mean of 0 and a variance of 1 over `axes`, in the type that they came in."""
        half = not self._halves.isdisjoint(node.input)
        if half:
            values = self.graph.add("Cast", values, to=TensorProto.FLOAT)
        centred = self._fp32("Sub", values, self._mean(values, axes))
        variance = self._mean(self._fp32("Mul", centred, centred), axes)
        padded = self._fp32("Add", variance, attributes_of(node).get("epsilon", 1e-5))
        standard = self._fp32("Div", centred, self._fp32("Sqrt", padded))
        return self.graph.add("Cast", standard, to=TensorProto.FLOAT16) if half else standard

    def _mean(self, values: str, axes: list[int]) -> str:
        if self._opset < _AXES_AS_INPUT:
            return self._fp32("ReduceMean", values, axes=axes)
        return self._fp32("ReduceMean", values, axes)

    def _fp32(self, operator: str, *inputs: object, **attributes: object) -> str:
        name = self.graph.add(operator, *inputs, name=f"normalisation_{operator.lower()}", **attributes)
        self.fp32_nodes.add(name)
        return name
