"""Average pools of a one-channel image as sums and a product, which onnxruntime does ten times as fast."""

import math

import numpy as np
import onnx

from edge.engines.graph import OnnxGraph, attributes_of, declared_shape

_LANES = 16


def with_quick_pools(model: onnx.ModelProto, shapes_from: onnx.ModelProto) -> onnx.ModelProto:
    """The model with those average pools rewritten that can be.

    `shapes_from` is the graph that `model` was made of, with its shapes inferred.
    """
    if not any(node.op_type == "AveragePool" for node in model.graph.node):
        return model
    graph, values = OnnxGraph(model), shapes_from.graph.value_info
    shapes = {each.name: declared_shape(each) for each in values}
    for pool in graph.of_type("AveragePool"):
        attributes, shape = attributes_of(pool), shapes.get(pool.input[0], ())
        sides = attributes["kernel_shape"]
        tiled = attributes.get("strides") == sides and not any(attributes.get("pads", []))
        plain = tiled and set(attributes.get("dilations", [1])) == {1}
        one_channel = len(shape) == 4 and shape[:2] == (1, 1) and all(shape)
        if not (plain and one_channel) or np.remainder(shape[2:], sides).any():
            continue
        (height, width), columns = sides, shape[3] // sides[1]
        together = math.gcd(columns, _LANES)
        rows = graph.add("ReduceSum", graph.add("Reshape", pool.input[0], (-1, height, shape[3])), [1])
        means = np.kron(np.eye(together), np.full((width, 1), 1 / (height * width)))
        pooled = graph.add("MatMul", graph.add("Reshape", rows, (-1, together * width)), means)
        graph.add("Reshape", pooled, (1, 1, -1, columns))
        graph.replace_with_last(pool)
    return graph.to_onnx()
