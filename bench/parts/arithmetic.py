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
from bench.harness.side_by_side import time_side_by_side
from edge.core.config import Settings
from edge.engines.cpu import CpuBackend, open_session
from edge.engines.graph import OnnxGraph, declared_shape
from edge.engines.precision import in_precision, precisions_of
from edge.engines.roles import DENOISER, PROPOSER, ROLES
from edge.stages.candidates import listing
from edge.stages.fan import FAN_SHAPE
from edge.util.terminal import printable

_CHANNELS, _SIDE, _MATRIX, _ROUNDS = 128, 48, 768, 30
_CONV_MACS = _CHANNELS**2 * 9 * _SIDE**2

Runner = Callable[[object], object]


def time_networks(settings: Settings, beams: int) -> list[NetworkFigures]:
    backend, peaks, runners, sizes = CpuBackend(1), _peak_runners(), {}, {}
    for role in ROLES:
        model, shape = role.model(settings), FAN_SHAPE
        description = model.description
        if role is PROPOSER:
            model = listing(model, settings.proposals.scales or description.scales)
        elif role is DENOISER:
            shape = description.strip[0], description.strip[1] or beams + -beams % description.multiple
        macs = multiply_adds(in_precision(model, "fp32").for_pixels(shape))
        pixels = np.random.default_rng(0).integers(0, 256, (description.channels, *shape), np.uint8)
        for precision in (each for each in precisions_of(model) if each in backend.precisions):
            engine, name = (
                backend.load(variant := in_precision(model, precision), shape),
                printable(str(variant)),
            )
            output = np.empty(engine.output_shape, np.float32)
            runners[name], sizes[name] = partial(_call, engine.run, pixels, output), (precision, macs)
    times = time_side_by_side(
        runners | {name: runner for name, (_, _, runner) in peaks.items()}, range(_ROUNDS)
    )
    best = {
        wanted: max(
            macs / times[name] / 1e6 for name, (precision, macs, _) in peaks.items() if precision == wanted
        )
        for wanted in backend.precisions
    }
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
        first, second, output = (
            shapes.get(name) or (0,) for name in (*[*node.input, "", ""][:2], node.output[0])
        )
        if node.op_type == "Conv":
            total += math.prod(output) * math.prod(second[1:])
        elif node.op_type == "ConvTranspose":
            total += math.prod(first) * math.prod(second[1:])
        elif node.op_type in ("MatMul", "Gemm"):
            total += math.prod(output) * first[-1]
    return total


def parallel_gain(threads: int) -> float:
    """How many threads' worth of arithmetic so many do together. Two halves of one core give about 1.1."""
    runners, gains = [_integer_conv() for _ in range(threads)], []

    def seconds(running: list[Runner]) -> float:
        start = time.perf_counter()
        list(pool.map(lambda runner: [runner(at) for at in range(20)], running))
        return time.perf_counter() - start

    with ThreadPoolExecutor(threads) as pool:
        gains = [threads * seconds(runners[:1]) / seconds(runners) for _ in range(9)]
    return float(np.median(gains))


def _peak_runners() -> dict[str, tuple[str, int, Runner]]:
    """Large, dense layers: each with its precision and its multiply-adds."""
    square, image = (_MATRIX, _MATRIX), (1, _CHANNELS, _SIDE, _SIDE)
    kernels = np.ones((_CHANNELS, _CHANNELS, 3, 3), np.float32)
    return {
        "float product": ("fp32", _MATRIX**3, _layer("MatMul", "f4", square, np.ones(square, np.float32))),
        "float convolution": ("fp32", _CONV_MACS, _layer("Conv", "f4", image, kernels, pads=[1] * 4)),
        "integer product": (
            "int8",
            _MATRIX**3,
            _layer("MatMulInteger", "u1", square, np.ones(square, np.int8)),
        ),
        "integer convolution": ("int8", _CONV_MACS, _integer_conv()),
    }


def _integer_conv() -> Runner:
    kernels, zero = np.ones((_CHANNELS, _CHANNELS, 3, 3), np.int8), np.uint8(0)
    scaled = 1.0, zero, kernels, 1.0, np.int8(0), 1.0, zero
    return _layer("QLinearConv", "u1", (1, _CHANNELS, _SIDE, _SIDE), *scaled, pads=[1] * 4)


def _layer(
    operator: str, dtype: str, shape: tuple[int, ...], *constants: object, **attributes: Any
) -> Runner:
    graph, values = OnnxGraph(), np.ones(shape, dtype)
    graph.inputs = [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(values.dtype), shape)]
    graph.outputs = [helper.make_empty_tensor_value_info(graph.add(operator, "x", *constants, **attributes))]
    return partial(_call, open_session(graph.to_onnx(), 1, operator).run, None, {"x": values})


def _call(function: Callable, *arguments: object) -> object:
    """The last argument is the race's round."""
    return function(*arguments[:-1])
