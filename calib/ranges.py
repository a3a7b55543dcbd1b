"""The ranges of a model's activations inside the fan, and evening them out between channels."""

from collections.abc import Iterator
from copy import deepcopy

import cv2
import numpy as np
from onnx import helper, numpy_helper

from edge.engines.cpu import open_session
from edge.engines.model import PIXELS, Model
from edge.stages.fan import FAN_SHAPE, Fan
from edge.terminal import with_progress

# Min-max ranges follow the one brightest echo, and leave too few levels for all else.
_PERCENTILE = 99.999
# Windows at the fan's edge see the step to black, and clipping the response to it moves their scores.
_RIM_PX = 8
_SCALE_FREE = ("Relu", "LeakyRelu", "MaxPool", "AveragePool")  # f(a x) = a f(x), for a > 0


def activation_ranges(model: Model, fans: list[Fan], threads: int) -> dict[str, float]:
    """The magnitude that each convolution's input stays under, but for rare peaks."""
    tails: dict[str, np.ndarray] = {}
    for name, magnitudes in _conv_inputs(model, fans, threads):
        # Only the tail decides a high percentile, so only the tail is kept.
        length = int(magnitudes.size * len(fans) * (1 - _PERCENTILE / 100)) + 1
        tails[name] = np.partition(np.append(magnitudes, tails.get(name, [])), -length)[-length:].copy()
    return {name: float(tail.min()) for name, tail in tails.items()}


def equalized(model: Model, fans: list[Fan], threads: int) -> Model:
    """The same function, with each layer's channels rescaled to one range.

    A tensor gets one INT8 scale, so a channel with a small range would get few levels, however much the
    next layer amplifies it.
    """
    peaks: dict[str, np.ndarray] = {}
    for name, magnitudes in _conv_inputs(model, fans, threads):
        peaks[name] = np.maximum(magnitudes.max(axis=1), peaks.get(name, 0))
    model = deepcopy(model)
    graph = model.graph.graph
    makers, weights = (
        {node.output[0]: node for node in graph.node},
        {each.name: each for each in graph.initializer},
    )

    def rescale(name: str, factors: np.ndarray) -> None:
        weights[name].CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights[name]) * factors, name))

    for conv in (node for node in graph.node if node.op_type == "Conv"):
        maker, peak = makers.get(conv.input[0]), peaks[conv.input[0]]
        while maker and maker.op_type in _SCALE_FREE:
            maker = makers.get(maker.input[0])
        if maker and maker.op_type == "Conv" and peak.any():
            # A channel that these frames hardly stir may be loud on others, so its gain is bounded.
            gains = 1 / np.maximum(peak / peak.max(), np.float32(1 / 16))
            rescale(maker.input[1], gains[:, None, None, None])
            rescale(maker.input[2], gains)
            rescale(conv.input[1], 1 / gains[:, None, None])
    return model


def _conv_inputs(model: Model, fans: list[Fan], threads: int) -> Iterator[tuple[str, np.ndarray]]:
    """For each fan and convolution: its input's name, and magnitudes as channels × places in the fan."""
    graph = model.for_pixels(FAN_SHAPE)
    names = [node.input[0] for node in graph.graph.node if node.op_type == "Conv"]
    graph.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    session = open_session(graph, threads, model.name)
    for fan in with_progress(fans, len(fans), "gathering ranges"):
        region = cv2.dilate(fan.table.mask, np.ones((2 * _RIM_PX + 1,) * 2, np.uint8))
        for name, activation in zip(names, session.run(names, {PIXELS: fan.image[None, None]}), strict=True):
            mask = cv2.resize(region, activation.shape[:1:-1], interpolation=cv2.INTER_NEAREST)
            yield name, np.abs(activation[0][:, mask > 0])
