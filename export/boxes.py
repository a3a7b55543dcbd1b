"""Exporting a network that draws boxes: its declared decoding becomes part of the graph."""

import ast
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from edge.stages.candidates import cell_boxes
from edge.stages.fan import FAN_SHAPE, fan_image
from edge.util.errors import UserError
from export.cells import free_cells
from export.request import Exported, FailedCheck, check_finite
from export.source import SourceModel, shown
from export.trial_images import trial_pings
from export.wrapping import WrappedNetwork, difference

_YOLO_BORDER = 114  # the grey level with which YOLO fills a letterbox
_LAYOUTS = {
    "cells": "1 × 5 × rows × columns",
    "yolov8": "1 × (4 + classes) × boxes",
    "yolov5": "1 × boxes × (5 + classes)",
    "corners": "1 × boxes × 5 or 6",
}


class _Decoded(NamedTuple):
    """Tensors with a column for each box."""

    score: str
    corners: str
    label: str
    classes: int | None  # unknown, where the network gives only a number


def export_boxes(source: SourceModel) -> Exported:
    source.expect(1, "box proposer")
    request = source.request
    if len(request.labels) < 2 and (free := free_cells(source)):
        model, candidates, gap = free
        cell = " × ".join(map(str, model.description.polar_cell or [model.description.stride]))
        facts = {"Boxes": f"one for each cell of {cell} px, on an image of any size"}
        failed = _implausible(candidates, "cells", [], float(np.mean(FAN_SHAPE)))
        return Exported(model, facts | _difference_fact(gap), failed)
    if request.consensus or request.polar:
        option = "--polar" if request.polar else "--consensus"
        raise UserError(f"{option} needs a network that gives cells, on an image of any size")
    border = 0 if request.decode in (None, "cells") else _YOLO_BORDER
    wrapped = WrappedNetwork(source, [fan_image(trial_pings()[0].frame).image], border)
    gap = difference(wrapped.values, source.run(*wrapped.images))
    shape = wrapped.values[0].shape
    fitting = [name for name in _LAYOUTS if _fits(name, shape, source)]
    decode = request.decode or ("cells" if fitting == ["cells"] else None)
    if decode not in fitting:
        layouts = "; ".join(f"{name} reads {layout}" for name, layout in _LAYOUTS.items())
        hint = f"Give --decode {' or '.join(fitting)}" if fitting else "No --decode reads that"
        raise UserError(f"its first output is {shown(shape)}. {hint} ({layouts})")
    decoded = _cells(wrapped, source) if decode == "cells" else _listed(wrapped, decode)
    labels = request.labels or _stored_labels(source)
    if labels and decoded.classes not in (None, len(labels)):
        raise UserError(f"it has {decoded.classes} classes, and {len(labels)} labels are given")
    if not labels and (decoded.classes or 0) > 1:
        labels = tuple(f"class {number}" for number in range(decoded.classes or 0))
    corners = decoded.corners
    if request.normalised_boxes:
        sides = np.tile(wrapped.letterbox.size, 2)[:, None].astype(float)
        corners = wrapped.graph.add("Mul", corners, sides)
    rows = [decoded.score, wrapped.in_fan_pixels(corners, 2), decoded.label]
    model, candidates, unsimplified = wrapped.finished(rows, "candidates", "boxes", labels=labels)
    gap = max(gap, difference([candidates], [unsimplified]))
    facts = {
        "Boxes": f"{candidates.shape[1]} candidates, read as {decode}",
        "Labels": ", ".join(labels) or "none",
    }
    side = float(wrapped.letterbox.size.mean())
    others = [name for name in fitting if name != decode]
    failed = _implausible(candidates, decode, others, 1 / side if request.normalised_boxes else side)
    return Exported(model, facts | wrapped.facts() | _difference_fact(gap), failed)


def _difference_fact(gap: float) -> dict[str, str]:
    return {"Difference": f"at most {gap:.1e} from the source, as a share of its output"}


def _fits(decode: str, shape: tuple[int, ...], source: SourceModel) -> bool:
    if decode == "cells":
        return len(shape) == 4 and shape[3 if source.channels_last else 1] == 5
    if len(shape) not in (2, 3) or shape[:-2] not in ((), (1,)):
        return False
    rows, columns = shape[-2:]
    return {"yolov8": 4 < rows < columns, "yolov5": 5 < columns < rows, "corners": columns in (5, 6)}[decode]


