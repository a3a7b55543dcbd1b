"""Laying out an INT8 graph for CPUs.

INT8 models are stored as TensorRT wants them: signed Q/DQ pairs before each convolution. onnxruntime would
run those convolutions in floats. Where a ReLU leads from one to the next, the same weights and ranges
become an integer convolution here, on unsigned activations, where saturation at zero does the ReLU's work.
A 1 × 1 layer at the end of such a chain becomes an integer product. The others stay in floats, on the same
rounded values.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

from edge.engines.cpu_lanes import in_blocks, in_columns, stride_of_blocks, suits_columns
from edge.engines.graph import OnnxGraph, attributes_of, declared_shape
from edge.engines.model import SCALED_PIXELS

_ZERO, _CEILING = np.uint8(0), np.uint8(127)


class _Layer(NamedTuple):
    feed: NodeProto  # the DequantizeLinear of its input
    weights: np.ndarray  # in int8
    scales: np.ndarray  # of each output channel's weights
    bias: np.ndarray
    attributes: dict[str, Any]


def for_cpu(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph with integer layers wherever onnxruntime can run them.

    `model` is a calibrated graph for uint8 pixels, with its shapes inferred.
    """
    graph, shapes = OnnxGraph(model), {value.name: declared_shape(value) for value in model.graph.value_info}
    unsigned: set[str] = set()  # dequantised tensors that cannot be negative
    for quantize in graph.of_type("QuantizeLinear"):
        source = _before_pools(graph, quantize.input[0])
        relu = source if source and source.op_type == "Relu" else None
        if not (relu or _is_pixels(graph, quantize.input[0])):
            continue
        (dequantize,), scale = graph.readers(quantize.output[0]), graph.weights[quantize.input[1]]
        layer = _quantized_layer(graph, graph.maker(relu.input[0])) if relu else None
        if relu and layer and (integers := _integer_conv(graph, layer, scale, unsigned, shapes)):
            graph.rewire(relu.output[0], integers)
            levels = quantize.input[0]
        else:
            levels = graph.add("QuantizeLinear", quantize.input[0], scale, _ZERO)
        # The signed range's ceiling gives a GPU's results, and keeps AVX2's 16-bit sums from overflowing.
        dequantize.input[0] = graph.add("Clip", levels, _ZERO, _CEILING)
        dequantize.input[2] = graph.constant(_ZERO)
        graph.nodes.remove(quantize)
        unsigned.add(dequantize.output[0])
    for conv in graph.upstream([graph.outputs[0].name]):
        layer = _quantized_layer(graph, conv)
        if layer and layer.feed.output[0] in unsigned and _is_pointwise(layer):
            _integer_product(graph, layer)
            graph.replace_with_last(conv)
    return graph.to_onnx()


def _is_pixels(graph: OnnxGraph, tensor: str) -> bool:
    """Or the pixels at another scale."""
    maker = graph.maker(tensor)
    if maker and maker.op_type == "Resize" and attributes_of(maker).get("mode") != b"cubic":
        return _is_pixels(graph, maker.input[0])
    return maker is not None and maker.name == SCALED_PIXELS


def _before_pools(graph: OnnxGraph, tensor: str) -> NodeProto | None:
    """What made `tensor`, looking past max pools and crops, if nothing else reads along the way."""
    maker = graph.maker(tensor) if len(graph.readers(tensor)) == 1 else None
    return _before_pools(graph, maker.input[0]) if maker and maker.op_type in ("MaxPool", "Slice") else maker


def _quantized_layer(graph: OnnxGraph, conv: NodeProto | None) -> _Layer | None:
    if not conv or conv.op_type != "Conv":
        return None
    feed, dequantized = map(graph.maker, conv.input[:2])
    if not (feed and dequantized and feed.op_type == dequantized.op_type == "DequantizeLinear"):
        return None
    quantized = graph.maker(dequantized.input[0])
    assert quantized
    floats, scales = (graph.weights[name] for name in quantized.input[:2])
    if floats.ndim != 4:
        return None
    bias = graph.weights[conv.input[2]] if len(conv.input) > 2 else np.zeros_like(scales)
    attributes = attributes_of(conv)
    attributes.pop("kernel_shape", None)  # the weights give it, folded or not
    weights = np.rint(floats / scales[:, None, None, None]).astype(np.int8)
    return _Layer(feed, weights, scales, bias, attributes)


def _integer_conv(
    graph: OnnxGraph, layer: _Layer, scale: np.ndarray, unsigned: set[str], shapes: dict[str, tuple[int, ...]]
) -> str | None:
    """The layer and its ReLU, in levels of `scale`. None if it must stay in floats."""
    feed, weights, scales, bias, attributes = layer
    feed_scale = graph.weights[feed.input[1]]
    steps = np.rint(bias / (scales * feed_scale)).astype(np.int32)

    def convolve(levels: str, kernels: np.ndarray, **overrides: Any) -> str:
        copies = len(kernels) // len(weights)
        own = kernels, np.tile(scales, copies), np.zeros(len(kernels), np.int8)
        inputs = levels, feed.input[1], _ZERO, *own, scale, _ZERO, np.tile(steps, copies)
        return graph.add("QLinearConv", *inputs, **attributes | overrides)

    shape = shapes.get(feed.output[0], ())
    size = shape[2:] if shape[:2] == (1, 1) and all(shape) else None  # of an image with one channel
    if feed.output[0] not in unsigned:
        quantize = graph.maker(feed.input[0])
        if not (size and quantize and stride_of_blocks(attributes)):
            return None
        # A signed image is the difference of two unsigned ones.
        signed = graph.add("Clip", quantize.input[0], feed_scale * -128, feed_scale * 127)
        negated = graph.add("Neg", signed)
        planes = [graph.add("QuantizeLinear", each, feed.input[1], _ZERO) for each in (signed, negated)]
        return in_blocks(graph, planes, np.hstack([weights, -weights]), size, attributes, convolve)
    if size and stride_of_blocks(attributes):
        return in_blocks(graph, [feed.input[0]], weights, size, attributes, convolve)
    if size and suits_columns(weights, size, attributes):
        return in_columns(graph, feed.input[0], weights, size, convolve)
    return convolve(feed.input[0], weights)


def _is_pointwise(layer: _Layer) -> bool:
    attributes = layer.attributes
    dense = {*attributes.get("strides", []), attributes.get("group", 1), *layer.weights.shape[2:]} == {1}
    return dense and not any(attributes.get("pads", []))


def _integer_product(graph: OnnxGraph, layer: _Layer) -> None:
    """Adds the nodes of a 1 × 1 layer with an output in floats."""
    pixels = graph.add("Transpose", layer.feed.input[0], perm=[0, 2, 3, 1])
    sums = graph.add("MatMulInteger", pixels, np.ascontiguousarray(layer.weights[:, :, 0, 0].T))
    # The reshape keeps onnxruntime from moving the arithmetic to where rows are a few channels long.
    planes = graph.add("Reshape", graph.add("Transpose", sums, perm=[0, 3, 1, 2]), [0, 0, 0, 0])
    steps = layer.scales * graph.weights[layer.feed.input[1]]
    scaled = graph.add("Mul", graph.add("Cast", planes, to=TensorProto.FLOAT), steps[:, None, None])
    graph.add("Add", scaled, layer.bias[:, None, None])
