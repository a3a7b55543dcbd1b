"""A segment's mosaic, resampled onto any other grid. Only the tiles that the grid needs are read."""

import math
from functools import lru_cache

import cv2
import numpy as np

from edge.core.raster import Grid
from edge.core.tiles import TILE, ZOOM_LEVELS, TileKey, shrunk
from edge.mapping.survey_file import SurveyFile
from edge.mapping.survey_file.track import Segment

_CORNERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])


class SegmentMosaic:
    """Draws a segment's mosaic wherever it is asked to, from the zoom level that suits."""

    def __init__(self, file: SurveyFile, segment: Segment) -> None:
        self.segment, self._file = segment, file
        self._keys = lru_cache(ZOOM_LEVELS)(self._stored_keys)

    def tile_corners(self) -> np.ndarray:
        """For each tile of the full-size mosaic, the (x, y) of its four corners."""
        return -(self._keys(0)[:, None] + _CORNERS) * TILE * self.segment.metres_per_px

    def draw_under(self, image: np.ndarray, to_segment: np.ndarray) -> None:
        """Fill in the image's unseen pixels. `to_segment` takes a pixel's (column, row, 1) to (x, y, 1)."""
        zoom = math.sqrt(abs(np.linalg.det(to_segment[:2, :2]))) / self.segment.metres_per_px
        halvings = min(max(math.floor(math.log2(zoom) + 0.25), 0), ZOOM_LEVELS + 6)
        level = min(halvings, ZOOM_LEVELS - 1)
        side, metres_per_px = TILE >> halvings - level, self.segment.metres_per_px * 2**halvings
        corners = (_CORNERS * image.shape[::-1] - 0.5) @ to_segment[:2, :2].T + to_segment[:2, 2]
        pixels, keys = -corners / metres_per_px, self._keys(level)
        low, high = (pixels.min(axis=0) - 1) // side, (pixels.max(axis=0) + 1) // side
        keys = keys[slice(*np.searchsorted(keys[:, 0], (low[0], high[0] + 1)))]
        if not len(keys := keys[(keys[:, 1] >= low[1]) & (keys[:, 1] <= high[1])]):
            return
        first = keys.min(axis=0)
        source = np.zeros((keys.max(axis=0) + 1 - first) * side, np.uint8)
        for key, (row, column) in zip(keys.tolist(), (keys - first) * side, strict=True):
            tile = self._file.tile(level, TileKey(self.segment.number, *key))
            source[row : row + side, column : column + side] = tile if side == TILE else shrunk(tile, side)
        warp = (np.linalg.inv(Grid.in_mosaic(first * side, metres_per_px).matrix) @ to_segment)[:2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        levels, seen = (
            cv2.warpAffine(each, warp, image.shape[::-1], flags=flags)
            for each in (source, cv2.compare(source, 0, cv2.CMP_GT))
        )
        # Unseen pixels must not darken their neighbours.
        levels = np.maximum(cv2.divide(levels, seen, scale=255), 1)
        np.copyto(image, levels, where=(seen > 127) & (image == 0))

    def _stored_keys(self, level: int) -> np.ndarray:
        """Rows of (row, column), in order."""
        keys = sorted(key[1:] for key in self._file.tile_keys(level, self.segment.number))
        return np.array(keys, int).reshape(-1, 2)
