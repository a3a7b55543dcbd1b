"""Where mosaic tiles are kept: the latest ones ready to paint, and the rest compressed."""

from collections import OrderedDict
from collections.abc import Hashable

import cv2
import numpy as np

from edge.kernels.paint import LEVEL_SCALE, MAX_WEIGHT

TILE = 256
OPEN_TILES = 64  # several times the largest footprint
_WEIGHT_STEP = MAX_WEIGHT // 24


class TileStore:
    def __init__(self) -> None:
        self._open: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._packed: dict[Hashable, np.ndarray] = {}

    def get(self, key: Hashable) -> np.ndarray:
        """The tile as (row, column, mean and weight), or a blank one. `put` it back once it is changed."""
        if key in self._open:
            return self._open[key]
        if key not in self._packed:
            return np.zeros((TILE, TILE, 2), np.uint16)
        levels, steps = np.vsplit(cv2.imdecode(self._packed[key], cv2.IMREAD_GRAYSCALE).astype(np.uint16), 2)
        return np.dstack([levels * LEVEL_SCALE, np.maximum(steps * _WEIGHT_STEP, levels > 0)])

    def put(self, key: Hashable, tile: np.ndarray) -> None:
        self._packed.pop(key, None)
        self._open[key] = tile
        self._open.move_to_end(key)
        if len(self._open) > OPEN_TILES:
            oldest, tile = self._open.popitem(last=False)
            steps = cv2.convertScaleAbs(tile[..., 1], alpha=1 / _WEIGHT_STEP)
            self._packed[oldest] = cv2.imencode(".png", np.vstack([picture(tile), steps]))[1]


def picture(tile: np.ndarray) -> np.ndarray:
    """A tile in grey levels. 0 is kept for where the sonar has not looked."""
    mean, weight = cv2.split(tile)
    return np.maximum(cv2.convertScaleAbs(mean, alpha=1 / LEVEL_SCALE), weight > 0)
