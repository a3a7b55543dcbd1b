"""Mosaic tiles, as the vehicle and its subscribers both handle them. 0 is where the sonar has not looked."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

TILE = 256
ZOOM_LEVELS = 8  # each has half the resolution of the one before
COVERAGE_TILE = 32  # pixels a side, over the same ground as a tile of the mosaic
# In a coverage tile: ground that was in the footprint, but not seen. Each frame that sees it adds one.
UNSEEN, SEEN_MOST = 1, 255


class TileKey(NamedTuple):
    """Which tile of which segment's mosaic."""

    segment: int
    row: int
    column: int

    @property
    def parent(self) -> "TileKey":
        return TileKey(self.segment, self.row // 2, self.column // 2)

    @property
    def children(self) -> list[list["TileKey"]]:
        """The two rows of two that it covers, one level below."""
        rows, columns = (range(2 * at, 2 * at + 2) for at in self[1:])
        return [[TileKey(self.segment, row, column) for column in columns] for row in rows]


def png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def jpeg(image: np.ndarray, quality: int, smallest: bool = False) -> bytes:
    """The `smallest` file takes three times as long to make."""
    options = cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, int(smallest)
    return cv2.imencode(".jpg", image, options)[1].tobytes()


def decoded(stored: bytes | None) -> np.ndarray:
    """Nothing gives a blank tile."""
    if not stored:
        return np.zeros((TILE, TILE), np.uint8)
    if (image := cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
        raise ValueError("a stored picture is damaged")
    return image


def zoomed_out(key: TileKey, below: Callable[[TileKey], np.ndarray]) -> np.ndarray:
    """A tile from the four of the level below it."""
    return shrunk(np.block([list(map(below, row)) for row in key.children]), TILE)


def shrunk(picture: np.ndarray, side: int) -> np.ndarray:
    """Unseen pixels do not darken their neighbours."""
    levels, seen = (
        cv2.resize(each.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
        for each in (picture, picture > 0)
    )
    return cv2.convertScaleAbs(levels / np.maximum(seen, np.float32(1e-9)))


def square_at(
    tile: Callable[[TileKey], np.ndarray], segment: int, row: float, column: float, side: int
) -> np.ndarray:
    """Part of a mosaic, at most two tiles wide, about a place that is given in its pixels."""
    top, left = int(row // TILE) - 1, int(column // TILE) - 1
    keys = ([TileKey(segment, down, at) for at in range(left, left + 3)] for down in range(top, top + 3))
    around = np.block([[tile(key) for key in line] for line in keys])
    return cv2.getRectSubPix(around, (side, side), (column - left * TILE - 0.5, row - top * TILE - 0.5))
