"""Fitting the fan image to a network's own size, in the graph, and checking what is built around it."""

from typing import NamedTuple

import numpy as np
from onnx import helper

from edge.engines.graph import float_tensor
from edge.engines.model import Kind, Model
from edge.stages.fan import FAN_SHAPE
from edge.util.errors import UserError
from export.portable import check_buildable, run_once, simplified
from export.request import TOLERANCE, check_finite
from export.source import IMAGE, SourceModel

_MOST_ROWS = 8192  # of a list whose length depends on the image
_FILTERS = ("NonZero", "NonMaxSuppression")


class Letterbox(NamedTuple):
    """Where the fan image lies in the network's input, as (column, row)."""

    zoom: np.ndarray
    corner: np.ndarray
    size: np.ndarray


class WrappedModel(NamedTuple):
    """A finished export, with its output before and after simplifying, for comparing the two."""

    model: Model
    output: np.ndarray  # for the trial images
    unsimplified_output: np.ndarray


class WrappedNetwork:
    """Wraps a network for whole images in the nodes that give it the loop's input and output."""

    def __init__(self, source: SourceModel, fans: list[np.ndarray], border_level: float) -> None:
        """`fans` are trial images, one for each of the source's inputs."""
        size = source.size_or(FAN_SHAPE)
        self._source = source
        self.graph = source.graph(size)
        self._trial = {IMAGE: (np.stack(fans)[None] * source.input_scale).astype(np.float32)}
        zoom = np.divide(size, FAN_SHAPE)
        inner = np.rint(np.multiply(FAN_SHAPE, zoom if source.request.stretch else zoom.min())).astype(int)
        first = (size - inner) // 2
        self.letterbox = Letterbox((inner / FAN_SHAPE)[::-1], first[::-1], np.array(size[::-1]))
        graph, fitted = self.graph, IMAGE
        if tuple(inner) != FAN_SHAPE:
            fitted = graph.add("Resize", fitted, "", "", [1, len(fans), *inner], mode="linear")
        if tuple(inner) != size:
            pads = [0, 0, *first, 0, 0, *(size - inner - first)]
            fitted = graph.add("Pad", fitted, pads, border_level * source.input_scale)
        images = [fitted]
        if len(fans) == 2:
            images = [graph.add("Slice", fitted, [at], [at + 1], [1]) for at in range(2)]
        source.connect(graph, images)
        graph.inputs = [float_tensor(IMAGE, (1, len(fans), *FAN_SHAPE))]
        self.outputs = [value.name for value in graph.outputs]
        values = self._run([*images, *self.outputs])
        self.images = [each[0, 0] for each in values[: len(images)]]  # as the network gets them
        self.values = values[len(images) :]
        self.most_rows = _MOST_ROWS if any(node.op_type in _FILTERS for node in graph.nodes) else None

    def columns(self, tensor: str, height: int) -> str:
        """`tensor`, which holds a row of `height` values for each item, as height × a fixed number."""
        graph = self.graph
        table = graph.add("Reshape", tensor, [-1, height])
        if self.most_rows:  # an engine's output has one size, so rows of zeros fill it
            filled = graph.add("Concat", table, np.zeros((_MOST_ROWS, height)), axis=0)
            cut = graph.add("Slice", filled, [0], [_MOST_ROWS], [0])
            table = graph.add("Reshape", cut, [_MOST_ROWS, height])
        return graph.add("Transpose", table, perm=[1, 0])

    def rows(self, table: str, first: int, end: int) -> str:
        return self.graph.add("Slice", table, [first], [end], [0])

    def in_fan_pixels(self, points: str, count: int) -> str:
        """`count` pairs of rows, a column and a row in the network's input, as the same in the fan image."""
        zoom, corner, _ = (np.tile(each, count)[:, None].astype(float) for each in self.letterbox)
        return self.graph.add("Div", self.graph.add("Sub", points, corner), zoom)

    def finished(self, rows: list[str], name: str, kind: Kind, **fields: object) -> WrappedModel:
        """The model whose output is `rows`."""
        graph = self.graph
        output = graph.add("Unsqueeze", graph.add("Concat", *rows, axis=0), [0], name=name)
        (written,) = self._run([output])
        graph.outputs = [float_tensor(output, written.shape)]
        final = simplified(graph.to_onnx())
        check_buildable(final)
        (given,) = run_once(final, self._trial)
        return WrappedModel(self._source.model(final, kind, **fields), given[0], written[0])

    def facts(self) -> dict[str, str]:
        return {"Size": "{1} × {0} px".format(*self.letterbox.size)}

    def _run(self, tensors: list[str]) -> list[np.ndarray]:
        made = [self.graph.add("Identity", tensor) for tensor in tensors]
        self.graph.outputs = [helper.make_empty_tensor_value_info(name) for name in made]
        return run_once(self.graph.to_onnx(), self._trial)


def difference(ours: list[np.ndarray], theirs: list[np.ndarray]) -> float:
    """As a share of each output's size. Raises if that is more than rounding."""
    largest = 0.0
    for own, other in zip(ours, theirs, strict=True):
        check_finite(other)
        if own.shape != other.shape:
            raise UserError("the export gives an output of another shape, and was not saved")
        gap = np.abs(own.astype(float) - other).max(initial=0) / np.abs(other.astype(float)).max(initial=1)
        if not gap <= TOLERANCE:
            raise UserError(f"the export differs from it by {gap:.2g} of its output, and was not saved")
        largest = max(largest, float(gap))
    return largest
