"""What a model's convolutions are given, inside the fan."""

from collections.abc import Iterator

import cv2
import numpy as np
from onnx import NodeProto, helper

from edge.engines.cpu import open_session, run_session
from edge.engines.graph import OnnxGraph
from edge.engines.model import PIXELS, Model
from edge.util.terminal import with_progress

# Windows at the fan's edge see the step to black, and clipping the response to it moves their scores.
_RIM_PX = 8

NetworkInputs = list[tuple[np.ndarray, np.ndarray]]  # channels × rows × columns, and the mask of the fan


def convolutions(graph: OnnxGraph) -> list[NodeProto]:
    """Those that can run in INT8, each after those that it reads."""
    convs = [node for node in graph.upstream([graph.outputs[0].name]) if node.op_type == "Conv"]
    constant = (node for node in convs if set(node.input[1:]) <= graph.weights.keys())
    return [node for node in constant if graph.weights[node.input[1]].ndim == 4]


def conv_inputs(model: Model, images: NetworkInputs, label: str) -> Iterator[tuple[str, np.ndarray]]:
    """For each image and convolution: its input's name, and magnitudes as channels × places in the fan."""
    names = list(dict.fromkeys(node.input[0] for node in convolutions(OnnxGraph(model.graph))))
    sessions, regions = {}, {}

    def run(pixels: np.ndarray) -> list[np.ndarray]:
        if pixels.shape not in sessions:
            graph = model.for_pixels(pixels.shape[1:])
            del graph.graph.output[:]
            graph.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
            sessions[pixels.shape] = open_session(graph, 2, model.name, spin=False)
        return run_session(sessions[pixels.shape], {PIXELS: pixels[None]}, model.name)

    for pixels, mask in with_progress(images, len(images), label):
        if (key := (mask.shape, mask.tobytes())) not in regions:
            # The graph may scale the fan and add a border, so it is asked where the fan ends up.
            rimmed = cv2.dilate(mask, np.ones((2 * _RIM_PX + 1,) * 2, np.uint8))
            lit, dark = (run(np.tile(rimmed * level, (len(pixels), 1, 1)))[0] for level in (255, 0))
            regions[key] = (lit != dark).any(axis=(0, 1)).astype(np.float32)
        for name, activation in zip(names, run(pixels), strict=True):
            inside = cv2.resize(regions[key], activation.shape[:1:-1], interpolation=cv2.INTER_AREA) > 0
            yield name, np.abs(activation.swapaxes(0, 1)[:, :, inside]).reshape(activation.shape[1], -1)
