"""The mosaics: square tiles, each a blend of the patches that lie over it, redrawn when those move.

A mosaic is laid out like a fan image. Pixel (row, column) has its top left corner at x = -row × pitch and
y = -column × pitch, and both can be negative.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import islice, product
from typing import Any

import cv2
import numpy as np

from edge.core.tiles import TILE, Raster, TileKey
from edge.kernels.blend import add_look, levels_of
from edge.mapping.patch import Patch, PatchImage, weight_table
from edge.stages.fan import pixels_to_sonar

_WEIGHTS = weight_table(2)  # squared, so that the sharpest look prevails and a blend stays smooth
_MOST_ENLARGED, _RESCALE = 4, 1.5
_CROWD, _BEST_LOOKS, _COARSE = 24, 6, 16  # over this many patches, only the best at each coarse pixel count
_CACHED_TILES, _TILES_A_ROUND = 48, 20
_WINDOW_SIDE = 1024


class Mosaic:
    def __init__(self, patches: list[Patch], picture_of: Callable[[int], PatchImage]) -> None:
        self._patches, self._picture_of = patches, picture_of
        self.pitches: dict[int, float] = {}  # by segment
        self.stale: dict[TileKey, None] = {}  # the latest last
        self._extremes: dict[int, tuple[float, float]] = {}  # the finest and coarsest pitch of the patches
        self._over: dict[TileKey, set[int]] = defaultdict(set)
        self._under: dict[int, list[TileKey]] = {}
        self._coarse_log_weight: dict[int, np.ndarray] = {}
        self._sums: dict[
            tuple[TileKey, float], Any
        ] = {}  # with the patches that are in them, the latest last

    def place(self, patch: Patch) -> None:
        """Take note of a patch that is new, has been painted on, or has moved."""
        own = patch.metres_per_px
        finest, coarsest = self._extremes.get(patch.segment, (own, own))
        finest, coarsest = self._extremes[patch.segment] = min(finest, own), max(coarsest, own)
        pitch = max(finest, coarsest / _MOST_ENLARGED)
        if not 1 / _RESCALE < self.pitches.setdefault(patch.segment, pitch) / pitch < _RESCALE:
            self.pitches[patch.segment] = pitch
            for number in [each for each in self._under if self._patches[each].segment == patch.segment]:
                self._file(self._patches[number])
        if patch is self._patches[-1]:
            self._coarse_log_weight.pop(patch.number, None)
        self._file(patch)

    def due(self) -> list[TileKey]:
        """The stale tiles to draw next, the latest first: all that are in view, and a share of the rest."""
        in_view = len(self._under.get(len(self._patches) - 1, ()))
        return list(islice(reversed(self.stale), in_view + _TILES_A_ROUND))

    def drawn(self, key: TileKey) -> np.ndarray:
        """The tile in grey levels. 0 is kept for where the sonar has not looked."""
        return self._window(key.segment, 1, np.multiply(key[1:], TILE), (TILE, TILE))

    def around(self, segment: int, outline: np.ndarray) -> Raster:
        """The mosaic in a box about these points, at the finest zoom at which that is a small picture."""
        pitch = self.pitches[segment]
        zoom = math.ceil(np.ptp(outline, axis=0).max() / pitch / _WINDOW_SIDE)
        pixels = -outline / (pitch * zoom)
        first = np.floor(pixels.min(axis=0)).astype(int)
        rows, columns = np.ceil(pixels.max(axis=0)).astype(int) - first
        top, left = (-first * pitch * zoom).tolist()
        return Raster(self._window(segment, zoom, first, (rows, columns)), top, left, pitch * zoom)

    def _window(self, segment: int, zoom: int, first: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """`first` is its first row and column, in pixels of `zoom` times the mosaic's pitch."""
        sums, end = np.empty((2, *shape), np.float32), first + shape
        for place in product(*map(range, first // TILE, (end - 1) // TILE + 1)):
            corner = np.multiply(place, TILE)
            low, high = np.maximum(corner, first), np.minimum(corner + TILE, end)
            settled = self._settled(TileKey(segment, *place), zoom)
            target, source = (
                np.s_[:, low[0] - top : high[0] - top, low[1] - left : high[1] - left]
                for top, left in (first, corner)
            )
            sums[target] = settled[source]
        if (latest := self._patches[-1]).segment == segment:
            self._add(sums, latest, first, self.pitches[segment] * zoom)
        return levels_of(sums)

    def _settled(self, key: TileKey, zoom: int) -> np.ndarray:
        """The sums of all patches but the latest. While the sonar moves on, they only need adding to."""
        pitch, parts = (
            self.pitches[key.segment] * zoom,
            (range(zoom * at, zoom * at + zoom) for at in key[1:]),
        )
        keys = [TileKey(key.segment, *place) for place in product(*parts)]
        numbers = {number for each in keys for number in self._over.get(each, ())} - {len(self._patches) - 1}
        placed = [(number, self._patches[number].pose) for number in sorted(numbers)]
        summed, sums = self._sums.pop((key, pitch), (None, None))
        if summed is not None and placed[: len(summed)] == summed:
            wanted = [number for number, _ in placed[len(summed) :]]
        else:
            sums = np.zeros((2, TILE, TILE), np.float32)
            wanted = sorted(numbers & {number for each in keys for number in self._best(each)})
        for number in wanted:
            self._add(sums, self._patches[number], np.multiply(key[1:], TILE), pitch)
        self._sums[key, pitch] = placed, sums
        if len(self._sums) > _CACHED_TILES:
            del self._sums[next(iter(self._sums))]
        return sums

    def _file(self, patch: Patch) -> None:
        before = self._under.get(patch.number, [])
        for key in before:
            self._over[key].discard(patch.number)
        corners = np.floor(-patch.pose.apply(patch.corners) / self.pitches[patch.segment] / TILE).astype(int)
        spans = (
            range(low, high + 1) for low, high in zip(corners.min(axis=0), corners.max(axis=0), strict=True)
        )
        self._under[patch.number] = after = [TileKey(patch.segment, *place) for place in product(*spans)]
        for key in after:
            self._over[key].add(patch.number)
        for key in before + after:
            self.stale[key] = self.stale.pop(key, None)

    def _best(self, key: TileKey) -> list[int]:
        """A long inspection of one spot piles up patches, most of which would add nothing."""
        numbers = sorted(self._over.get(key, ()))
        if len(numbers) <= _CROWD:
            return numbers
        log_weights = []
        for number in numbers:
            if number not in self._coarse_log_weight:
                self._coarse_log_weight[number] = (
                    self._picture_of(number).log_weight[::_COARSE, ::_COARSE].copy()
                )
            warp = _to_grid(self._patches[number], np.multiply(key[1:], TILE), self.pitches[key.segment])
            warp[:, 2] /= _COARSE
            log_weights.append(
                cv2.warpAffine(self._coarse_log_weight[number], warp, (TILE // _COARSE,) * 2, flags=0)
            )
        ranks = np.argsort(log_weights, axis=0, kind="stable")[-_BEST_LOOKS:]
        return [numbers[at] for at in np.unique(ranks)]

    def _add(self, sums: np.ndarray, patch: Patch, first: np.ndarray, pitch: float) -> None:
        warp, size = _to_grid(patch, first, pitch), sums.shape[:0:-1]
        levels, log_weight = self._picture_of(patch.number)
        log_weight = cv2.warpAffine(log_weight, warp, size, flags=cv2.INTER_NEAREST)
        if not cv2.hasNonZero(log_weight):
            return
        if (shrink := round(pitch / patch.metres_per_px)) > 1:
            levels = cv2.blur(levels, (shrink | 1,) * 2)
        add_look(
            sums, cv2.warpAffine(levels, warp, size, borderMode=cv2.BORDER_REPLICATE), log_weight, _WEIGHTS
        )


def _to_grid(patch: Patch, first: np.ndarray, pitch: float) -> np.ndarray:
    """From a patch's pixels to those of a picture whose first row and column in the mosaic are `first`."""
    grid = pixels_to_sonar(-first[0] * pitch, -first[1] * pitch, pitch)
    return (np.linalg.inv(grid) @ patch.pose.matrix() @ patch.to_own)[:2]
