"""A layer of the map at every zoom level, made from its tiles as the page asks for them."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

from edge.core.tiles import TILE, ZOOM_LEVELS, TileKey, decoded, png
from edge.messages.messages import MapSquare

Below = Callable[[TileKey], np.ndarray]


class ZoomLevels:
    """Keeps each coarser tile until one under it changes."""

    def __init__(self, zoom_out: Callable[[TileKey, Below], np.ndarray]) -> None:
        self._zoom_out = zoom_out
        self._zoomed: dict[tuple[int, TileKey], bytes | None] = {}  # None until it is next asked for

    def note_change(self, key: TileKey) -> None:
        for level in range(1, ZOOM_LEVELS):
            key = key.parent
            self._zoomed[level, key] = None

    def png(self, tiles: Mapping[TileKey, MapSquare], level: int, key: TileKey) -> bytes | None:
        if level == 0:
            return tile.png if (tile := tiles.get(key)) else None
        if (level, key) in self._zoomed and self._zoomed[level, key] is None:
            image = self._zoom_out(key, lambda below: decoded(self.png(tiles, level - 1, below)))
            self._zoomed[level, key] = png(image)
        return self._zoomed.get((level, key))


def counts_zoomed_out(key: TileKey, below: Below) -> np.ndarray:
    """A coverage tile from the four below it. Counts are picked, since a mean would pass a shadow as seen."""
    half, nearest = (TILE // 2,) * 2, cv2.INTER_NEAREST
    return np.block(
        [[cv2.resize(below(each), half, interpolation=nearest) for each in row] for row in key.children]
    )
