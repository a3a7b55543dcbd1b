from dataclasses import replace

import cv2
import numpy as np
import onnxruntime
import pytest
from onnx import numpy_helper

from calib.gate import agreement
from calib.quantize import quantized
from calib.ranges import activation_ranges, equalized
from edge.engines.cpu_int8 import for_cpu
from edge.engines.model import BUNDLED, PIXELS, load_model
from edge.stages.fan import FAN_SHAPE, fan_image
from export.fcn import fully_convolutional
from tests.helpers import refusal, succeeds


@pytest.fixture(scope="module")
def fp32():
    return fully_convolutional(load_model(BUNDLED / "objectness.window.onnx", "window"))


@pytest.fixture(scope="module")
def int8():
    return load_model(BUNDLED / "objectness.int8.onnx", "objectness")


@pytest.fixture(scope="module")
def fans(pings, denoise):
    return [fan_image(denoise(ping.frame)) for ping in pings[::10]]


def test_calibrate_writes_the_form_that_tensorrt_takes(fp32, recording, tmp_path):
    fp32.save(tmp_path / "fcn.onnx")
    done = succeeds(
        "calibrate", tmp_path / "fcn.onnx", recording, "--frames", 8, "--out", tmp_path / "int8.onnx"
    )
    assert "6 for the ranges, 2 others" in done.stdout
    graph = load_model(tmp_path / "int8.onnx", "objectness").graph.graph
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    assert len(convolutions) == 4
    for node in convolutions:
        bias = weights[node.input[2]]
        for name, shape in zip(node.input, [(), bias.shape], strict=False):
            scale, zero = (weights[each] for each in makers[name].input[1:])
            assert (scale.shape, scale.dtype, bias.dtype, zero.dtype) == (shape, "f4", "f4", "i1")
            assert np.all(scale > 0)
            assert not zero.any()
    assert "already in INT8" in refusal(
        "calibrate", tmp_path / "int8.onnx", recording, "--out", tmp_path / "x"
    )


def test_ranges_ignore_what_is_outside_the_fan(fp32, fans):
    far_outside = cv2.distanceTransform(1 - fans[0].table.mask, cv2.DIST_C, 3) > 10
    glaring = [replace(fan, image=np.where(far_outside, 255, fan.image).astype(np.uint8)) for fan in fans]
    assert activation_ranges(fp32, glaring, 2)["image"] == activation_ranges(fp32, fans, 2)["image"] < 0.95


def test_equalizing_changes_no_score(fp32, fans, backend):
    even = equalized(fp32, fans, 2)
    assert even.graph != fp32.graph
    assert agreement(fp32, even, fans, backend).high_error < 1e-4


def test_the_gate_passes_the_bundled_model_and_fails_bad_ranges(fp32, int8, fans, backend):
    assert agreement(fp32, int8, fans, backend).passed
    clipped = {name: value / 20 for name, value in activation_ranges(fp32, fans, 2).items()}
    assert not agreement(fp32, quantized(fp32, clipped), fans, backend).passed


@pytest.mark.parametrize("shape", [FAN_SHAPE, (300, 333)])
def test_the_cpu_layout_computes_what_the_stored_graph_says(int8, fans, backend, shape):
    pixels = np.ascontiguousarray(fans[0].image[150 if shape != FAN_SHAPE else 0 :][: shape[0], : shape[1]])
    literal = onnxruntime.SessionOptions()
    literal.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(int8.for_pixels(shape).SerializeToString(), literal)
    (expected,) = session.run(None, {PIXELS: pixels[None, None]})
    scores = np.empty_like(expected)
    backend.load(int8, shape).run(pixels, scores)
    assert expected.max() > 0.3
    np.testing.assert_allclose(scores, expected, atol=0.02)
    assert [node.op_type for node in for_cpu(int8.for_pixels(shape), shape).graph.node].count(
        "QLinearConv"
    ) == 3
