"""Counting the frames of a patch that saw each cell of its ground."""

import numpy as np

from edge.core.frame import Frame
from edge.core.raster import Grid, Raster
from edge.core.tiles import SEEN_MOST, UNSEEN
from edge.kernels.looks import count_looks
from edge.kernels.scan import Polar
from edge.mapping.visibility import seen_cells

_CELL = 6  # of the patch's pixels a side
_TO_CANVAS = np.linalg.inv(Grid(0, 0, 1).matrix) @ Grid(0, 0, _CELL).matrix
# Of the frames that had a cell in their footprint. Otherwise a few mistakes in a long look fill any shadow.
_LEAST_SHARE = 1 / 3


class LookCounter:
    """Counts looks on a coarse grid over a patch's canvas."""

    def __init__(self, canvas: Grid, shape: np.ndarray) -> None:
        self._grid = Grid(canvas.top, canvas.left, canvas.metres_per_px * _CELL)
        self._counts = np.zeros((2, *-(-shape // _CELL)), np.uint32)

    def add(self, frame: Frame, to_sonar: np.ndarray, polar: Polar, bounds: np.ndarray) -> None:
        """The arguments are those with which the frame is painted on the canvas."""
        count_looks(self._counts, to_sonar @ _TO_CANVAS, polar, seen_cells(frame), _cells_about(bounds))

    def within(self, bounds: np.ndarray) -> Raster:
        """The looks in a box of the canvas, with a coverage tile's values."""
        top, left, bottom, right = _cells_about(bounds)
        missed, seen = self._counts[:, top:bottom, left:right]
        looks = seen * (seen >= _LEAST_SHARE * (seen + missed)) + UNSEEN * (seen + missed > 0)
        image = np.minimum(looks, SEEN_MOST).astype(np.uint8)
        return Raster(*self._grid.corner(top, left), self._grid.metres_per_px, image)


def _cells_about(bounds: np.ndarray) -> tuple[int, int, int, int]:
    top, left, bottom, right = bounds.tolist()
    return top // _CELL, left // _CELL, -(-bottom // _CELL), -(-right // _CELL)
