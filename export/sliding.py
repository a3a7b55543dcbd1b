"""Reading a window classifier node by node, and giving each node its fully convolutional form."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator

from edge.engines.graph import OPSET, OnnxGraph, attributes_of, declared_shape
from export.features import FcnBuilder, Feature, NoSlidingFormError, by_channel
from export.portable import refusal, run_once

_MOVES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Gather", "Split")
_POINTWISE = (
    *("Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Gelu", "Mish", "Softplus", "Softsign", "Sigmoid", "Tanh"),
    *("HardSigmoid", "HardSwish", "Clip", "Erf", "Exp", "Log", "Sqrt", "Abs", "Neg", "Reciprocal", "Cast"),
)
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Max", "Min", "Pow", "PRelu", "Sum", "Greater", "Less", "Where")
_POOLS = {"ReduceMean": "AveragePool", "ReduceSum": "AveragePool", "ReduceMax": "MaxPool"}


class ClassifierReader:
    """Reads a window classifier into an FCN.

    `classifier` has one input of a fixed size, N × 1 × height × width, and its constants folded.
    """

    def __init__(self, classifier: OnnxGraph) -> None:
        self.fcn = FcnBuilder()
        self._constants = classifier.weights
        self.first_padding: NodeProto | None = None
        self.last_operator = ""  # that does more than move values
        (image,), output = classifier.inputs, classifier.outputs[0].name
        self.fcn.graph.claim(image.name)
        self._features = {image.name: Feature.in_order(image.name, declared_shape(image), (1, 1))}
        nodes = classifier.upstream([output])
        names = [name for node in nodes for name in node.output if name]
        classifier.outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        zeros = {image.name: np.zeros(declared_shape(image), np.float32)}
        self._values = dict(zip(names, run_once(classifier.to_onnx(), zeros), strict=True))
        for node in nodes:
            self._read(node)
        self.output = self._features.get(output)

    def _read(self, node: NodeProto) -> None:
        if node.op_type in ("Shape", "Size") or not any(name in self._features for name in node.input):
            self._constants.update({name: self._values[name] for name in node.output if name})
            return
        handlers: dict[tuple[str, ...], Callable[[NodeProto], Feature]] = {
            ("Conv",): self._conv,
            ("Gemm", "MatMul"): self._dense,
            ("MaxPool", "AveragePool"): self._pool,
            ("GlobalAveragePool", "GlobalMaxPool", *_POOLS): self._global_pool,
            ("BatchNormalization",): self._batch_normalisation,
            _ARITHMETIC: self._arithmetic,
            ("Softmax", "LogSoftmax", "LRN"): self._across_channels,
            ("Concat",): self._concat,
            ("Pad",): self._pad,
            _POINTWISE: self._pointwise,
        }
        try:
            if node.op_type == "Dropout":
                self._features[node.output[0]] = self._features[node.input[0]]
            elif node.op_type in (*_MOVES, "Expand", "Tile"):
                self._move(node)
            else:
                handler = next((each for names, each in handlers.items() if node.op_type in names), None)
                if handler is None:
                    raise NoSlidingFormError("that operator is not supported in a window classifier")
                self._features[node.output[0]] = handler(node)
                self.last_operator = node.op_type
        except NoSlidingFormError as reason:
            raise refusal(node, str(reason)) from None
        if self.fcn.pads and not self.first_padding:
            self.first_padding = node

    def _operands(self, node: NodeProto) -> tuple[Feature, list[Any]]:
        """The first input, which comes from the image, and the others, which must not. Absent ones are ""."""
        if any(name in self._features for name in node.input[1:]):
            raise NoSlidingFormError("its weights or parameters depend on the image")
        return self._features[node.input[0]], [self._constants.get(name, "") for name in node.input[1:]]

    def _maps(self, node: NodeProto) -> tuple[Feature, list[Any], tuple[int, ...]]:
        """The operands of a layer that slides over channels × rows × columns, and the size of its result."""
        feature, constants = self._operands(node)
        if not feature.is_in_order:
            raise NoSlidingFormError("its input is not a map of channels × rows × columns")
        return feature, constants, self._values[node.output[0]].shape[2:]

    def _conv(self, node: NodeProto) -> Feature:
        feature, (kernels, *bias), size = self._maps(node)
        return self.fcn.convolved(feature, kernels, sum(bias), size, node.name, **attributes_of(node))

    def _pool(self, node: NodeProto) -> Feature:
        feature, _, size = self._maps(node)
        return self.fcn.pooled(node.op_type, feature, size, **attributes_of(node))

    def _dense(self, node: NodeProto) -> Feature:
        """A convolution over the whole window, or over the channels of each cell."""
        (feature, (weights, *bias)), attributes = self._operands(node), attributes_of(node)
        weights = (weights if attributes.get("transB") else weights.T) * attributes.get("alpha", 1)
        batch, channel, row, column = feature.places(feature.index)
        whole = feature.index.shape[-1] == math.prod(feature.shape[1:])
        by_cell = feature.index.shape[-1] == feature.shape[1] and not np.ptp([row, column], axis=-1).any()
        if attributes.get("transA") or weights.ndim != 2 or not (whole or by_cell):
            raise NoSlidingFormError("it weighs neither a whole window nor the channels of one cell")
        kernels = np.zeros((len(weights), feature.shape[1], *(feature.shape[2:] if whole else (1, 1))))
        taps = [each.reshape(-1, weights.shape[1])[0] for each in (channel, row * whole, column * whole)]
        kernels[:, taps[0], taps[1], taps[2]] = weights
        offsets = np.ravel(sum(bias) * attributes.get("beta", 1))
        size = (1, 1) if whole else feature.shape[2:]
        result = self.fcn.convolved(feature, kernels, offsets, size, node.name)
        cells = (each[..., :1] * (not whole) for each in (row, column))
        return result.at(batch[..., :1], np.arange(len(weights)), *cells)

    def _global_pool(self, node: NodeProto) -> Feature:
        feature, constants = self._operands(node)
        axes = tuple(constants[0].tolist()) if constants else (2, 3) if "Global" in node.op_type else None
        places = np.array(feature.places(feature.index))
        lowest, highest = (np.array([pick(each, axis=axes) for each in places]) for pick in (np.min, np.max))
        spans = (highest - lowest).reshape(4, -1).max(axis=1) + 1
        size = (np.array(feature.shape[2:]) // spans[2:]).tolist()
        whole = all(span == 1 or side == 1 for span, side in zip(spans[2:], size, strict=True))
        if spans[0] * spans[1] > 1 or not whole:
            raise NoSlidingFormError("it does not pool whole rows or columns of one channel")
        operator = _POOLS.get(node.op_type, node.op_type.removeprefix("Global"))
        result = self.fcn.pooled(operator, feature, size, kernel_shape=spans[2:].tolist())
        result = result.at(*lowest.reshape(4, *self._values[node.output[0]].shape))
        return result.scaled(spans.prod(), 0) if node.op_type == "ReduceSum" else result

    def _batch_normalisation(self, node: NodeProto) -> Feature:
        feature, constants = self._operands(node)
        if attributes_of(node).get("training_mode"):
            raise NoSlidingFormError("it is in training mode: call eval() before exporting")
        along_second_axis = (-1, *[1] * (feature.index.ndim - 2))
        gain, shift, mean, variance = (feature.by_cell(each.reshape(along_second_axis)) for each in constants)
        gain /= np.sqrt(variance + attributes_of(node).get("epsilon", 1e-5))
        return feature.scaled(gain, shift - gain * mean)

    def _arithmetic(self, node: NodeProto) -> Feature:
        features = [self._features[name] for name in node.input if name in self._features]
        first, operator = features[0], node.op_type
        if len(node.input) == 2 and len(features) == 1:
            leads = node.input[0] in self._features
            value, sign = first.by_cell(self._constants[node.input[leads]]), 1 if leads else -1
            if operator in ("Add", "Sub"):
                return first.scaled(1, value) if operator == "Add" else first.scaled(sign, -sign * value)
            if operator == "Mul" or (operator == "Div" and leads):
                return first.scaled(value if operator == "Mul" else 1 / value, 0)
        widest = max(features, key=lambda feature: feature.shape[1])
        for other in features:
            alike = np.array_equal(other.index, widest.index) or (other.is_in_order and widest.is_in_order)
            if not (alike and (other.shape[2:], other.step) == (widest.shape[2:], widest.step)):
                raise NoSlidingFormError(
                    "it combines maps of different sizes, as gating by a window's mean does"
                )
        operands = (
            self.fcn.settled(self._features[name]).tensor
            if name in self._features
            else by_channel(widest.by_cell(self._constants[name]))
            for name in node.input
        )
        return Feature(self.fcn.graph.add(operator, *operands), widest.shape, widest.step, widest.index)

    def _pointwise(self, node: NodeProto) -> Feature:
        feature, constants = self._operands(node)
        return self.fcn.applied(node.op_type, feature, *constants, **attributes_of(node))

    def _across_channels(self, node: NodeProto) -> Feature:
        feature, attributes = self._features[node.input[0]], attributes_of(node)
        axis = 1 if node.op_type == "LRN" else attributes.get("axis", -1)
        batch, _, row, column = feature.places(np.moveaxis(feature.index, axis, -1))
        if batch.shape[-1] != feature.shape[1] or np.ptp([batch, row, column], axis=-1).any():
            raise NoSlidingFormError("it does not run across the channels of one cell")
        kept = attributes if node.op_type == "LRN" else {"axis": 1}
        return self.fcn.applied(node.op_type, feature, **kept)

    def _concat(self, node: NodeProto) -> Feature:
        parts = [self.fcn.settled(self._features[name]) for name in node.input if name in self._features]
        if len(parts) < len(node.input) or len({(part.shape[2:], part.step) for part in parts}) > 1:
            raise NoSlidingFormError("it joins maps of different sizes")
        starts = np.cumsum([0, *(part.shape[1] for part in parts)])
        tensor = self.fcn.graph.add("Concat", *(part.tensor for part in parts), axis=1)
        batch, _, *size = parts[0].shape
        joined = Feature.in_order(tensor, (batch, int(starts[-1]), *size), parts[0].step)
        places = [np.array(part.places(part.index)) for part in parts]
        for own, start in zip(places, starts, strict=False):
            own[1] += start
        return joined.at(*np.concatenate(places, axis=attributes_of(node)["axis"] % parts[0].index.ndim + 1))

    def _pad(self, node: NodeProto) -> Feature:
        feature, (pads, *value) = self._operands(node)
        if not pads.any():
            return feature
        index = feature.index
        orders = [(0, 1, 2, 3), (0, 3, 1, 2)] if index.ndim == 4 == len(pads) // 2 else []
        in_order = (each for each in orders if replace(feature, index=index.transpose(each)).is_in_order)
        order = next(in_order, None)
        if order is None or (pads := pads.reshape(2, 4)[:, order])[:, :2].any():
            raise NoSlidingFormError("it pads more than rows and columns")
        self.fcn.pads = True
        tensor = self.fcn.applied("Pad", feature, pads.ravel(), *value[:1], **attributes_of(node)).tensor
        padded = Feature.in_order(tensor, (pads.sum(axis=0) + feature.shape).tolist(), feature.step)
        return replace(padded, index=padded.index.transpose(np.argsort(order)))

    def _move(self, node: NodeProto) -> None:
        """Applied to the index, the operator itself says where every value goes."""
        feature, constants = self._operands(node)
        inputs = dict(zip(node.input, [feature.index, *constants], strict=True))
        inputs.pop("", None)
        moved: Any = ReferenceEvaluator(node, opsets={"": OPSET}).run(None, inputs)
        for name, index in zip(node.output, moved, strict=True):
            complete = index.size == feature.index.size == len(np.unique(index))
            self._features[name] = replace(feature, index=index) if complete else self._part(feature, index)

    def _part(self, feature: Feature, index: np.ndarray) -> Feature:
        """The channels, and the rectangle of cells, that `index` picks. Channels may repeat."""
        batch, channel, row, column = feature.places(index)
        first, last = np.array([row.min(), column.min()]), np.array([row.max(), column.max()])
        size, channels = (last - first + 1).tolist(), np.unique(channel)
        if index.size > len(np.unique(index)) and index.ndim == 4:
            channels, channel = channel[0, :, 0, 0], np.arange(index.shape[1])[:, None, None]
        else:
            channel = np.searchsorted(channels, channel)
        if index.size != feature.shape[0] * len(channels) * math.prod(size):
            raise NoSlidingFormError("it picks more than channels and a rectangle of cells")
        dropped = np.array(feature.shape[2:]) - 1 - last
        tensor = self.fcn.cropped(self.fcn.settled(feature).tensor, first.tolist(), dropped.tolist())
        tensor = self.fcn.graph.add("Gather", tensor, channels, axis=1)
        part = Feature.in_order(tensor, (feature.shape[0], len(channels), *size), feature.step)
        if any(side == 1 and step for side, step in zip(size, feature.step, strict=True)):
            part = self.fcn.pooled("MaxPool", part, size, kernel_shape=(1, 1))  # to be the head
        return part.at(batch, channel, row - first[0], column - first[1])
