"""Writing activation ranges into a model as Q/DQ pairs that TensorRT accepts."""

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import NodeProto, helper, numpy_helper

from edge.engines.model import Model

_LARGEST = 127


def quantized(model: Model, ranges: dict[str, float]) -> Model:
    """Signed INT8 with zero point 0: activations per tensor, weights per channel, bias left in float."""
    graph = onnx.ModelProto()
    graph.CopyFrom(model.graph)
    weights = {weight.name: weight for weight in graph.graph.initializer}

    def round_trip(tensor: str, scale: np.ndarray) -> list[NodeProto]:
        constants = {f"{tensor}_scale": scale, f"{tensor}_zero": np.zeros(scale.shape, np.int8)}
        graph.graph.initializer.extend(
            numpy_helper.from_array(value, name) for name, value in constants.items()
        )
        return [
            helper.make_node("QuantizeLinear", [tensor, *constants], [f"{tensor}_q"], axis=0),
            helper.make_node("DequantizeLinear", [f"{tensor}_q", *constants], [f"{tensor}_dq"], axis=0),
        ]

    def snap(name: str, step: np.ndarray) -> None:
        """Stored already rounded, weights compress to a third, and every back end sees the same bias."""
        rounded = np.rint(numpy_helper.to_array(weights[name]) / step) * step
        weights[name].CopyFrom(numpy_helper.from_array(rounded, name))

    nodes = []
    for node in graph.graph.node:
        if node.op_type == "Conv":
            scale = _scale(ranges[node.input[0]])
            scales = _scale(np.abs(numpy_helper.to_array(weights[node.input[1]])).max(axis=(1, 2, 3)))
            snap(node.input[1], scales[:, None, None, None])
            snap(node.input[2], scales * scale)
            nodes += round_trip(node.input[0], scale) + round_trip(node.input[1], scales)
            node.input[:2] = [f"{name}_dq" for name in node.input[:2]]
        nodes.append(node)
    old = graph.graph
    old.CopyFrom(helper.make_graph(nodes, old.name, old.input, old.output, old.initializer))
    return Model(model.name, graph, replace(model.description, precision="int8"))


def _scale(magnitude: np.ndarray | float) -> np.ndarray:
    # TensorRT needs positive scales, and a dead channel's bias must still fit 32 bits at its scale.
    return np.asarray(np.maximum(magnitude, 1e-3) / _LARGEST, np.float32)
