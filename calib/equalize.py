"""Evening out the ranges of a layer's channels, without changing what the model computes.

A tensor gets one INT8 scale, so a channel with a small range would get few levels, however much the next
layer amplifies it.
"""

import numpy as np
from onnx import NodeProto

from calib.activations import convolutions
from edge.engines.graph import OnnxGraph, attributes_of
from edge.engines.model import Model

_SCALE_FREE = ("Relu", "LeakyRelu", "MaxPool", "AveragePool", "Slice")  # f(a x) = a f(x), for a > 0
_MOST_GAIN = 16  # a channel that these frames hardly stir may be loud on others


def equalized(model: Model, peaks: dict[str, np.ndarray]) -> Model:
    """`peaks` holds each channel's, for every convolution's input. No tensor's highest peak changes."""
    graph = OnnxGraph(model.graph)
    convs = convolutions(graph)

    def rescale(conv: NodeProto, place: int, factors: np.ndarray) -> None:
        if place < len(conv.input):  # as a new constant, since layers may share weights
            conv.input[place] = graph.constant(graph.weights[conv.input[place]] * factors)

    for conv in convs:
        peak = peaks[conv.input[0]]
        maker = _sole_maker(graph, conv.input[0])
        while maker and maker.op_type in _SCALE_FREE:
            maker = _sole_maker(graph, maker.input[0])
        if not (maker and maker in convs and len(graph.weights[maker.input[1]]) == len(peak) and peak.any()):
            continue
        gains = 1 / np.maximum(peak / peak.max(), np.float32(1 / _MOST_GAIN))
        rescale(maker, 1, gains[:, None, None, None])
        rescale(maker, 2, gains)
        groups = attributes_of(conv).get("group", 1)
        by_kernel = np.repeat(gains.reshape(groups, -1), len(graph.weights[conv.input[1]]) // groups, axis=0)
        rescale(conv, 1, 1 / by_kernel[:, :, None, None])
    return model.changed(graph.to_onnx())


def _sole_maker(graph: OnnxGraph, tensor: str) -> NodeProto | None:
    return graph.maker(tensor) if len(graph.readers(tensor)) == 1 else None