def _cells(wrapped: WrappedNetwork, source: SourceModel) -> _Decoded:
    """Each cell gives a score, then the distances from its centre to a box's left, top, right and bottom."""
    graph, cells, shape = wrapped.graph, wrapped.outputs[0], wrapped.values[0].shape
    grid = shape[1:3] if source.channels_last else shape[2:]
    table = wrapped.columns(cells, 5) if source.channels_last else graph.add("Reshape", cells, [5, -1])
    extent = (1, 1) if source.request.normalised_boxes else wrapped.letterbox.size.tolist()
    table = cell_boxes(graph, table, grid, extent, np.ones(2))
    return _Decoded(wrapped.rows(table, 0, 1), wrapped.rows(table, 1, 5), wrapped.rows(table, 5, 6), 1)


def _listed(wrapped: WrappedNetwork, decode: str) -> _Decoded:
    graph, shape = wrapped.graph, wrapped.values[0].shape
    height = shape[-2] if decode == "yolov8" else shape[-1]
    if decode == "yolov8":
        table = graph.add("Reshape", wrapped.outputs[0], [height, -1])
    else:
        table = wrapped.columns(wrapped.outputs[0], height)
    if decode == "corners":
        score = wrapped.rows(table, 4, 5)
        label = wrapped.rows(table, 5, 6) if height == 6 else graph.add("Mul", score, 0.0)
        return _Decoded(score, wrapped.rows(table, 0, 4), label, None if height == 6 else 1)
    first_class = 4 if decode == "yolov8" else 5
    classes = wrapped.rows(table, first_class, height)
    score = graph.add("ReduceMax", classes, [0])
    if decode == "yolov5":
        score = graph.add("Mul", score, wrapped.rows(table, 4, 5))
    centres, halves = wrapped.rows(table, 0, 2), graph.add("Mul", wrapped.rows(table, 2, 4), 0.5)
    low, high = graph.add("Sub", centres, halves), graph.add("Add", centres, halves)
    corners = graph.add("Concat", low, high, axis=0)
    label = graph.add("Cast", graph.add("ArgMax", classes, axis=0), to=TensorProto.FLOAT)
    return _Decoded(score, corners, label, height - first_class)


def _stored_labels(source: SourceModel) -> tuple[str, ...]:
    """Ultralytics keeps them in the metadata, as a Python dictionary by class number."""
    try:
        names = ast.literal_eval(source.metadata("names") or "{}")
        return tuple(str(names[number]) for number in range(len(names)))
    except (ValueError, SyntaxError, TypeError, LookupError):
        raise UserError("its `names` metadata cannot be read: give the classes as --labels") from None


def _implausible(
    candidates: np.ndarray, decode: str, others: list[str], other_unit: float
) -> FailedCheck | None:
    """A wrong decoding runs as well as the right one, so only its results give it away.

    `others` are the decodings that also fit, and `other_unit` is how many times larger the boxes would be
    with --normalised-boxes switched.
    """
    check_finite(candidates)
    scores, sizes = candidates[0], candidates[3:5] - candidates[1:3]
    advice = f"Try --decode {' or '.join(others)}" if others else "No other --decode fits its output"
    if (outside := max(-scores.min(), scores.max() - 1)) > 1e-3:
        span = f"its scores run from {scores.min():.3g} to {scores.max():.3g}, not from 0 to 1"
        return FailedCheck(f"read as {decode}, {span}. {advice}", float(outside))
    sizes = sizes[:, scores > 0]
    if not sizes.size:
        return None
    if (turned := float(np.mean((sizes < 0).any(axis=0)))) > 0.5:
        finding = f"read as {decode}, {turned:.0%} of its boxes end before they start"
        return FailedCheck(f"{finding}. {advice}", turned)
    if _is_plausible_size(typical := float(np.median(sizes))):
        return None
    finding = f"read as {decode}, its boxes are {typical:.3g} px wide"
    if _is_plausible_size(typical * other_unit):
        return FailedCheck(f"{finding}. Check --normalised-boxes", typical)
    raise UserError(
        f"{finding}, and it was not saved. They make no sense as pixels or as shares of its input, so they "
        f"may be offsets from a grid: make their decoding part of the network. {advice}"
    )


def _is_plausible_size(px: float) -> bool:
    return 2 < px < max(FAN_SHAPE)
