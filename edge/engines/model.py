"""An ONNX model, and the description that it carries in its metadata."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
import onnx
from google.protobuf.message import DecodeError
from msgspec import Meta
from onnx import TensorProto, helper, numpy_helper

from edge.core.config import Scales
from edge.engines.training_data import TrainingData
from edge.util.atomic import write_atomically
from edge.util.errors import UserError

BUNDLED = Path(__file__).parent.parent / "models"
FORMAT = 3
MAX_MODEL_BYTES = 500 << 20
NO_LICENCE = "not stated"
PIXELS = "aris_edge_pixels"
SCALED_PIXELS = "aris_edge_scale"  # the name of the node that gives the model its own input
_KEY = "aris_edge"

Precision = Literal["int8", "fp16", "fp32"]
Kind = Literal["window", "objectness", "cells", "boxes", "denoiser", "matcher"]
KIND_NAMES = {
    "window": "a window classifier (`aris-edge export` makes an objectness model of it)",
    "objectness": "an objectness model",
    "cells": "a box proposer",
    "boxes": "a detector",
    "denoiser": "a denoiser",
    "matcher": "a matcher",
}
_Side = Annotated[int, Meta(ge=0, le=4096)]
_Cell = Annotated[int, Meta(ge=1, le=64)]


class Description(msgspec.Struct, frozen=True, kw_only=True):
    """What a model's metadata says of it: its job, its input and how it was made."""

    format: int = FORMAT
    kind: Kind
    input_scale: Annotated[float, Meta(gt=0)]  # the model's input is a grey level times this
    precision: Precision = "fp32"
    licence: str = NO_LICENCE
    trained_on: TrainingData | None = None
    metres_per_px: float | None = None  # of the training images, if it is known
    accepted_error: float | None = None  # set when the user accepted an export that is not exact
    multiple: Annotated[int, Meta(ge=1, le=64)] = 1  # of the sizes that it is shown, and of a strip's step
    # Proposers
    window: tuple[_Side, _Side] = (0, 0)  # height and width of the window that each output cell scores
    stride: _Side = 0
    polar_cell: tuple[_Cell, _Cell] | None = (
        None  # rows and columns, if it reads the polar image, not the fan's
    )
    labels: tuple[str, ...] = ()
    sees_raw: bool = False
    scales: Scales = (1.0,)
    consensus: bool = False  # whether a cell's score is cut when its neighbours draw other boxes
    # Denoisers
    reach: _Side = 0  # rows to each side that a denoised sample depends on
    strip: tuple[_Side, _Side] = (256, 0)  # the rows and columns that it runs on; 0 follows the beams

    @property
    def credit(self) -> str:
        """Its licence and its training data, as reports show them."""
        return self.licence + (f"; trained on {self.trained_on}" if self.trained_on else "")

    @property
    def channels(self) -> int:
        return 2 if self.kind == "matcher" else 1


@dataclass(frozen=True)
class Model:
    """A network in the form that the loop runs, with its description."""

    name: str
    graph: onnx.ModelProto
    description: Description

    def __str__(self) -> str:
        return f"{self.name}, {self.description.precision.upper()}"

    def changed(self, graph: onnx.ModelProto, **fields: object) -> "Model":
        return Model(self.name, graph, msgspec.structs.replace(self.description, **fields))

    def save(self, path: Path) -> None:
        """Write the model whole or not at all."""
        kept = {entry.key: entry.value for entry in self.graph.metadata_props}
        stored = msgspec.json.encode(msgspec.structs.replace(self.description, format=FORMAT)).decode()
        helper.set_model_props(self.graph, kept | {_KEY: stored})
        write_atomically(path, self.graph.SerializeToString())

    def for_pixels(self, shape: tuple[int, int]) -> onnx.ModelProto:
        """The graph that engines run: it takes one uint8 image of a fixed size, or a matcher's two."""
        model = onnx.ModelProto()
        model.CopyFrom(self.graph)
        graph = model.graph
        scale, floats = f"{SCALED_PIXELS}_by", f"{PIXELS}_float"
        graph.initializer.append(numpy_helper.from_array(np.array(self.description.input_scale, "f4"), scale))
        own_input = image_inputs(graph)[0].name
        graph.node.insert(0, helper.make_node("Cast", [PIXELS], [floats], to=TensorProto.FLOAT))
        graph.node.insert(1, helper.make_node("Mul", [floats, scale], [own_input], SCALED_PIXELS))
        del graph.input[:], graph.value_info[:], graph.output[1:]
        fixed = (1, self.description.channels, *shape)
        graph.input.append(helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, fixed))
        graph.output[0].type.tensor_type.ClearField("shape")
        return onnx.shape_inference.infer_shapes(model, data_prop=True)


def read_graph(path: Path) -> onnx.ModelProto:
    """The model with its weights, wherever beside it they are kept."""
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        raise UserError(
            f"{path} is not an ONNX model, or is cut off. Save a PyTorch model with torch.onnx.export, "
            'and a Keras model with model.export(format="onnx")'
        ) from None
    if not (graph.graph.node and image_inputs(graph.graph) and graph.graph.output):
        raise UserError(f"{path} is not an ONNX model: it holds no network")
    if 4 * sum(np.prod(weight.dims, dtype=float) for weight in graph.graph.initializer) > MAX_MODEL_BYTES:
        raise UserError(f"{path} has weights over the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")
    try:
        onnx.load_external_data_for_model(graph, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise UserError(
            f"{path} keeps its weights in a file beside it, which cannot be read: {error}"
        ) from None
    return graph


def describe(graph: onnx.ModelProto, path: Path) -> Description | None:
    stored = next((entry.value for entry in graph.metadata_props if entry.key == _KEY), None)
    if not stored:
        return None
    try:
        if (version := msgspec.json.decode(stored, type=_Versioned).format) > FORMAT:
            raise UserError(f"{path} is in model format {version}, which needs a newer aris-edge")
        return msgspec.json.decode(stored, type=Description)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} has a bad `{_KEY}` metadata entry: {error}") from None


class _Versioned(msgspec.Struct):
    format: int = FORMAT


def load_model(path: Path, *kinds: Kind) -> Model:
    graph = read_graph(path)
    description = describe(graph, path)
    if description is None:
        raise UserError(f"{path} has no `{_KEY}` metadata: give it to `aris-edge export` first")
    if description.kind not in kinds:
        wanted = " or ".join(KIND_NAMES[kind] for kind in kinds) if len(kinds) < 4 else "ready to run"
        raise UserError(f"{path} is {KIND_NAMES[description.kind]}, not {wanted}")
    return Model(path.name, graph, description)


def image_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """The graph's inputs that are not weights."""
    weights = {weight.name for weight in graph.initializer}
    return [value for value in graph.input if value.name not in weights]
