"""Where an image lies on a plane. Every image here is laid out alike: x is up, and y is left."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.core.pose import Pose


@dataclass(frozen=True)
class Grid:
    """The place and scale of an image's pixels, in some frame of reference."""

    top: float  # x at the upper edge
    left: float  # y at the left edge
    metres_per_px: float

    @staticmethod
    def in_mosaic(first: np.ndarray, metres_per_px: float) -> "Grid":
        """It starts at that row and column of a mosaic, whose pixels count from its segment's origin."""
        top, left = (-first * metres_per_px).tolist()
        return Grid(top, left, metres_per_px)

    @cached_property
    def matrix(self) -> np.ndarray:
        """From (column, row, 1) of a pixel's centre to (x, y, 1)."""
        side = self.metres_per_px
        return np.array([[0, -side, self.top - side / 2], [-side, 0, self.left - side / 2], [0, 0, 1]])

    def places(self, pixels: np.ndarray) -> np.ndarray:
        """Rows of (column, row), counted from the first pixel's centre, as rows of (x, y)."""
        return pixels @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def corner(self, row: float, column: float) -> tuple[float, float]:
        """(x, y) of a pixel's top left corner."""
        return self.top - row * self.metres_per_px, self.left - column * self.metres_per_px

    def warp_onto(self, other: "Grid", pose: Pose) -> np.ndarray:
        """The affine warp from these pixels to the other's, when this frame lies at `pose` in that one."""
        return (np.linalg.inv(other.matrix) @ pose.matrix() @ self.matrix)[:2]

    def holding(self, image: np.ndarray) -> "Raster":
        return Raster(self.top, self.left, self.metres_per_px, image)


@dataclass(frozen=True)
class Raster(Grid):
    """An image on its grid."""

    image: np.ndarray
