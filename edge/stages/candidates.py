"""Giving every proposer one form: a graph from its image to a list of candidate boxes.

A fully convolutional one is copied for each scale at which it is to look, so that one engine does them all.
"""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from edge.engines.graph import OnnxGraph, declared_shape, float_tensor
from edge.engines.model import Description, Model
from edge.kernels.nms import ROWS
from edge.stages.consensus import by_consensus
from edge.stages.fan import FAN_SHAPE
from edge.stages.polar import POLAR_COLUMNS, polar_shape, polar_widths
from edge.util.errors import UserError


def image_shape(description: Description, beams: int = POLAR_COLUMNS) -> tuple[int, int]:
    """Of the image in which a proposer is shown a frame."""
    return polar_shape(beams) if description.polar_cell else FAN_SHAPE


def listing(model: Model, scales: Sequence[float], beams: int = POLAR_COLUMNS) -> Model:
    """The model as one that gives 1 × 6 × candidates, in the pixels of its image."""
    description = model.description
    if description.kind == "boxes":
        if tuple(scales) != (1,):
            raise UserError(f"{model.name} takes images of one size, so `scales` cannot apply to it")
        return model
    graph = OnnxGraph(model.graph)
    network, image, tables, grids = list(graph.nodes), graph.inputs[0].name, [], []
    shape = image_shape(description, beams)
    for size in scaled_sizes(description, scales, beams):
        boxes = windows(description, size) if description.kind == "objectness" else None
        grids.append(grid := _checked_grid(model, size, boxes))
        names = {image: image}
        if size != shape:
            names[image] = graph.add("Resize", image, "", "", [1, 1, *size], mode="linear")
        for node in map(deepcopy, network):
            names |= {name: graph.fresh(name) for name in node.output if name}
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]
            node.name = node.output[0]
            graph.nodes.append(node)
        output, zoom = names[graph.outputs[0].name], np.divide(shape, size)[::-1]
        if boxes is None:
            cells = graph.add("Reshape", output, [5, -1])
            tables.append(cell_boxes(graph, cells, grid, shape[::-1], zoom))
        else:
            fixed = np.pad((boxes.reshape(-1, 4) * np.tile(zoom, 2)).T, ((0, 1), (0, 0)))
            tables.append(graph.add("Concat", graph.add("Reshape", output, [1, -1]), fixed, axis=0))
    table = graph.add("Concat", *tables, axis=1)
    if description.consensus and description.kind == "cells":
        table = by_consensus(graph, table, grids)
    candidates = graph.add("Reshape", table, [1, ROWS, -1], name="candidates")
    graph.outputs = [float_tensor(candidates)]
    return model.changed(graph.to_onnx(), kind="boxes")


def scaled_sizes(description: Description, scales: Sequence[float], beams: int) -> list[tuple[int, int]]:
    multiple, (rows, columns) = description.multiple, image_shape(description, beams)
    widths = polar_widths(columns) if description.polar_cell else [columns]
    exact = (np.multiply((rows, width), scale).round() for scale in scales for width in widths)
    sizes = (np.ceil(size / multiple).astype(int) * multiple for size in exact)
    return list(dict.fromkeys((int(rows), int(columns)) for rows, columns in sizes))


def cell_boxes(
    graph: OnnxGraph, table: str, grid: Sequence[int], extent: Sequence[float], zoom: np.ndarray
) -> str:
    """Six rows of candidates, from five of a score and the distances from a cell's centre to a box's sides.

    The grid spans `extent`, which is a width and a height, and distances are multiplied by `zoom`.
    """
    centres = (np.indices(grid).reshape(2, -1)[::-1] + 0.5) * np.divide(extent, grid[::-1])[:, None]
    outward = graph.add("Mul", table, np.array([1, *-zoom, *zoom])[:, None])
    placed = graph.add("Add", outward, np.vstack([np.zeros_like(centres[0]), centres, centres]))
    return graph.add("Concat", placed, np.zeros_like(centres[:1]), axis=0)


def windows(description: Description, size: tuple[int, int] = FAN_SHAPE) -> np.ndarray:
    """(left, top, right, bottom) of the window behind each of an objectness model's cells."""
    (height, width), stride = description.window, description.stride
    if min(height, width, stride) < 1:
        raise UserError("an objectness model must state its window and stride")
    if height > size[0] or width > size[1]:
        raise UserError(
            f"a window of {height} × {width} does not fit the fan image at the smallest of `scales`"
        )
    tops, lefts = np.mgrid[: size[0] - height + 1 : stride, : size[1] - width + 1 : stride]
    return np.stack([lefts, tops, lefts + width, tops + height], axis=-1).astype(np.float64)


def _checked_grid(model: Model, size: tuple[int, int], boxes: np.ndarray | None) -> tuple[int, ...]:
    down, across = model.description.polar_cell or (max(model.description.stride, 1),) * 2
    expected = (1, 5, size[0] // down, size[1] // across) if boxes is None else (1, 1, *boxes.shape[:2])
    inferred = declared_shape(model.for_pixels(size).graph.output[0]) or expected
    agrees = (own in (0, wanted) for own, wanted in zip(inferred, expected, strict=True))
    if len(inferred) != 4 or not all(agrees):
        what = "five values for each cell" if boxes is None else "one score for each window"
        raise UserError(f"{model.name} does not give {what} that it describes")
    return expected[2:]
