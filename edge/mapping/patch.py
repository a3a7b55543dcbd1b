"""A patch: a short run of frames painted into one picture. Poses barely drift within it, so it is rigid."""

from typing import NamedTuple

import msgspec
import numpy as np

from edge.core.frame import Frame
from edge.core.pose import Pose
from edge.kernels.paint import STEP_OF_ONE, STEPS_AN_OCTAVE, develop, paint
from edge.mapping.lighting import SEABED_LEVEL, Lighting
from edge.stages.fan import FAN_SHAPE, pixels_to_sonar, seabed_table, thinned

_MARGIN = 0.3  # how far the view may move within a patch, as a share of the far range
_MOST_ZOOM = 1.25


class Patch(msgspec.Struct):
    """Its frame of reference is that of its first sonar frame."""

    number: int
    segment: int
    pose: Pose
    far: float  # the range of its frames, to which tolerances are scaled
    metres_per_px: float
    top: float = 0.0  # x at its picture's upper edge
    left: float = 0.0  # y at the left edge
    rows: int = 0
    columns: int = 0

    @property
    def to_own(self) -> np.ndarray:
        return pixels_to_sonar(self.top, self.left, self.metres_per_px)

    @property
    def corners(self) -> np.ndarray:
        reach = np.array([(0, 0), (0, 1), (1, 1), (1, 0)]) * (self.rows, self.columns)
        return (self.top, self.left) - reach * self.metres_per_px

    @property
    def middle(self) -> Pose:
        half = self.metres_per_px / 2
        return Pose(self.top - self.rows * half, self.left - self.columns * half)


class PatchImage(NamedTuple):
    levels: np.ndarray
    log_weight: np.ndarray  # of each pixel's looks, on a log scale. 0 is unseen.


def weight_table(power: float) -> np.ndarray:
    """A table from `PatchImage.log_weight` to weights, raised to `power`."""
    steps = np.arange(256)
    return (2 ** (power * (steps - STEP_OF_ONE) / STEPS_AN_OCTAVE) * (steps > 0)).astype(np.float32)


class PatchBuilder:
    """The patch that is being painted."""

    def __init__(self, number: int, segment: int, pose: Pose, first: Frame) -> None:
        pitch, far = _pitch(first), first.geometry.range_end
        self.patch = Patch(number=number, segment=segment, pose=pose, far=far, metres_per_px=pitch)
        outline = footprint(first)
        margin = min(_MARGIN * far, pitch * FAN_SHAPE[0] / 2)  # a short window far off has small pixels
        self._corner = outline.max(axis=0) + margin
        shape = np.ceil((np.ptp(outline, axis=0) + 2 * margin) / pitch).astype(int)
        self._canvas = np.zeros((2, *shape), np.float32)
        self._low, self._high = shape, np.zeros(2, int)

    def holds(self, frame: Frame, pose: Pose) -> bool:
        low, high = self._bounds(frame, pose)
        in_scale = 1 / _MOST_ZOOM < _pitch(frame) / self.patch.metres_per_px < _MOST_ZOOM
        return in_scale and low.min() >= 0 and bool(np.all(high <= self._canvas.shape[1:]))

    def paint(self, frame: Frame, pose: Pose, lighting: Lighting, travel: float) -> None:
        """`pose` is in the patch's frame, and `travel` is since the last frame."""
        low, high = self._bounds(frame, pose)
        frame, patch = thinned(frame, FAN_SHAPE[0]), self.patch
        to_sonar = pose.inverse().matrix() @ pixels_to_sonar(
            self._corner[0], self._corner[1], patch.metres_per_px
        )
        polar, step = seabed_table(frame).polar, frame.geometry.range_step
        bounds = np.concatenate([low.clip(0), np.minimum(high, self._canvas.shape[1:])])
        paint(self._canvas, to_sonar / step, polar, *lighting(frame, travel), tuple(bounds.tolist()))
        self._low, self._high = np.minimum(self._low, bounds[:2]), np.maximum(self._high, bounds[2:])
        patch.top, patch.left = (self._corner - self._low * patch.metres_per_px).tolist()
        patch.rows, patch.columns = (self._high - self._low).tolist()

    def picture(self) -> PatchImage:
        (top, left), shape = self._low.tolist(), self._high - self._low
        picture = PatchImage(np.empty(shape, np.uint8), np.empty(shape, np.uint8))
        develop(self._canvas, top, left, SEABED_LEVEL, *picture)
        return picture

    def _bounds(self, frame: Frame, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """The first and end (row, column) of a box around the frame's footprint."""
        outline = (self._corner - pose.apply(footprint(frame))) / self.patch.metres_per_px
        return np.floor(outline.min(axis=0)).astype(int) - 1, np.ceil(outline.max(axis=0)).astype(int) + 1


def footprint(frame: Frame) -> np.ndarray:
    return seabed_table(frame).outline * frame.geometry.range_step


def _pitch(frame: Frame) -> float:
    return seabed_table(frame).pitch * frame.geometry.range_step
