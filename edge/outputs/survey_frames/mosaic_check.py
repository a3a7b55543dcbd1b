"""Telling whether a frame shows what the survey painted of it, for inputs whose times prove nothing."""

import cv2
import numpy as np

from edge.core.frame import Frame
from edge.core.ground import Ground
from edge.core.pose import Pose
from edge.core.raster import Grid
from edge.mapping.patch import PatchImage

_SHAPE = 128, 64  # ranges and beams, at which the two are compared
_FINE, _COARSE = 1.0, 5.0  # in those cells. Speckle is finer, and lighting coarser.
_LEAST_PAINTED = 0.25  # of the frame


def likeness(frame: Frame, pose: Pose, grid: Grid, image: PatchImage) -> float | None:
    """The correlation of a frame's texture with its patch's. None where too little was painted to tell."""
    geometry = frame.geometry
    rows, beams = ((np.arange(2 * count) + 0.5) / (2 * count) for count in _SHAPE)
    ranges = geometry.range_start + rows * (geometry.range_end - geometry.range_start)
    bearings = np.interp(beams, np.linspace(0, 1, len(geometry.bearings)), geometry.bearings)
    places = pose.apply(Ground.under(frame).places(ranges[:, None], bearings))
    painted, theirs, ours = (
        cv2.resize(each.astype(np.float32), _SHAPE[::-1], interpolation=cv2.INTER_AREA)
        for each in (
            (pixels_of(image.log_weight, grid, places) > 0) & (ranges[:, None] > Ground.under(frame).height),
            pixels_of(image.levels, grid, places),
            frame.samples,
        )
    )
    if np.mean(mask := painted > 0.99) < _LEAST_PAINTED:
        return None
    ours, theirs = (_texture(each, mask.astype(np.float32))[mask] for each in (ours, theirs))
    return float(ours @ theirs / max(float(np.linalg.norm(ours) * np.linalg.norm(theirs)), 1e-9))


def pixels_of(image: np.ndarray, grid: Grid, places: np.ndarray) -> np.ndarray:
    """An image's values at rows and columns of places, and 0 outside it."""
    back = np.linalg.inv(grid.matrix)
    pixels = (places @ back[:2, :2].T + back[:2, 2]).astype(np.float32)
    return cv2.remap(image, pixels[..., 0], pixels[..., 1], cv2.INTER_NEAREST)


def _texture(levels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    fine, coarse = (
        cv2.GaussianBlur(levels * mask, (0, 0), sigma) / cv2.GaussianBlur(mask, (0, 0), sigma).clip(1e-6)
        for sigma in (_FINE, _COARSE)
    )
    texture = (fine - coarse) * mask
    # What runs along a whole range or beam is the sonar's own pattern, whatever the seabed.
    for axis in (0, 1):
        texture -= mask * texture.sum(axis, keepdims=True) / mask.sum(axis, keepdims=True).clip(1)
    return texture
