"""The feature maps of a fully convolutional network (FCN), built up as a window classifier is read.

The classifier may transpose, flatten and reshape its tensors as it likes. The FCN keeps every map as
N × channels × rows × columns, and only notes where each of the classifier's values lies in it.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from edge.engines.graph import OnnxGraph

_KEPT_ATTRIBUTES = ("kernel_shape", "group", "count_include_pad")
_TO_THE_END = np.iinfo(np.int32).max


class NoSlidingFormError(Exception):
    """Raised for a node that cannot be computed for all windows at once, with the reason."""


@dataclass(frozen=True)
class Feature:
    """One feature map of the FCN, and where the classifier's values lie in it."""

    tensor: str
    shape: tuple[int, int, int, int]  # for one batch of windows
    step: tuple[int, int]  # pixels between its cells, or 0 along an axis on which a window has only one
    index: np.ndarray  # in the shape of the classifier's tensor: where each value lies in `shape`
    # A scale and shift of each cell, which wait to be folded into a following layer.
    gain: np.ndarray = field(default_factory=lambda: np.ones((1, 1, 1)))
    shift: np.ndarray = field(default_factory=lambda: np.zeros((1, 1, 1)))

    @classmethod
    def in_order(cls, tensor: str, shape: Any, step: tuple[int, int]) -> "Feature":
        return cls(tensor, tuple(shape), step, np.arange(math.prod(shape)).reshape(shape))

    @property
    def is_in_order(self) -> bool:
        return np.array_equal(self.index, np.arange(self.index.size).reshape(self.shape))

    def places(self, index: np.ndarray) -> tuple[np.ndarray, ...]:
        """The batch, channel, row and column of each entry."""
        return np.unravel_index(index, self.shape)

    def at(self, *places: Any) -> "Feature":
        """The same map, as a tensor whose values lie at these places."""
        return replace(self, index=np.ravel_multi_index(places, self.shape))

    def by_cell(self, constant: np.ndarray) -> np.ndarray:
        """A constant that the classifier broadcasts over this tensor, as channels × rows × columns."""
        if np.broadcast_shapes(constant.shape, self.index.shape)[-self.index.ndim :] != self.index.shape:
            raise NoSlidingFormError("its constant is larger than the feature map")
        cells = np.empty(self.index.size)
        cells[self.index] = np.broadcast_arrays(constant, self.index)[0]
        return cells.reshape(self.shape)[0]

    def scaled(self, gain: Any, shift: Any) -> "Feature":
        return replace(self, gain=self.gain * gain, shift=self.shift * gain + shift)


def by_channel(cells: np.ndarray) -> np.ndarray:
    if (cells != cells[:, :1, :1]).any():
        raise NoSlidingFormError("what it is given differs with the position in the window")
    return cells[:, :1, :1]


