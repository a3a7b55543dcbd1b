"""The CPU's integer layouts, against onnxruntime running the stored graph node by node."""

import cv2
import numpy as np
import onnxruntime
from hypothesis import given
from hypothesis import strategies as st

from calib.quantize import quantized
from edge.engines.cpu_int8 import for_cpu
from edge.engines.graph import OnnxGraph, float_tensor
from edge.engines.model import PIXELS, Description, Model

sides = st.tuples(st.integers(1, 9), st.integers(1, 9))


@given(
    sides,
    st.sampled_from([1, 2, 3, 4]),
    st.lists(st.integers(0, 3), min_size=4, max_size=4),
    sides,
    st.booleans(),
)
def test_any_first_layer_and_a_pointwise_last_one(backend, kernel, stride, pads, margin, signed):
    rng, graph, shape = np.random.default_rng(0), OnnxGraph(), (20 + margin[0], 23 + margin[1])
    graph.inputs = [float_tensor("image", (1, 1, "rows", "columns"))]
    image = graph.add("Sub", "image", 0.4) if signed else "image"
    weights = rng.normal(0, 1 / max(kernel), (8, 1, *kernel)), rng.normal(0, 0.2, 8)
    features = graph.add("Relu", graph.add("Conv", image, *weights, strides=[stride] * 2, pads=pads))
    graph.outputs = [
        float_tensor(graph.add("Conv", features, rng.normal(0, 0.3, (3, 8, 1, 1)), rng.random(3)))
    ]
    floats = Model("test", graph.to_onnx(), Description(kind="cells", input_scale=1 / 255))
    model, pixels = (
        quantized(floats, {image: 0.5 if signed else 1, features: 1.5}),
        rng.integers(0, 256, shape, "u1"),
    )
    literal = onnxruntime.SessionOptions()
    literal.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.for_pixels(shape).SerializeToString(), literal)
    (expected,) = session.run(None, {PIXELS: pixels[None, None]})
    engine, output = backend.load(model, shape), np.empty_like(expected)
    engine.run(pixels, output)
    assert engine.output_shape == expected.shape
    np.testing.assert_allclose(output, expected, atol=0.02)  # a level or two, as the bias is rounded
    operators = [node.op_type for node in for_cpu(model.for_pixels(shape)).graph.node]
    assert operators.count("Conv") == (signed and stride % 2)


@given(sides, sides, st.integers(0, 1))
def test_an_average_pool_is_opencvs_area_resize(backend, window, cells, spare):
    graph, size = OnnxGraph(), np.multiply(window, cells)
    graph.inputs = [float_tensor("image", (1, 1, "rows", "columns"))]
    pooled = graph.add("AveragePool", "image", kernel_shape=window, strides=window)
    graph.outputs = [float_tensor(pooled)]
    pixels = np.random.default_rng(0).integers(0, 256, size + spare * (min(window) > 1), np.uint8)
    model, output = (
        Model("test", graph.to_onnx(), Description(kind="cells", input_scale=1)),
        np.empty(cells, "f4"),
    )
    backend.load(model.changed(model.graph, precision="int8"), pixels.shape).run(pixels, output)
    whole = pixels[: size[0], : size[1]].astype(np.float32)
    np.testing.assert_allclose(
        output, cv2.resize(whole, cells[::-1], interpolation=cv2.INTER_AREA), atol=1e-3
    )
