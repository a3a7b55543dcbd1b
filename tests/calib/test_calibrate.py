from copy import deepcopy

import cv2
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper

from calib.activations import conv_inputs, convolutions
from calib.equalize import equalized
from calib.quantize import quantized
from calib.ranges import activation_ranges, channel_peaks, covering, least_divergent
from edge.core.config import Settings
from edge.core.frame import Frame
from edge.engines.cpu_int8 import for_cpu
from edge.engines.graph import OnnxGraph
from edge.engines.model import BUNDLED, PIXELS, load_model
from edge.engines.precision import in_precision
from edge.engines.roles import DENOISER, RUNNABLE, models_at_hand
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.stages.fan import FAN_SHAPE
from edge.util.errors import UserError
from edge.validation.proposing import ProposerCheck
from edge.validation.samples import Sample, most_varied
from tests.helpers import in_process, refusal


@pytest.fixture(scope="module")
def fp32():
    return in_precision(load_model(BUNDLED / "objectness.int8.onnx", "objectness"), "fp32")


@pytest.fixture(scope="module")
def check(fp32, pings):
    return ProposerCheck(fp32, [Sample(ping.frame, ping.frame) for ping in pings[::13]], Settings())


@pytest.fixture(scope="module")
def images(check):
    return list(check.network_inputs())


@pytest.fixture(scope="module")
def peaks(fp32, images):
    return channel_peaks(fp32, images)


def calibrate(model, folder, recording, *options):
    deepcopy(model).save(folder / "fp32.onnx")
    printed = in_process(
        "calibrate", folder / "fp32.onnx", recording, "--frames", 8, *options, "--out", folder / "out.onnx"
    )
    return printed, load_model(folder / "out.onnx", *RUNNABLE)


def scores(backend, model, pixels):
    engine = backend.load(model, pixels.shape)
    engine.run(pixels, output := np.empty(engine.output_shape, np.float32))
    return output


@pytest.mark.parametrize("method", ["percentile", "entropy", "minmax"])
def test_it_writes_the_form_that_tensorrt_takes(recording, tmp_path, method):
    printed, model = calibrate(DENOISER.reference(Settings()), tmp_path, recording, "--method", method)
    assert "6 for the ranges, 2 others" in printed
    graph = model.graph.graph
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    lowered = [node for node in graph.node if node.op_type == "Conv" and node.input[1] in makers]
    assert f"{len(lowered)} of 6 in INT8" in printed
    assert len(lowered) >= 5
    for node in lowered:
        bias = weights[node.input[2]]
        for name, shape in zip(node.input, [(), bias.shape], strict=False):
            scale, zero = (weights[each] for each in makers[name].input[1:])
            assert (scale.shape, scale.dtype, bias.dtype, zero.dtype) == (shape, "f4", "f4", "i1")
            assert np.all(scale > 0)
            assert not zero.any()


def test_bad_requests(fp32, recording, tmp_path):
    out = "--out", tmp_path / "x"
    assert "already in INT8" in refusal("calibrate", BUNDLED / "objectness.int8.onnx", recording, *out)
    assert "aris-edge export" in refusal("calibrate", BUNDLED / "objectness.window.onnx", recording, *out)
    with pytest.raises(UserError, match="at least 4 frames that differ, and has 3"):
        calibrate(fp32, tmp_path, recording, "--frames", 3)


def test_an_int8_file_still_holds_the_fp32_model(fp32, images, peaks, backend):
    int8 = quantized(equalized(fp32, peaks), dict.fromkeys(peaks, 1.0))
    original, recovered = (
        scores(backend, model, images[0][0][0]) for model in (fp32, in_precision(int8, "fp32"))
    )
    np.testing.assert_allclose(recovered, original, atol=1e-5)


def test_ranges_ignore_what_is_outside_the_fan(fp32, images, peaks):
    far_outside = cv2.distanceTransform(1 - images[0][1], cv2.DIST_C, 3) > 10
    glaring = [(np.where(far_outside, 255, pixels).astype(np.uint8), mask) for pixels, mask in images]
    assert channel_peaks(fp32, glaring)["image"] == peaks["image"] < 0.95


def test_percentiles_are_numpys(fp32, images, peaks):
    ranges = activation_ranges(fp32, images, peaks, "percentile", 99.9)
    seen = list(conv_inputs(fp32, images, ""))
    for name, value in ranges.items():
        everything = np.concatenate([magnitudes.ravel() for own, magnitudes in seen if own == name])
        assert value == pytest.approx(np.percentile(everything, 99.9), abs=float(peaks[name].max()) / 2000)
        assert activation_ranges(fp32, [], peaks, "minmax", 0)[name] == pytest.approx(
            everything.max(), rel=1e-3
        )


