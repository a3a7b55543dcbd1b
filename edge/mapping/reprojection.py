"""Carrying what was mapped under one altitude and tilt to where it lies under another."""

import math

import cv2
import numpy as np

from edge.core.frame import Geometry
from edge.core.ground import Ground
from edge.core.pose import Pose, rigid_fit
from edge.core.raster import Grid, Raster
from edge.mapping.lighting import SEABED_LEVEL
from edge.mapping.patch import Patch, PatchImage

_RANGES, _BEARINGS = 24, 5  # of the spots of seabed that a motion is fitted to
_STRIDE = 4  # pixels of a patch, between which its smooth warp is interpolated
_STEEPEST = math.radians(60)  # steeper ranges show little texture, and move far with the altitude


def reprojected_places(places: np.ndarray, old: Ground, new: Ground) -> np.ndarray:
    """Places in the sonar's frame, with (x, y) on the last axis. They keep their ranges and bearings."""
    return new.places(*old.looks(places))


def reprojected_motion(
    motion: Pose, old: Ground, new: Ground, geometry: Geometry, later: tuple[Ground, Ground] | None = None
) -> Pose:
    """What the tracker would have measured between two overlapping views.

    `later` is the second view's old and new ground, where they differ from the first's.
    """
    halfway = Pose(*(part / 2 for part in motion))
    spots = halfway.apply(_spots(old, new, geometry, margin=math.hypot(motion.x, motion.y) / 2))
    ours = reprojected_places(spots, old, new) @ (1, 1j)
    theirs = reprojected_places(motion.inverse().apply(spots), *(later or (old, new))) @ (1, 1j)
    return rigid_fit(theirs, ours)


def reprojected_patch(
    patch: Patch, image: PatchImage, seen_from: Pose, old: Ground, new: Ground, geometry: Geometry
) -> tuple[Grid, PatchImage]:
    """The patch drawn again, as if all of it had been seen from `seen_from`, a pose in it as it was.

    Its frame of reference is still its first sonar frame, and its pixels keep their size.
    """
    moved, side = reprojected_motion(seen_from, old, new, geometry), patch.grid.metres_per_px
    seen = np.argwhere(image.log_weight)[:, ::-1]
    if not len(seen):
        return patch.grid, image
    contours, _ = cv2.findContours(image.log_weight, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    sample = patch.grid.places(np.vstack([cv2.convexHull(np.vstack(contours)).reshape(-1, 2), seen[::97]]))
    ranges, bearings = old.looks(seen_from.inverse().apply(sample))
    # A wide fan's patch reaches abeam, where a beam never meets the seabed and its nearest place is far off.
    reach = moved.apply(new.places(ranges, bearings).clip(-ranges[:, None], ranges[:, None]))
    top, left = (reach.max(axis=0) + side).tolist()
    grid = Grid(top, left, side)
    rows, columns = np.ceil(np.ptp(reach, axis=0) / side).astype(int) + 2
    coarse = (np.arange(-1, count // _STRIDE + 2) * _STRIDE + (_STRIDE - 1) / 2 for count in (columns, rows))
    places = moved.inverse().apply(grid.places(np.dstack(np.meshgrid(*coarse))))
    pixels = _pixels_at(reprojected_places(places, new, old), seen_from, patch.grid)
    across, down, ahead = (
        cv2.resize(each.astype(np.float32), None, fx=_STRIDE, fy=_STRIDE)[_STRIDE:, _STRIDE:][:rows, :columns]
        for each in (pixels[..., 0], pixels[..., 1], places[..., 0])
    )
    across[ahead < new.nadir] = -1  # what lies behind has the ranges of what lies ahead
    levels = cv2.remap(image.levels, across, down, cv2.INTER_LINEAR, borderValue=SEABED_LEVEL)
    return grid, PatchImage(levels, cv2.remap(image.log_weight, across, down, cv2.INTER_NEAREST))


def reprojected_looks(
    patch: Patch, looks: Raster, seen_from: Pose, old: Ground, new: Ground, geometry: Geometry
) -> Raster:
    """The same for its looks, once the patch has its new grid."""
    moved = reprojected_motion(seen_from, old, new, geometry)
    grid = Grid(patch.grid.top, patch.grid.left, looks.metres_per_px)
    counts = np.ceil(np.multiply((patch.columns, patch.rows), patch.grid.metres_per_px / grid.metres_per_px))
    places = moved.inverse().apply(grid.places(np.dstack(np.meshgrid(*map(np.arange, counts)))))
    pixels = _pixels_at(reprojected_places(places, new, old), seen_from, looks).astype(np.float32)
    pixels[places[..., 0] < new.nadir] = -1
    return grid.holding(cv2.remap(looks.image, pixels[..., 0], pixels[..., 1], cv2.INTER_NEAREST))


def _pixels_at(places: np.ndarray, sonar: Pose, grid: Grid) -> np.ndarray:
    """The (column, row) of places in the frame of a sonar, whose pose is in the grid's."""
    back = np.linalg.inv(grid.matrix) @ sonar.matrix()
    return places @ back[:2, :2].T + back[:2, 2]


def _spots(old: Ground, new: Ground, geometry: Geometry, margin: float) -> np.ndarray:
    """Places spread over the view as the tracker's pixels are, `margin` short of its near and far ends."""
    near = max(geometry.range_start, max(old.height, new.height) / math.sin(_STEEPEST))
    ends = old.places(np.array([min(near, geometry.range_end), geometry.range_end]), 0.0)[:, 0]
    margin = min(margin, (ends[1] - ends[0]) / 3)
    squares = np.linspace((ends[0] + margin) ** 2, (ends[1] - margin) ** 2, _RANGES)
    ranges, _ = old.looks(np.outer(np.sqrt(squares), (1, 0)))
    bearings = np.linspace(geometry.bearings[0], geometry.bearings[-1], _BEARINGS + 2)[1:-1]
    return old.places(ranges[:, None], bearings).reshape(-1, 2)
