"""Painting frames into a patch."""

from functools import cached_property

import numpy as np

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.raster import Grid, Raster
from edge.kernels.paint import develop, paint
from edge.mapping.lighting import SEABED_LEVEL, Lighting
from edge.mapping.look_counter import LookCounter
from edge.mapping.patch import Patch, PatchImage
from edge.stages.fan import detailed_shape, seabed_table, thinned

_MARGIN = 0.3  # how far the view may move within a patch, as a share of the far range
_MOST_ZOOM = 1.25


class PatchBuilder:
    """Paints frames into a new patch, on a canvas with room for the sonar to move. Poses are the patch's."""

    def __init__(self, number: int, segment: int, pose: Pose, first: Frame) -> None:
        scale, far, outline = _metres_per_px(first), first.geometry.range_end, footprint(first)
        # A short window far off has small pixels.
        margin = min(_MARGIN * far, scale * detailed_shape(first.geometry)[0] / 2)
        top, left = (outline.max(axis=0) + margin).tolist()
        shape = np.ceil((np.ptp(outline, axis=0) + 2 * margin) / scale).astype(int)
        self._grid = Grid(top, left, scale)
        self._canvas = np.zeros((2, *shape), np.float32)
        self._look_counter = LookCounter(self._grid, shape)
        dive, surface, scaled = first.aiding.dive, first.aiding.surface, Ground.under(first).altitude > 0
        self.patch = Patch(
            number, segment, pose, far, self._grid, 0, 0, dive, surface, scaled, textured=False
        )
        # The part of the canvas that has been painted. In open water it stays one unseen pixel.
        self._low, self._high = shape // 2, shape // 2 + 1
        self._crop()

    def holds(self, frame: Frame, pose: Pose) -> bool:
        low, high = self._bounds(frame, pose)
        in_scale = 1 / _MOST_ZOOM < _metres_per_px(frame) / self._grid.metres_per_px < _MOST_ZOOM
        return in_scale and low.min() >= 0 and bool(np.all(high <= self._canvas.shape[1:]))

    def paint(self, frame: Frame, pose: Pose, lighting: Lighting, travel: float) -> None:
        """`travel` is since the last frame."""
        low, high = self._bounds(frame, pose)
        bounds = np.concatenate([low.clip(0), np.minimum(high, self._canvas.shape[1:])])
        frame = thinned(frame, detailed_shape(frame.geometry)[0])
        to_sonar = pose.inverse().matrix() @ self._grid.matrix / frame.geometry.range_step
        polar = seabed_table(frame).polar
        paint(self._canvas, to_sonar, polar, *lighting(frame, travel), (*bounds.tolist(),))
        self._look_counter.add(frame, to_sonar, polar, bounds)
        self._low = np.minimum(self._low, bounds[:2])
        self._high = np.maximum(self._high, bounds[2:])
        self._crop()
        for made in ("image", "looks"):
            vars(self).pop(made, None)

    @cached_property
    def image(self) -> PatchImage:
        (top, left), shape = self._low.tolist(), self._high - self._low
        image = PatchImage(np.empty(shape, np.uint8), np.empty(shape, np.uint8))
        develop(self._canvas, top, left, SEABED_LEVEL, *image)
        return image

    @cached_property
    def looks(self) -> Raster:
        return self._look_counter.within(np.concatenate([self._low, self._high]))

    def _crop(self) -> None:
        self.patch.grid = Grid(*self._grid.corner(*self._low.tolist()), self._grid.metres_per_px)
        self.patch.rows, self.patch.columns = (self._high - self._low).tolist()

    def _bounds(self, frame: Frame, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """The first and end (row, column) of a box around the frame's footprint."""
        outline = (self._grid.corner(0, 0) - pose.apply(footprint(frame))) / self._grid.metres_per_px
        return np.floor(outline.min(axis=0)).astype(int) - 1, np.ceil(outline.max(axis=0)).astype(int) + 1


def footprint(frame: Frame) -> np.ndarray:
    return seabed_table(frame).outline * frame.geometry.range_step


def _metres_per_px(frame: Frame) -> float:
    return seabed_table(frame).steps_per_px * frame.geometry.range_step
