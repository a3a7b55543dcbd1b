"""The mosaic of one segment: square tiles, made as the sonar reaches them, in any direction.

It is laid out like a fan image. Pixel (row, column) has its top left corner at x = -row × metres_per_px,
y = -column × metres_per_px, and both can be negative.
"""

import math
from itertools import product

import cv2
import numpy as np

from edge.frame import Frame
from edge.kernels.paint import LEVEL_SCALE, paint
from edge.pose import Pose
from edge.stages.fan import FAN_SHAPE, seabed_table, thinned

TILE = 256
_FEATHER = 0.12  # the share of the beams, and of the range, over which a frame fades toward its edge

TileKey = tuple[int, int]


class Mosaic:
    def __init__(self, first: Frame) -> None:
        first = thinned(first, FAN_SHAPE[0])
        self.metres_per_px = seabed_table(first).pitch * first.geometry.range_step
        self.tiles: dict[TileKey, np.ndarray] = {}

    def add(self, frame: Frame, pose: Pose) -> list[TileKey]:
        """Blend a frame in, and return the tiles that changed."""
        frame = thinned(frame, FAN_SHAPE[0])
        table, step = seabed_table(frame), frame.geometry.range_step
        bearings = np.array([frame.geometry.bearings[0], 0, frame.geometry.bearings[-1]])
        directions = np.column_stack([np.cos(bearings), np.sin(bearings)])
        outline = self.to_pixels(
            pose.apply(step * np.vstack([table.near * directions, table.top * directions]))
        )
        bulge = table.top * step * (1 - math.cos(np.abs(bearings).max() / 2)) / self.metres_per_px + 1
        low, high = (
            np.floor(outline.min(axis=0) - bulge).astype(int),
            np.ceil(outline.max(axis=0) + bulge).astype(int),
        )
        weights = _row_weights(frame.samples), _feather(frame.samples.shape[1])
        to_sonar = pose.inverse().matrix()[:2] / step
        changed = []
        for row, column in product(
            *(range(a // TILE, b // TILE + 1) for a, b in zip(low, high, strict=True))
        ):
            corner = np.array([row, column]) * TILE
            (top, left), (bottom, right) = np.clip([low - corner, high - corner], 0, TILE).tolist()
            to_map = np.vstack([-self.metres_per_px * np.column_stack([np.eye(2), corner + 0.5]), [0, 0, 1]])
            tile = self.tiles.get((row, column))
            if tile is None:
                tile = np.zeros((TILE, TILE, 2), np.uint16)
            if paint(
                tile, to_sonar @ to_map, (top, bottom, left, right), table.polar, frame.samples, *weights
            ):
                self.tiles[row, column] = tile
                changed.append((row, column))
        return changed

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """(x, y) points as (row, column)."""
        return -points / self.metres_per_px

    def picture(self, key: TileKey) -> np.ndarray:
        """A tile in grey levels. 0 is kept for where the sonar has not looked."""
        mean, weight = cv2.split(self.tiles[key])
        return np.maximum(cv2.convertScaleAbs(mean, alpha=1 / LEVEL_SCALE), weight > 0)


def _feather(length: int) -> np.ndarray:
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.minimum(from_edge / (_FEATHER * length), 1) ** 2


def _row_weights(samples: np.ndarray) -> np.ndarray:
    """Ranges that the vertical beam misses show only noise, and must not wash out a well-lit look."""
    levels = cv2.blur(samples.mean(axis=1), (1, len(samples) // 16 | 1)).ravel()
    return np.exp((levels - levels.max()) / 30) * _feather(len(samples))
