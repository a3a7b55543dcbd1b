"""Each network against the most arithmetic that onnxruntime gets from one core of this machine."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper

from bench.harness.figures import NetworkFigures
from bench.harness.side_by_side import time_calls
from edge.core.config import Settings
from edge.engines.cpu import CpuBackend, open_session
from edge.engines.graph import OnnxGraph, declared_shape
from edge.engines.model import Precision
from edge.engines.precision import in_precision, precisions_of
from edge.engines.roles import DENOISER, PROPOSER, ROLES
from edge.stages.candidates import image_shape, listing
from edge.stages.fan import FAN_SHAPE
from edge.util.terminal import printable

_CHANNELS, _SIDE = 128, 48  # of the convolution that finds the peak
_IMAGE = (1, _CHANNELS, _SIDE, _SIDE)
_MATRIX = 768
_ROUNDS = 30
_CONV_MACS = _CHANNELS**2 * 9 * _SIDE**2

Runner = Callable[[], object]


def time_networks(settings: Settings, beams: int) -> list[NetworkFigures]:
    backend = CpuBackend(1)
    peaks = _peak_runners()
    runners: dict[str, Runner] = {}
    sizes = {}
    for role in ROLES:
        model, shape = role.model(settings), FAN_SHAPE
        description = model.description
        if role is PROPOSER:
            model = listing(model, settings.proposals.scales or description.scales)
            shape = image_shape(description)
        elif role is DENOISER:
            shape = description.strip[0], description.strip[1] or beams + -beams % description.multiple
        macs = multiply_adds(in_precision(model, "fp32").for_pixels(shape))
        pixels = np.random.default_rng(0).integers(0, 256, (description.channels, *shape), np.uint8)
        for precision in (each for each in precisions_of(model) if each in backend.precisions):
            engine = backend.load(variant := in_precision(model, precision), shape)
            name = printable(str(variant))
            runners[name] = partial(engine.run, pixels, np.empty(engine.output_shape, np.float32))
            sizes[name] = precision, macs
    times = time_calls(runners | {name: runner for name, (_, _, runner) in peaks.items()}, _ROUNDS)
    best = dict.fromkeys(backend.precisions, 0.0)
    for name, (precision, macs, _) in peaks.items():
        best[precision] = max(best[precision], macs / times[name] / 1e6)
    return [
        NetworkFigures(name, round(macs / 1e6, 1), times[name], round(best[precision], 1))
        for name, (precision, macs) in sizes.items()
    ]


def multiply_adds(model: onnx.ModelProto) -> int:
    """In the convolutions and matrix products of a graph whose shapes have been inferred."""
    graph, total = model.graph, 0
    shapes = {value.name: declared_shape(value) for value in (*graph.input, *graph.value_info, *graph.output)}
    shapes |= {weights.name: tuple(weights.dims) for weights in graph.initializer}
    for node in graph.node:
        names = *[*node.input, "", ""][:2], node.output[0]
        first, second, output = (shapes.get(name) or (0,) for name in names)
        if node.op_type == "Conv":
            total += math.prod(output) * math.prod(second[1:])
        elif node.op_type == "ConvTranspose":
            total += math.prod(first) * math.prod(second[1:])
        elif node.op_type in ("MatMul", "Gemm"):
            total += math.prod(output) * first[-1]
    return total


def parallel_gain(threads: int) -> float:
    """How many threads' worth of arithmetic so many do together. Two halves of one core give about 1.1."""
    runners = [_integer_conv() for _ in range(threads)]

    def seconds(running: list[Runner]) -> float:
        start = time.perf_counter()
        list(pool.map(lambda runner: [runner() for _ in range(20)], running))
        return time.perf_counter() - start

    with ThreadPoolExecutor(threads) as pool:
        gains = [threads * seconds(runners[:1]) / seconds(runners) for _ in range(9)]
    return float(np.median(gains))


def _peak_runners() -> dict[str, tuple[Precision, int, Runner]]:
    """Large, dense layers: each with its precision and its multiply-adds."""
    square = (_MATRIX, _MATRIX)
    kernels = np.ones((_CHANNELS, _CHANNELS, 3, 3), np.float32)
    return {
        "float product": ("fp32", _MATRIX**3, _layer("MatMul", "f4", square, np.ones(square, "f4"))),
        "float convolution": ("fp32", _CONV_MACS, _layer("Conv", "f4", _IMAGE, kernels, pads=[1] * 4)),
        "integer product": ("int8", _MATRIX**3, _layer("MatMulInteger", "u1", square, np.ones(square, "i1"))),
        "integer convolution": ("int8", _CONV_MACS, _integer_conv()),
    }


def _integer_conv() -> Runner:
    kernels, zero = np.ones((_CHANNELS, _CHANNELS, 3, 3), np.int8), np.uint8(0)
    scaled = 1.0, zero, kernels, 1.0, np.int8(0), 1.0, zero
    return _layer("QLinearConv", "u1", _IMAGE, *scaled, pads=[1] * 4)


def _layer(operator: str, dtype: str, shape: tuple, *constants: object, **attributes: Any) -> Runner:
    graph, values = OnnxGraph(), np.ones(shape, dtype)
    graph.inputs = [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(values.dtype), shape)]
    graph.outputs = [helper.make_empty_tensor_value_info(graph.add(operator, "x", *constants, **attributes))]
    return partial(open_session(graph.to_onnx(), 1, operator).run, None, {"x": values})
