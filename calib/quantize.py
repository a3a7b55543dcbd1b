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

    def store(name: str, values: np.ndarray) -> None:
        weights[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))

    nodes = []
    for node in graph.graph.node:
        if node.op_type == "Conv":
            kernels, bias = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
            scale, scales = _scale(ranges[node.input[0]]), _scale(np.abs(kernels).max(axis=(1, 2, 3)))
            # Stored already rounded, they are the same on every back end.
            store(node.input[1], _rounded(kernels, scales[:, None, None, None]))
            store(node.input[2], np.rint(bias / (scale * scales)) * (scale * scales))
            nodes += round_trip(node.input[0], scale) + round_trip(node.input[1], scales)
            node.input[:2] = [f"{name}_dq" for name in node.input[:2]]
        nodes.append(node)
    old = graph.graph
    old.CopyFrom(helper.make_graph(nodes, old.name, old.input, old.output, old.initializer))
    return Model(model.name, graph, replace(model.description, precision="int8"))


def _rounded(kernels: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Round so that each kernel keeps its sum. On smooth images, an error in the sum shifts every output."""
    running = np.cumsum((kernels / step).reshape(*kernels.shape[:2], -1), axis=-1, dtype=np.float64)
    steps = np.diff(np.rint(running), prepend=0).clip(-_LARGEST, _LARGEST)
    return steps.reshape(kernels.shape) * step


def _scale(magnitude: np.ndarray | float) -> np.ndarray:
    # TensorRT needs positive scales, and a dead channel's bias must still fit 32 bits at its scale.
    return np.asarray(np.maximum(magnitude, 1e-3) / _LARGEST, np.float32)
