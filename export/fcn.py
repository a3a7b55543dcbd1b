"""Turning a window classifier into a fully convolutional network (FCN), and proving the two agree."""

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import TensorProto, helper, numpy_helper

from edge.engines.cpu import open_session
from edge.engines.model import Model, image_input
from edge.errors import UserError
from export.chain import Layer, read_chain, window_shape

TOLERANCE = 1e-4
DEFAULT_STRIDE = 8
_OPSET, _IR_VERSION = 17, 8


def fully_convolutional(source: Model, stride: int | None = None) -> Model:
    """An FCN whose cell (i, j) is `source`'s score for the window at (i × stride, j × stride).

    The default stride is the smallest possible one of at least 8 pixels.
    """
    layers, window = read_chain(source.graph), window_shape(source.graph)
    # The head is the first layer that sees a whole window. Its stride sets which windows are scored.
    size, own_strides, field = np.array(window), np.ones(2, int), np.ones(2, int)
    for head in layers:
        field += (head.extent() - 1) * own_strides
        size = (size - head.extent()) // head.strides() + 1
        if (size == 1).all():
            break
        own_strides *= head.strides()
    own = int(np.lcm(*own_strides))
    stride = stride or -(-DEFAULT_STRIDE // own) * own
    if stride % own:
        raise UserError(f"the stride must be a multiple of the network's own, which is {own}")
    head.attributes["strides"] = (stride // own_strides).tolist()
    description = replace(source.description, kind="objectness", window=window, stride=stride)
    return Model(source.name, _graph(layers, unseen=window - field), description)


def _graph(layers: list[Layer], unseen: np.ndarray) -> onnx.ModelProto:
    nodes, weights, tensor = [], {}, "image"
    if unseen.any():
        # Pooling drops a window's last rows. Without this, cells would appear for windows past the border.
        ends = np.where(unseen > 0, -unseen, np.iinfo(np.int32).max)
        weights = {"starts": np.zeros(2, np.int64), "ends": ends, "axes": np.array([2, 3])}
        nodes.append(helper.make_node("Slice", [tensor, *weights], [tensor := "trimmed"]))
    for number, layer in enumerate(layers):
        name = "objectness" if layer is layers[-1] else f"{layer.operator.lower()}{number}"
        own = {
            f"{name}_{part}": getattr(layer, part) for part in ("weights", "bias") if layer.operator == "Conv"
        }
        weights |= {key: value.astype(np.float32) for key, value in own.items()}
        nodes.append(helper.make_node(layer.operator, [tensor, *own], [name], name, **layer.attributes))
        tensor = name
    graph = helper.make_graph(
        nodes,
        "objectness",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ("N", 1, "H", "W"))],
        [helper.make_tensor_value_info(tensor, TensorProto.FLOAT, ("N", 1, "h", "w"))],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="aris-edge")


def largest_difference(source: Model, fcn: Model, image: np.ndarray) -> float:
    """How far the FCN strays from `source` run window by window, over an image of grey levels."""
    description = fcn.description
    scaled = (image * description.input_scale).astype(np.float32)
    scores = open_session(fcn.graph, 2, fcn.name).run(None, {"image": scaled[None, None]})[0][0, 0]
    session, name = open_session(source.graph, 2, source.name), image_input(source.graph.graph).name
    windows = np.lib.stride_tricks.sliding_window_view(scaled, description.window)
    windows = windows[:: description.stride, :: description.stride]
    batch = image_input(source.graph.graph).type.tensor_type.shape.dim[0].dim_value or 1
    expected = [
        [session.run(None, {name: np.tile(window, (batch, 1, 1, 1))})[0].flat[0] for window in row]
        for row in windows
    ]
    return float(np.abs(scores - expected).max()) if scores.shape == windows.shape[:2] else np.inf


def trial_image(fcn: Model) -> np.ndarray:
    """Blotches under noise, which drive a network over more of its range than noise alone."""
    rng = np.random.default_rng(0)
    shape = np.array(fcn.description.window) + 10 * fcn.description.stride - 1
    blotches = np.kron(rng.uniform(0, 1, shape // 16 + 1) ** 3, np.ones((16, 16)))[: shape[0], : shape[1]]
    return (200 * blotches + rng.uniform(0, 55, shape)).astype(np.uint8)
