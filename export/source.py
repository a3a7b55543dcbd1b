"""The user's trained model: how it takes its images, and running it untouched, as the reference."""

from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import TensorProto

from edge.engines.cpu import onnxruntime, open_session, run_session
from edge.engines.graph import OnnxGraph, declared_shape, float_tensor
from edge.engines.model import (
    KIND_NAMES,
    NO_LICENCE,
    Description,
    Kind,
    Model,
    describe,
    image_inputs,
    read_graph,
)
from edge.engines.training_data import TrainingData
from edge.util.errors import UserError
from export.portable import at_opset, simplified
from export.request import ExportOptions

IMAGE = "image"
# The metadata of a file that has no description yet. The first is the key that other exporters use.
LICENCE_KEY, TRAINED_ON_KEY = "license", "aris_edge_trained_on"
_NEWEST_IR = 10  # later ones add only number types, and onnxruntime refuses those newer than itself


class SourceModel:
    """A trained ONNX model that is to be exported, with what is declared of it."""

    def __init__(
        self, name: str, original: onnx.ModelProto, stated: Description | None, request: ExportOptions
    ) -> None:
        self.name, self._original, self._stated = name, original, stated
        original.ir_version = min(original.ir_version, _NEWEST_IR)
        self.inputs = image_inputs(original.graph)
        if stated and stated.kind != "window":
            raise UserError(f"it is {KIND_NAMES[stated.kind]} already, and needs no export")
        kinds = {TensorProto.DataType.Name(value.type.tensor_type.elem_type) for value in self.inputs}
        if kinds != {"FLOAT"}:
            raise UserError(f"it takes {' and '.join(sorted(kinds)).lower()} values: export it in float32")
        self._shape = declared_shape(self.inputs[0])
        self._axes = _axes(self._shape)
        sizes = dict(zip(self._axes, self._shape, strict=True))
        self.batch = sizes["N"] or 1
        self.channels = sizes.get("C") or 1
        self.size = sizes["H"], sizes["W"]
        self.channels_last = self._axes != "NCHW"
        if not {len(request.mean), len(request.std)} <= {1, self.channels}:
            raise UserError(
                f"--mean and --std take one value, or one for each of its {self.channels} channels"
            )
        sides = zip(self.size, request.size or self.size, strict=True)
        if any(own not in (0, given) for own, given in sides):
            raise UserError("its input is fixed at {} × {}, which --size cannot change".format(*self.size))
        self._trained_on = stated.trained_on if stated else _training_data(self.metadata(TRAINED_ON_KEY))
        self._converted = at_opset(original)
        scale = request.input_scale or (stated and stated.input_scale)
        self.scale_assumed = not scale
        self.input_scale = scale or (1.0 if self._rescales() else 1 / 255)
        self.request = request
        self.normalisation = np.reshape(request.mean, (-1, 1, 1)), np.reshape(request.std, (-1, 1, 1))

    @classmethod
    def read(cls, path: Path, request: ExportOptions) -> "SourceModel":
        graph = read_graph(path)
        stated = describe(graph, path)
        try:
            return cls(path.name, graph, stated, request)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None

    def model(self, graph: onnx.ModelProto, kind: Kind, **fields: object) -> Model:
        """`graph` as an export of this source."""
        request, stated = self.request, self._stated
        own_licence = self.metadata(LICENCE_KEY) or (stated.licence if stated else NO_LICENCE)
        description = Description(
            kind=kind,
            input_scale=self.input_scale,
            licence=request.licence or own_licence,
            trained_on=self._trained_on,
            metres_per_px=stated.metres_per_px if stated else None,
            sees_raw=request.raw,
            scales=request.scales,
        )
        return Model(self.name, graph, description).changed(graph, **fields)

    def size_or(self, default: tuple[int, int]) -> tuple[int, int]:
        """Its input's size as declared or as fixed, with `default` for a side that is still open."""
        return self.request.size or (self.size[0] or default[0], self.size[1] or default[1])

    def metadata(self, key: str) -> str | None:
        return next((entry.value for entry in self._original.metadata_props if entry.key == key), None)

    def expect(self, images: int, role: str, *, any_batch: bool = False) -> None:
        if len(self.inputs) != images:
            hint = ". For a matcher, give --kind matcher" if len(self.inputs) == 2 else ""
            raise UserError(f"it has {len(self.inputs)} inputs, and a {role} has {images}{hint}")
        if self.batch != 1 and not any_batch:
            raise UserError(f"it takes batches of {self.batch}: export it with a batch of 1, or of any size")

    def graph(self, size: tuple[int, int] | None) -> OnnxGraph:
        """An editable copy, for images of `size`, or of any."""
        model = onnx.ModelProto()
        model.CopyFrom(self._converted)
        rows, columns = size or ("H", "W")
        sizes: dict[str, int | str] = {"N": self.batch, "C": self.channels, "H": rows, "W": columns}
        del model.graph.input[:], model.graph.value_info[:]
        model.graph.input.extend(
            float_tensor(value.name, [sizes[axis] for axis in self._axes]) for value in self.inputs
        )
        for value in model.graph.output:
            value.type.tensor_type.ClearField("shape")
        graph = OnnxGraph(simplified(model))
        graph.claim(IMAGE)
        return graph

    def connect(self, graph: OnnxGraph, images: list[str]) -> None:
        """Feed the network in `graph` from `images`, which are N × 1 × H × W."""
        mean, std = self.normalisation
        for own, image in zip(graph.inputs, images, strict=True):
            if self.channels > 1:
                image = graph.add("Concat", *[image] * self.channels, axis=1)
            if mean.any() or (std != 1).any():
                image = graph.add("Div", graph.add("Sub", image, mean), std)
            if self.channels_last:
                image = graph.add("Transpose", image, perm=[0, 2, 3, 1])
            graph.rewire(own.name, image if "C" in self._axes else graph.add("Squeeze", image, [3]))

    def run(self, *images: np.ndarray) -> list[np.ndarray]:
        """The untouched model's outputs for one image at each input, in the units of `--input-scale`."""
        mean, std = self.normalisation
        feeds = {}
        for value, image in zip(self.inputs, images, strict=True):
            batch = (np.tile(image, (self.batch, self.channels, 1, 1)) - mean) / std
            batch = batch.transpose(["NCHW".index(axis) for axis in self._axes.ljust(4, "C")])
            feeds[value.name] = (batch if "C" in self._axes else batch[..., 0]).astype(np.float32, order="C")
        return run_session(self._session, feeds, "it")

    def facts(self) -> dict[str, str]:
        assumed = " (assumed: give --input-scale if training differed)" * self.scale_assumed
        return {"Input": f"grey level × {self.input_scale:.6g}{assumed}"}

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return open_session(self._original, 2, "it", spin=False)

    def _rescales(self) -> bool:
        """Whether it starts by scaling grey levels down itself, as Keras's Rescaling layer does."""
        graph, tensor = OnnxGraph(self._converted), self.inputs[0].name
        for node in graph.nodes:
            if tensor not in node.input or node.op_type == "Shape":
                continue
            factors = [np.abs(graph.weights[name]) for name in node.input if name in graph.weights]
            if node.op_type in ("Mul", "Div") and factors:
                shrinks = factors[0] <= 1 / 30 if node.op_type == "Mul" else factors[0] >= 30
                return bool(shrinks.all())
            if node.op_type not in ("Transpose", "Reshape", "Unsqueeze", "Identity", "Cast", "Sub", "Add"):
                break
            tensor = node.output[0]
        return False


def _training_data(stored: str | None) -> TrainingData | None:
    try:
        return msgspec.json.decode(stored, type=TrainingData) if stored else None
    except msgspec.DecodeError as error:
        raise UserError(f"it has a bad `{TRAINED_ON_KEY}` metadata entry: {error}") from None


def _axes(shape: tuple[int, ...]) -> str:
    if len(shape) == 4 and (shape[1] in (1, 3) or not any(shape[1:])):
        return "NCHW"
    if len(shape) == 4 and shape[3] in (1, 3):
        return "NHWC"
    if len(shape) == 3:
        return "NHW"
    raise UserError(f"its input is {shown(shape)}, which is no image of 1 or 3 channels")


def shown(shape: tuple[int, ...]) -> str:
    return " × ".join(str(size or "any") for size in shape) or "a single value"