def test_entropy_clips_a_far_outlier_and_keeps_an_even_spread():
    rng = np.random.default_rng(0)
    tailed, even = (
        np.histogram(values, 4096, (0, 100))[0].astype(float)
        for values in (np.append(np.abs(rng.normal(0, 2, 10**6)), 99), rng.uniform(0, 100, 10**6))
    )
    assert covering(tailed, 99.9) <= least_divergent(tailed) < 4096 * 0.15
    assert least_divergent(even) > 4000


def test_the_gate_passes_the_bundled_model_and_fails_bad_ranges(fp32, check, peaks):
    assert check.judge_on_cpu(load_model(BUNDLED / "objectness.int8.onnx", "objectness")).passed
    clipped = {name: float(each.max()) / 20 for name, each in peaks.items()}
    assert not check.judge_on_cpu(quantized(fp32, clipped)).passed


def with_offset(model, place, offset):
    """The same function, but one convolution's input rides on a large offset, which its bias takes away."""
    graph = OnnxGraph(model.graph)
    conv = convolutions(graph)[place]
    conv.input[0] = graph.add("Add", conv.input[0], offset)
    graph.weights[conv.input[2]] = graph.weights[conv.input[2]] - offset * graph.weights[conv.input[1]].sum(
        (1, 2, 3)
    )
    return model.changed(graph.to_onnx()), conv.output[0]


def test_a_sensitive_layer_stays_in_fp32(fp32, recording, tmp_path):
    model, name = with_offset(fp32, 1, 300.0)
    printed, _ = calibrate(model, tmp_path, recording)
    assert "3 of 4 in INT8" in printed
    assert ["Kept", "in", "FP32", name] in [line.split() for line in printed.splitlines()]


def test_fp16_and_the_layer_that_would_overflow(fp32, recording, tmp_path, backend, images):
    graph = OnnxGraph(fp32.graph)
    last = convolutions(graph)[-1]
    last.input[0] = graph.add("Mul", graph.add("Mul", last.input[0], 3e3), 3e3)
    graph.weights[last.input[1]] = graph.weights[last.input[1]] / np.float32(9e6)
    model = fp32.changed(graph.to_onnx())
    assert not np.isfinite(scores(backend, in_precision(model, "fp16"), images[0][0][0])).all()
    printed, half = calibrate(model, tmp_path, recording, "--precision", "fp16")
    assert "3 of 4 in FP16" in printed
    assert sum(each.data_type == TensorProto.FLOAT16 for each in half.graph.graph.initializer) == 6
    for form in (half, in_precision(half, "fp32")):
        np.testing.assert_allclose(
            *(scores(backend, each, images[0][0][0]) for each in (form, fp32)), atol=5e-3
        )


def test_frames_with_nothing_in_them_do_not_set_the_ranges(fp32, check, tmp_path):
    write_dive(Dive(8, texture=0, targets=()), tmp_path / "silt.aris")
    printed, model = calibrate(fp32, tmp_path, tmp_path / "silt.aris")
    assert "16 simulated frames" in printed
    assert check.judge_on_cpu(model).passed


def test_a_brief_sight_is_picked_from_a_long_wait(pings):
    rng, still = np.random.default_rng(0), pings[0].frame
    noisy = [
        Frame(0, 0, still.samples + rng.integers(0, 3, (946, 128), np.uint8), still.geometry)
        for _ in range(300)
    ]
    frames = [*noisy[:150], pings[20].frame, pings[39].frame, *noisy[150:]]
    chosen = most_varied((Sample(frame, frame) for frame in frames), 5)
    assert sorted(sample.frame.index for sample in chosen) == [0, 0, 0, 20, 39]
    assert len(most_varied([Sample(still, still)] * 9, 5)) == 1


@pytest.mark.parametrize("shape", [FAN_SHAPE, (300, 334), (320, 256)])
@pytest.mark.parametrize(
    "model",
    [each for each in models_at_hand(Settings()) if each.description.channels == 1],
    ids=lambda model: model.name,
)
def test_the_cpu_layout_computes_what_the_stored_graph_says(model, images, backend, shape):
    pixels = np.ascontiguousarray(images[0][0][0, 150 if shape != FAN_SHAPE else 0 :][: shape[0], : shape[1]])
    literal = onnxruntime.SessionOptions()
    literal.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.for_pixels(shape).SerializeToString(), literal)
    (expected,) = session.run(None, {PIXELS: pixels[None, None]})
    assert expected[0, 0].max() > 0.3
    np.testing.assert_allclose(scores(backend, model, pixels)[0, 0], expected[0, 0], atol=0.03)
    operators = [node.op_type for node in for_cpu(model.for_pixels(shape)).graph.node]
    assert operators.count("QLinearConv") >= 3
    assert operators.count("Conv") <= 2
