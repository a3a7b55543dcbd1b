"""The parts of the pose graph: patches, and the constraints between them."""

from typing import NamedTuple

import msgspec
import numpy as np

from edge.core.pose import Pose
from edge.core.raster import Grid

VIEW_MIDDLE = 0.7  # in far ranges ahead of the sonar: about where it sees the seabed best


class Patch(msgspec.Struct):
    """A short run of frames painted into one image. Poses barely drift within it, so it is rigid."""

    number: int
    segment: int
    pose: Pose  # of its first sonar frame, which is its frame of reference
    far: float  # the range of its frames, to which tolerances are scaled
    grid: Grid
    rows: int = 0
    columns: int = 0

    @property
    def corners(self) -> np.ndarray:
        return np.array([self.grid.corner(row, at) for row in (0, self.rows) for at in (0, self.columns)])

    @property
    def middle(self) -> Pose:
        return Pose(*self.grid.corner(self.rows / 2, self.columns / 2))

    @property
    def centre(self) -> tuple[float, float]:
        """Its middle, in its segment."""
        return (self.pose @ self.middle)[:2]


class PatchImage(NamedTuple):
    """What has been painted on a patch."""

    levels: np.ndarray
    log_weight: np.ndarray  # of each pixel's looks. 0 is unseen.


class Constraint(NamedTuple):
    """A measured motion from one patch to another."""

    first: int
    second: int
    motion: Pose  # the second's pose in the first's frame
    # Where on the seabed it was measured, in the first's frame. At the sonar, sway and yaw would trade.
    place: tuple[float, float]
    shift_sigma: float
    yaw_sigma: float
    travel: float  # as much as would drift by as much
    closes: bool  # whether it comes from recognising a place, and so could be wrong
