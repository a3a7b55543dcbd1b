"""Reading a window classifier's ONNX graph as a chain of layers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from edge.engines.model import image_input
from edge.errors import UserError

ACTIVATIONS = ("Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh")
_NO_EFFECT = ("Identity", "Dropout")


@dataclass
class Layer:
    operator: str  # Conv, MaxPool, AveragePool, or an activation
    attributes: dict[str, Any]
    weights: np.ndarray | None = None
    bias: np.ndarray | None = None

    def extent(self) -> np.ndarray:
        """Rows and columns of its input that one output cell covers."""
        kernel = np.array(self.attributes.get("kernel_shape", (1, 1)))
        return (kernel - 1) * self.attributes.get("dilations", 1) + 1

    def strides(self) -> np.ndarray:
        return np.array(self.attributes.get("strides", (1, 1)))


def window_shape(model: onnx.ModelProto) -> tuple[int, int]:
    dimensions = [dimension.dim_value for dimension in image_input(model.graph).type.tensor_type.shape.dim]
    if len(dimensions) != 4 or dimensions[1] != 1 or min(dimensions[2:]) < 1:
        shown = " × ".join(str(size or "any") for size in dimensions)
        raise UserError(f"its input is {shown}, not N × 1 × height × width with a fixed height and width")
    return dimensions[2], dimensions[3]


def read_chain(model: onnx.ModelProto) -> list[Layer]:
    """The layers from input to score, with dense layers as convolutions and normalisation folded away."""
    reader = _Reader(model)
    for node in reader.path():
        reader.read(node)
    reader.flush()
    if reader.shape != (1, 1, 1):
        raise UserError(f"it gives {np.prod(reader.shape)} values for a window, not one score")
    return reader.layers


class _Reader:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._graph = model.graph
        self._constants = {weight.name: numpy_helper.to_array(weight) for weight in self._graph.initializer}
        for node in self._graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            elif node.op_type == "Identity" and node.input[0] in self._constants:
                self._constants[node.output[0]] = self._constants[node.input[0]]
        self.layers: list[Layer] = []
        self.shape: tuple[int, ...] = (1, *window_shape(model))
        # A per-channel scale and shift that waits to be folded into the next convolution.
        self._affine: tuple[np.ndarray, np.ndarray] | None = None

    def path(self) -> list[NodeProto]:
        """The nodes that the image passes through. Side branches that only compute shapes are left out."""
        makers = {output: node for node in self._graph.node for output in node.output}
        tensor, image, nodes = self._graph.output[0].name, image_input(self._graph).name, []
        while tensor != image:
            node = makers.pop(tensor, None)
            if node is None:
                raise UserError("its first output does not come from its first input")
            nodes.append(node)
            tensor = next((name for name in node.input if name not in self._constants), "")
        return nodes[::-1]

    def read(self, node: NodeProto) -> None:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        operator = node.op_type
        if any(attributes.get("pads", ())) or attributes.get("auto_pad", b"").startswith(b"SAME"):
            raise _refusal(node, "it pads, so a window's border would differ from the whole image's")
        if attributes.get("ceil_mode") or attributes.get("group", 1) != 1 or attributes.get("transA"):
            raise _refusal(node, "ceil_mode, groups and transA are not supported")
        sliding = {
            name: attributes[name] for name in ("kernel_shape", "strides", "dilations") if name in attributes
        }
        if operator == "Conv":
            self._convolve(self._constant(node, 1), self._constant(node, 2), sliding)
        elif operator in ("Gemm", "MatMul"):
            weights = self._constant(node, 1) * attributes.get("alpha", 1)
            weights = (weights if attributes.get("transB") else weights.T).reshape(-1, *self.shape)
            self._convolve(weights, self._constant(node, 2) * attributes.get("beta", 1), {})
        elif operator == "BatchNormalization":
            gain, shift, mean, variance = (self._constant(node, place) for place in range(1, 5))
            gain = gain / np.sqrt(variance + attributes.get("epsilon", 1e-5))
            self._scale(node, gain, shift - gain * mean)
        elif operator in ("Add", "Mul"):
            value = self._constant(node, 0 if node.input[0] in self._constants else 1).ravel()
            self._scale(node, *((np.ones(1), value) if operator == "Add" else (value, np.zeros(1))))
        elif operator in ("MaxPool", "AveragePool", *ACTIVATIONS):
            self.flush()
            self._append(Layer(operator, attributes if operator in ACTIVATIONS else sliding))
        elif operator not in ("Flatten", "Reshape", "Squeeze", *_NO_EFFECT):  # the check proves they flatten
            raise _refusal(node, "that operator is not supported")

    def flush(self) -> None:
        """Apply a waiting scale and shift that no convolution follows."""
        if self._affine:
            self._convolve(np.eye(self.shape[0])[:, :, None, None], np.zeros(1), {})

    def _constant(self, node: NodeProto, place: int) -> np.ndarray:
        if place >= len(node.input) or not node.input[place]:
            return np.zeros(1)
        if node.input[place] not in self._constants:
            raise _refusal(node, "it joins two branches, and only a plain chain of layers is supported")
        return self._constants[node.input[place]].astype(np.float64)

    def _scale(self, node: NodeProto, gain: np.ndarray, shift: np.ndarray) -> None:
        if not {gain.size, shift.size} <= {1, self.shape[0]}:
            raise _refusal(node, "it does not treat every position of a channel alike")
        gain, shift = (np.broadcast_to(each, self.shape[0]) for each in (gain, shift))
        last = self.layers[-1] if self.layers else None
        if self._affine:
            self._affine = self._affine[0] * gain, self._affine[1] * gain + shift
        elif last and last.weights is not None and last.bias is not None:
            last.weights, last.bias = last.weights * gain[:, None, None, None], last.bias * gain + shift
        else:
            self._affine = gain, shift

    def _convolve(self, weights: np.ndarray, bias: np.ndarray, attributes: dict[str, Any]) -> None:
        bias = np.broadcast_to(bias.ravel(), len(weights))
        if self._affine:  # exact, because nothing pads
            gain, shift = self._affine
            bias = bias + weights.sum(axis=(2, 3)) @ shift
            weights, self._affine = weights * gain[:, None, None], None
        self._append(Layer("Conv", attributes | {"kernel_shape": weights.shape[2:]}, weights, bias))

    def _append(self, layer: Layer) -> None:
        size = (self.shape[1:] - layer.extent()) // layer.strides() + 1
        self.shape = (self.shape[0] if layer.weights is None else len(layer.weights), *size.tolist())
        self.layers.append(layer)


def _refusal(node: NodeProto, reason: str) -> UserError:
    return UserError(f"cannot convert {node.op_type} node '{node.name or node.output[0]}': {reason}")
