"""Exporting a matcher: two images in, and matched points or a coarse confidence matrix out."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from onnx import TensorProto

from edge.core.config import Settings
from edge.engines.cpu import CpuBackend
from edge.engines.roles import DENOISER
from edge.stages.denoise import Denoiser
from edge.stages.match import matcher_view, rigid_motion
from edge.util.errors import UserError
from edge.validation.matching import LOST_PX, pose_error_px
from export.matches import agreement
from export.request import Exported
from export.source import SourceModel, shown
from export.trial_images import trial_pings
from export.wrapping import WrappedNetwork

_LAYOUTS = (
    "A matcher gives 1 × cells × cells of confidence, or two lists of points (matches × 2) that are matched "
    "row by row and their confidence, or matches × 4 or 5"
)


def export_matcher(source: SourceModel) -> Exported:
    source.expect(2, "matcher")
    first, second = trial_pings()
    denoise = Denoiser(CpuBackend(2), DENOISER.reference(Settings()))
    fans = matcher_view(denoise(first.frame)), matcher_view(denoise(second.frame))
    wrapped = WrappedNetwork(source, [fan.image for fan in fans], border_level=0)
    shapes = [value.shape for value in wrapped.values]
    read: Callable[[list[np.ndarray]], np.ndarray]
    if cell := _cell_px(shapes[0], wrapped):
        confidence, points = _from_matrix(wrapped, cell)
        form = f"a confidence matrix of {cell} px cells"
        read = partial(_read_matrix, _cell_centres(wrapped, cell))
    elif shapes[0][-1:] in ((4,), (5,)) or _are_two_lists(shapes):
        confidence, points = _from_points(wrapped)
        form = "matched points"
        read = _read_points
    else:
        raise UserError(f"its outputs are {', '.join(map(shown, shapes))}. {_LAYOUTS}")
    rows = [confidence, wrapped.in_fan_pixels(points, 2)]
    model, matches, _ = wrapped.finished(rows, "matches", "matcher")

    def sources_matches(images: list[np.ndarray]) -> np.ndarray:
        table = read(source.run(*images))[: wrapped.most_rows]
        zoom, corner, _ = wrapped.letterbox
        return np.column_stack([table[:, 0], (table[:, 1:] - np.tile(corner, 2)) / np.tile(zoom, 2)])

    same = agreement(matches.T, sources_matches, wrapped.images)
    motion, truth = rigid_motion(matches, *fans), first.pose.inverse() @ second.pose
    error = pose_error_px(motion, truth, fans[0]) if motion else math.inf
    if error > LOST_PX:
        found = f"a pose {error:.0f} px from the truth (over {LOST_PX:g})" if motion else "no pose"
        raise UserError(
            f"read as {form}, it finds {found} on a simulated pair of frames, and was not saved. "
            + _advice(wrapped)
        )
    facts = {"Output": form, "Pose on a simulated pair": f"{error:.1f} px from the truth"}
    return Exported(model, facts | wrapped.facts() | {"Difference": str(same)})


def _advice(wrapped: WrappedNetwork) -> str:
    """For a matcher that finds no pose, or a wrong one."""
    if any(value.dtype.kind in "iu" for value in wrapped.values[2:]):
        return f"It also gives indices, so its lists seem to be keypoints that are not yet paired. {_LAYOUTS}"
    return (
        "Its points must be (x, y) in its input's pixels, the first image's first, with a confidence over 0. "
        "If they are, check that --input-scale, --mean and --std are as in training"
    )


def _are_two_lists(shapes: list[tuple[int, ...]]) -> bool:
    points = [shape for shape in shapes[:2] if shape[-1:] == (2,)]
    return len(points) == 2 and math.prod(points[0]) == math.prod(points[1])


def _cell_px(shape: tuple[int, ...], wrapped: WrappedNetwork) -> int | None:
    """The side of the cells that a confidence matrix of this shape would pair."""
    if len(shape) not in (2, 3) or shape[-1] != shape[-2] or shape[-1] <= 5:
        return None
    return next((side for side in range(2, 65) if (wrapped.letterbox.size // side).prod() == shape[-1]), None)


def _cell_centres(wrapped: WrappedNetwork, cell: int) -> np.ndarray:
    """A row of x and a row of y."""
    return (np.indices(wrapped.letterbox.size[::-1] // cell).reshape(2, -1)[::-1] + 0.5) * cell


def _from_matrix(wrapped: WrappedNetwork, cell: int) -> tuple[str, str]:
    """Each cell of the first image is matched with the likeliest in the second."""
    graph, centres = wrapped.graph, _cell_centres(wrapped, cell)
    matrix = graph.add("Reshape", wrapped.outputs[0], [centres.shape[1]] * 2)
    theirs = graph.add("Gather", centres, graph.add("ArgMax", matrix, axis=1, keepdims=0), axis=1)
    confidence = graph.add("Reshape", graph.add("ReduceMax", matrix, [1]), [1, -1])
    return confidence, graph.add("Concat", centres, theirs, axis=0)


def _from_points(wrapped: WrappedNetwork) -> tuple[str, str]:
    graph, values, width = wrapped.graph, wrapped.values, wrapped.values[0].shape[-1]
    # Pixels may come as whole numbers, and so may a list that is no confidence at all.
    outputs = [graph.add("Cast", name, to=TensorProto.FLOAT) for name in wrapped.outputs]
    parts = [graph.add("Reshape", name, [-1, width]) for name in outputs[: 2 if width == 2 else 1]]
    if _has_confidence_list(values):
        parts.append(graph.add("Reshape", outputs[2], [-1, 1]))
    elif width != 5:  # all are then trusted alike
        zeros = graph.add("Mul", graph.add("Slice", parts[0], [0], [1], [1]), 0.0)
        parts.append(graph.add("Add", zeros, 1.0))
    table = wrapped.columns(graph.add("Concat", *parts, axis=1), 5)
    # Points count from pixel centres, and ours from pixel edges.
    return wrapped.rows(table, 4, 5), graph.add("Add", wrapped.rows(table, 0, 4), 0.5)


def _has_confidence_list(outputs: list[np.ndarray]) -> bool:
    return outputs[0].shape[-1] == 2 and len(outputs) > 2 and outputs[2].size == outputs[0].size // 2


def _read_matrix(centres: np.ndarray, outputs: list[np.ndarray]) -> np.ndarray:
    """The reference for `_from_matrix`: a row for each match, of its confidence and its two points."""
    matrix = outputs[0].reshape(centres.shape[1], -1)
    return np.column_stack([matrix.max(axis=1), centres.T, centres.T[matrix.argmax(axis=1)]])


def _read_points(outputs: list[np.ndarray]) -> np.ndarray:
    """The same for `_from_points`."""
    width = outputs[0].shape[-1]
    table = np.hstack([each.reshape(-1, width) for each in outputs[: 2 if width == 2 else 1]])
    confidence = table[:, 4] if width == 5 else np.ones(len(table))
    if _has_confidence_list(outputs):
        confidence = outputs[2].ravel()
    return np.column_stack([confidence, table[:, :4] + 0.5])
