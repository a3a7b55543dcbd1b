"""Writing activation ranges into a model as Q/DQ pairs that TensorRT accepts."""

from collections.abc import Collection

import numpy as np

from calib.activations import convolutions
from edge.engines.graph import OnnxGraph
from edge.engines.model import Model

_LARGEST = 127


def quantized(model: Model, ranges: dict[str, float], kept: Collection[str] = ()) -> Model:
    """Signed INT8 with zero point 0: activations per tensor, weights per channel, bias left in float.

    Each convolution gets pairs of its own, but for those in `kept`, which stay in floats.
    """
    graph = OnnxGraph(model.graph)

    def round_trip(tensor: str, scale: np.ndarray) -> str:
        constants = graph.constant(scale), graph.constant(np.zeros(scale.shape, np.int8))
        levels = graph.add("QuantizeLinear", tensor, *constants, axis=0)
        return graph.add("DequantizeLinear", levels, *constants, axis=0)

    for conv in convolutions(graph):
        if conv.output[0] not in kept:
            kernels, scale = graph.weights[conv.input[1]], _scale(ranges[conv.input[0]])
            # A dead channel's bias must still fit 32 bits at its scale.
            bias = np.abs(graph.weights[conv.input[2]]) if len(conv.input) > 2 else 0
            scales = np.maximum(_scale(np.abs(kernels).max(axis=(1, 2, 3))), bias / scale / np.float32(2**30))
            conv.input[:2] = round_trip(conv.input[0], scale), round_trip(graph.constant(kernels), scales)
    return model.changed(graph.to_onnx(), precision="int8")


def _scale(magnitude: np.ndarray | float) -> np.ndarray:
    return np.asarray(np.maximum(magnitude, 1e-6) / _LARGEST, np.float32)  # TensorRT needs it positive
