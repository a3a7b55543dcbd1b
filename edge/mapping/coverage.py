"""The coverage: how often the ground under each tile of the mosaic was seen, summed over its patches."""

from collections.abc import Callable

import cv2
import numpy as np
from cachetools import LRUCache

from edge.core.pose import Pose
from edge.core.raster import Grid, Raster
from edge.core.tiles import COVERAGE_TILE, SEEN_MOST, TILE, UNSEEN, TileKey
from edge.mapping.mosaic import Mosaic
from edge.mapping.patch import Patch

_SHAPE = COVERAGE_TILE, COVERAGE_TILE


class Coverage:
    """Draws coverage tiles from the looks of the patches that the mosaic has over each."""

    def __init__(
        self, mosaic: Mosaic, patches: list[Patch], looks_of: Callable[[int], Raster | None]
    ) -> None:
        self._mosaic, self._patches, self._looks_of = mosaic, patches, looks_of
        self.stale: set[TileKey] = set()
        self._sums: LRUCache[tuple, tuple[list[tuple[int, Pose]], np.ndarray]] = LRUCache(256)

    def forget_looks(self) -> None:
        """Drop all that was made from finished patches' looks, as some have been drawn again."""
        self._sums.clear()

    def scale(self, segment: int) -> float:
        return self._mosaic.scales[segment] * TILE / COVERAGE_TILE

    def drawn(self, key: TileKey) -> np.ndarray:
        grid = Grid.in_mosaic(np.multiply(key[1:], COVERAGE_TILE), self.scale(key.segment))
        over, latest = self._mosaic.over(key), len(self._patches) - 1
        finished = [(number, self._patches[number].pose) for number in sorted(over - {latest})]
        # A long look at one spot piles patches up, so those that have not moved are summed only once.
        summed, looks = self._sums.get((key, grid), ([], None))
        if looks is None or finished[: len(summed)] != summed:
            summed, looks = [], np.zeros(_SHAPE, np.uint8)
        for number, _ in finished[len(summed) :]:
            looks = self._with_patch(looks, number, grid)
        self._sums[key, grid] = finished, looks
        return self._with_patch(looks, latest, grid) if latest in over else looks

    def _with_patch(self, looks: np.ndarray, number: int, grid: Grid) -> np.ndarray:
        if not (own := self._looks_of(number)):
            return looks
        warp = own.warp_onto(grid, self._patches[number].pose)
        more = cv2.warpAffine(own.image, warp, _SHAPE, flags=cv2.INTER_NEAREST)
        total = looks.astype(np.int16) + more - UNSEEN * ((looks > 0) & (more > 0))
        return np.minimum(total, SEEN_MOST).astype(np.uint8)
