"""An ONNX model, and the description that it carries in its metadata."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
import onnx
from google.protobuf.message import DecodeError
from msgspec import Meta
from onnx import TensorProto, helper, numpy_helper

from edge.errors import UserError

BUNDLED = Path(__file__).parent.parent / "models"
FORMAT = 1
PIXELS = "aris_edge_pixels"
SCALED_PIXELS = "aris_edge_scale"  # the name of the node that gives the model its own input
_KEY = "aris_edge"

Kind = Literal["window", "objectness", "denoiser"]
_KIND_NAMES = {
    "window": "a window classifier (`aris-edge export` makes an objectness model of it)",
    "objectness": "an objectness model",
    "denoiser": "a denoiser",
}


class Description(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Kind
    input_scale: Annotated[float, Meta(gt=0)]  # the model's input is a grey level times this
    precision: Literal["fp32", "int8"] = "fp32"
    licence: str = "not stated"
    window: tuple[int, int] = (0, 0)  # height and width of the window that each output cell scores
    stride: int = 0
    reach: Annotated[int, Meta(ge=0, le=96)] = 0  # rows to each side that a denoised sample depends on
    metres_per_px: float | None = None  # of the training images


@dataclass(frozen=True)
class Model:
    name: str
    graph: onnx.ModelProto
    description: Description

    def save(self, path: Path) -> None:
        """Write the model whole or not at all."""
        kept = {entry.key: entry.value for entry in self.graph.metadata_props}
        helper.set_model_props(self.graph, kept | {_KEY: msgspec.json.encode(self.description).decode()})
        write_atomically(path, self.graph.SerializeToString())

    def for_pixels(self, shape: tuple[int, int]) -> onnx.ModelProto:
        """The graph that engines run: it takes one uint8 image of a fixed size."""
        model = onnx.ModelProto()
        model.CopyFrom(self.graph)
        graph = model.graph
        scale, floats = f"{SCALED_PIXELS}_by", f"{PIXELS}_float"
        graph.initializer.append(numpy_helper.from_array(np.array(self.description.input_scale, "f4"), scale))
        own_input = image_input(graph).name
        graph.node.insert(0, helper.make_node("Cast", [PIXELS], [floats], to=TensorProto.FLOAT))
        graph.node.insert(1, helper.make_node("Mul", [floats, scale], [own_input], SCALED_PIXELS))
        del graph.input[:], graph.value_info[:], graph.output[1:]
        graph.input.append(helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, (1, 1, *shape)))
        graph.output[0].type.tensor_type.ClearField("shape")
        return onnx.shape_inference.infer_shapes(model)


def read_graph(path: Path) -> onnx.ModelProto:
    try:
        graph = onnx.load(path, format="protobuf")
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise UserError(f"{path} is not a readable ONNX model: {error}") from None
    if not (graph.graph.node and graph.graph.input and graph.graph.output):
        raise UserError(f"{path} is not an ONNX model: it holds no network")
    return graph


def describe(graph: onnx.ModelProto, path: Path) -> Description | None:
    stored = next((entry.value for entry in graph.metadata_props if entry.key == _KEY), None)
    try:
        description = msgspec.json.decode(stored, type=Description) if stored else None
    except msgspec.DecodeError as error:
        raise UserError(f"{path} has a bad `{_KEY}` metadata entry: {error}") from None
    if description and description.format > FORMAT:
        raise UserError(f"{path} is in model format {description.format}, which needs a newer aris-edge")
    return description


def load_model(path: Path, kind: Kind) -> Model:
    graph = read_graph(path)
    description = describe(graph, path)
    if description is None:
        raise UserError(f"{path} has no `{_KEY}` metadata, so it is not yet {_KIND_NAMES[kind]}")
    if description.kind != kind:
        raise UserError(f"{path} is {_KIND_NAMES[description.kind]}, not {_KIND_NAMES[kind]}")
    return Model(path.name, graph, description)


def image_input(graph: onnx.GraphProto) -> onnx.ValueInfoProto:
    """The graph's first input that is not a weight."""
    weights = {weight.name for weight in graph.initializer}
    return next(value for value in graph.input if value.name not in weights)


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    partial.write_bytes(data)
    partial.replace(path)
