"""The mosaics: square tiles, each a blend of the patches that lie over it, redrawn when those move."""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import islice, product

import cv2
import numpy as np
from cachetools import LRUCache

from edge.core.pose import Pose
from edge.core.raster import Grid, Raster
from edge.core.tiles import TILE, TileKey
from edge.kernels.blend import add_look, levels_of
from edge.kernels.paint import weight_table
from edge.mapping.patch import Patch, PatchImage

_WEIGHTS = weight_table(2)  # squared, so that the sharpest look prevails and a blend stays smooth
_MOST_ENLARGED, _RESCALE = 4, 1.5
_CROWD, _BEST_LOOKS, _COARSE = 24, 6, 16  # over this many patches, only the best at each coarse pixel count
_TILES_A_ROUND = 20
_NEARBY_SIDE = 1024


class Mosaic:
    """Knows which patches lie over which tiles in each segment, and blends them on demand."""

    def __init__(
        self, patches: list[Patch], image_of: Callable[[int], PatchImage], scales: dict[int, float]
    ) -> None:
        self._patches, self._image_of = patches, image_of
        self.scales = scales  # each segment's metres a pixel
        self.stale: dict[TileKey, None] = {}  # the latest last
        self._extremes: dict[int, tuple[float, float]] = {}  # the finest and coarsest scale of the patches
        self._over: dict[TileKey, set[int]] = defaultdict(set)
        self._under: dict[int, list[TileKey]] = {}
        self._coarse_weights: dict[int, np.ndarray] = {}
        self._blends: LRUCache[tuple, tuple[list[tuple[int, Pose]], np.ndarray]] = LRUCache(48)

    def place(self, patch: Patch) -> None:
        """Take note of a patch that is new, has been painted on, or has moved."""
        own = patch.grid.metres_per_px
        finest, coarsest = self._extremes.get(patch.segment, (own, own))
        finest, coarsest = self._extremes[patch.segment] = min(finest, own), max(coarsest, own)
        scale = max(finest, coarsest / _MOST_ENLARGED)
        if not 1 / _RESCALE < self.scales.setdefault(patch.segment, scale) / scale < _RESCALE:
            self.scales[patch.segment] = scale
            for number in [each for each in self._under if self._patches[each].segment == patch.segment]:
                self._index(self._patches[number])
        self._index(patch)

    def forget_images(self) -> None:
        """Drop all that was made from finished patches' images, as some have been drawn again."""
        self._blends.clear()
        self._coarse_weights.clear()

    def over(self, key: TileKey) -> set[int]:
        """The patches that may reach into a tile."""
        return self._over.get(key, set())

    def due(self) -> list[TileKey]:
        """The stale tiles to draw next, the latest first: all that are in view, and a share of the rest."""
        in_view = len(self._under.get(len(self._patches) - 1, ()))
        return list(islice(reversed(self.stale), in_view + _TILES_A_ROUND))

    def drawn(self, key: TileKey) -> np.ndarray:
        """The tile in grey levels. 0 is kept for where the sonar has not looked."""
        return self._cut(key.segment, 1, np.multiply(key[1:], TILE), (TILE, TILE)).image

    def around(self, segment: int, outline: np.ndarray) -> Raster:
        """The mosaic in a box about these points, at the finest zoom at which that is a small image."""
        zoom = math.ceil(np.ptp(outline, axis=0).max() / self.scales[segment] / _NEARBY_SIDE)
        pixels = -outline / (self.scales[segment] * zoom)
        first = np.floor(pixels.min(axis=0)).astype(int)
        return self._cut(segment, zoom, first, tuple(np.ceil(pixels.max(axis=0)).astype(int) - first))

    def _cut(self, segment: int, zoom: int, first: np.ndarray, shape: tuple[int, ...]) -> Raster:
        """`first` is its first row and column, in pixels `zoom` times as large as the mosaic's."""
        sums, end = np.empty((2, *shape), np.float32), first + shape
        for place in product(*map(range, first // TILE, (end - 1) // TILE + 1)):
            corner = np.multiply(place, TILE)
            low, high = np.maximum(corner, first), np.minimum(corner + TILE, end)
            target, source = ((slice(2), *map(slice, low - start, high - start)) for start in (first, corner))
            sums[target] = self._finished_sums(TileKey(segment, *place), zoom)[source]
        grid = Grid.in_mosaic(first, self.scales[segment] * zoom)
        if (latest := self._patches[-1]).segment == segment:
            self._add(sums, latest, grid)
        return grid.holding(levels_of(sums))

    def _finished_sums(self, key: TileKey, zoom: int) -> np.ndarray:
        """Of all patches but the latest. While the sonar moves on, the cached sums only need adding to."""
        parts = (range(zoom * at, zoom * at + zoom) for at in key[1:])
        keys = [TileKey(key.segment, *at) for at in product(*parts)]
        over = [sorted(self.over(each) - {len(self._patches) - 1}) for each in keys]
        poses = [(number, self._patches[number].pose) for number in sorted(set().union(*over))]
        # Patches are ranked only a whole crowd at a time, or each new one would undo the sums.
        ranked = tuple(max(len(numbers) - 1, 0) // _CROWD * _CROWD for numbers in over)
        grid = _grid_of(key, self.scales[key.segment] * zoom)
        if (cached := self._blends.get((key, grid, ranked))) and poses[: len(cached[0])] == cached[0]:
            sums, wanted = cached[1], [number for number, _ in poses[len(cached[0]) :]]
        else:
            sums = np.zeros((2, TILE, TILE), np.float32)
            wanted = sorted(set().union(*map(self._counted, keys, over, ranked)))
        for number in wanted:
            self._add(sums, self._patches[number], grid)
        self._blends[key, grid, ranked] = poses, sums
        return sums

    def _index(self, patch: Patch) -> None:
        before = self._under.get(patch.number, [])
        for key in before:
            self._over[key].discard(patch.number)
        corners = np.floor(-patch.pose.apply(patch.corners) / self.scales[patch.segment] / TILE).astype(int)
        spans = map(range, corners.min(axis=0), corners.max(axis=0) + 1)
        self._under[patch.number] = after = [TileKey(patch.segment, *place) for place in product(*spans)]
        for key in after:
            self._over[key].add(patch.number)
        for key in before + after:
            self.stale[key] = self.stale.pop(key, None)

    def _counted(self, key: TileKey, numbers: list[int], ranked: int) -> list[int]:
        """The best of the first `ranked` patches, and all the rest. A long look at one spot piles them up."""
        grid, weights = _grid_of(key, self.scales[key.segment]), []
        for patch in (self._patches[number] for number in numbers[:ranked]):
            if (coarse := self._coarse_weights.get(patch.number)) is None:
                coarse = self._image_of(patch.number).log_weight[::_COARSE, ::_COARSE].copy()
                self._coarse_weights[patch.number] = coarse
            warp = patch.grid.warp_onto(grid, patch.pose) / (1, 1, _COARSE)
            weights.append(cv2.warpAffine(coarse, warp, (TILE // _COARSE,) * 2, flags=cv2.INTER_NEAREST))
        best = np.unique(np.argsort(weights, axis=0, kind="stable")[-_BEST_LOOKS:])
        return [numbers[at] for at in best] + numbers[ranked:]

    def _add(self, sums: np.ndarray, patch: Patch, grid: Grid) -> None:
        warp, size = patch.grid.warp_onto(grid, patch.pose), sums.shape[:0:-1]
        levels, weight = self._image_of(patch.number)
        weight = cv2.warpAffine(weight, warp, size, flags=cv2.INTER_NEAREST)
        if not cv2.hasNonZero(weight):
            return
        if (shrink := round(grid.metres_per_px / patch.grid.metres_per_px)) > 1:
            levels = cv2.blur(levels, (shrink | 1,) * 2)
        add_look(sums, cv2.warpAffine(levels, warp, size, borderMode=cv2.BORDER_REPLICATE), weight, _WEIGHTS)


def _grid_of(key: TileKey, metres_per_px: float) -> Grid:
    return Grid.in_mosaic(np.multiply(key[1:], TILE), metres_per_px)