class FcnBuilder:
    """Builds the FCN layer by layer.

    For any image, each map has its window's size plus a cell for each further `step`.
    """

    def __init__(self) -> None:
        self.graph = OnnxGraph()
        self.pads = False  # whether a layer has padded, so that the FCN is no longer exact
        self._heads: list[tuple[NodeProto, int, int]] = []  # with the axis, and the step of the input

    def own_stride(self) -> int:
        return math.lcm(*(step for _, _, step in self._heads))

    def set_stride(self, stride: int) -> None:
        """A head is a layer that first sees a whole window. Its stride sets which windows are scored."""
        for node, axis, step in self._heads:
            next(each for each in node.attribute if each.name == "strides").ints[axis] = stride // step

    def settled(self, feature: Feature) -> Feature:
        """With its waiting scale and shift applied."""
        gain, shift, tensor = by_channel(feature.gain), by_channel(feature.shift), feature.tensor
        if (gain != 1).any() or shift.any():
            gain, shift = (np.broadcast_to(each, (feature.shape[1], 1, 1)) for each in (gain, shift))
            tensor = self.graph.add("Add", self.graph.add("Mul", tensor, gain), shift)
        return Feature(tensor, feature.shape, feature.step, feature.index)

    def applied(self, operator: str, feature: Feature, *others: Any, **attributes: Any) -> Feature:
        """An operator that leaves every cell in its place."""
        feature = self.settled(feature)
        return replace(feature, tensor=self.graph.add(operator, feature.tensor, *others, **attributes))

    def convolved(
        self, feature: Feature, kernels: np.ndarray, bias: Any, size: Any, name: str, **attributes: Any
    ) -> Feature:
        """`size` is the rows and columns of the result, for one window."""
        kernels, attributes = kernels.astype(float), attributes | {"kernel_shape": kernels.shape[2:]}
        whole = kernels.shape[1:] == feature.shape[1:]
        if attributes.get("group", 1) > 1 or np.any(np.greater(_margins(feature, size, attributes), 0)):
            feature = self.settled(feature)
        gain, shift = (each if whole else by_channel(each) for each in (feature.gain, feature.shift))
        bias = bias + (kernels * shift).sum(axis=(1, 2, 3))
        return self._slid("Conv", feature, (len(kernels), *size), attributes, name, kernels * gain, bias)

    def pooled(self, operator: str, feature: Feature, size: Any, **attributes: Any) -> Feature:
        gain, shift = by_channel(feature.gain), by_channel(feature.shift)
        maker = self.graph.maker(feature.tensor)
        pads = np.any(np.greater(_margins(feature, size, attributes), 0))
        # A scale may wait until after the pool, unless it can be folded back into a convolution now.
        if pads or (gain < 0).any() or (maker and maker.op_type == "Conv"):
            feature, gain, shift = self.settled(feature), np.ones((1, 1, 1)), np.zeros((1, 1, 1))
        return self._slid(operator, feature, (feature.shape[1], *size), attributes, "").scaled(gain, shift)

    def cropped(self, tensor: str, first: Any, dropped: Any) -> str:
        """Without its `first` rows and columns, and its last `dropped`."""
        if not (any(first) or any(dropped)):
            return tensor
        return self.graph.add("Slice", tensor, first, [-count or _TO_THE_END for count in dropped], [2, 3])

    def _slid(
        self,
        operator: str,
        feature: Feature,
        shape: Any,
        attributes: dict[str, Any],
        name: str,
        *weights: Any,
    ) -> Feature:
        margins, strides = _margins(feature, shape[1:], attributes), attributes.get("strides", (1, 1))
        self.pads |= max(margins) > 0
        # A layer may leave a window's last rows unread. Unless the image loses as many, cells would appear
        # for windows past its border.
        tensor = self.cropped(feature.tensor, (0, 0), [max(-margin, 0) for margin in margins[2:]])
        kept = {key: attributes[key] for key in _KEPT_ATTRIBUTES if key in attributes}
        dilations = attributes.get("dilations", (1, 1))
        if operator == "Conv":
            kept["dilations"] = dilations
        elif max(dilations) > 1:
            tensor, kept = self._dilated_max(operator, tensor, margins, kept["kernel_shape"], dilations)
            margins = [0] * 4
        strides = [stride if step else 1 for stride, step in zip(strides, feature.step, strict=True)]
        tensor = self.graph.add(operator, tensor, *weights, name=name, **kept)
        node = self.graph.nodes[-1]
        node.attribute.append(helper.make_attribute("strides", strides))
        node.attribute.append(helper.make_attribute("pads", [max(margin, 0) for margin in margins]))
        self._heads += [
            (node, axis, step) for axis, step in enumerate(feature.step) if step and shape[1 + axis] == 1
        ]
        rows, columns = (feature.step[axis] * strides[axis] * (shape[1 + axis] > 1) for axis in (0, 1))
        return Feature.in_order(tensor, (feature.shape[0], *shape), (rows, columns))

    def _dilated_max(
        self, operator: str, tensor: str, margins: list[int], kernel: Any, dilations: Any
    ) -> tuple[str, dict[str, Any]]:
        """TensorRT has no dilated pooling, but takes the maximum of shifted copies."""
        if operator != "MaxPool" or max(margins) > 0:
            raise NoSlidingFormError("TensorRT has no dilated pooling")
        last = (np.array(kernel) - 1) * dilations
        taps = (np.array(tap) * dilations for tap in np.ndindex(*kernel))
        copies = (self.cropped(tensor, tap.tolist(), (last - tap).tolist()) for tap in taps)
        return self.graph.add("Max", *copies), {"kernel_shape": (1, 1)}


def _margins(feature: Feature, size: Any, attributes: dict[str, Any]) -> list[int]:
    """How far a layer reads past a window's top, left, bottom and right. Negative is short of them."""
    extent = (np.array(attributes["kernel_shape"]) - 1) * attributes.get("dilations", 1) + 1
    total = (np.array(size) - 1) * attributes.get("strides", 1) + extent - feature.shape[2:]
    halves = {b"SAME_UPPER": total.clip(min=0) // 2, b"SAME_LOWER": (total.clip(min=0) + 1) // 2}
    first = halves.get(attributes.get("auto_pad", b""), np.array(attributes.get("pads", (0, 0))[:2]))
    return [*first.tolist(), *(total - first).tolist()]
