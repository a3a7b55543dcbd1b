"""A mosaic in its segment's own frame: a small preview, and a TIFF that is never whole in memory."""

import json
import zlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import tifffile

from edge.core.raster import Grid, Raster
from edge.core.tiles import TILE, ZOOM_LEVELS, TileKey, shrunk
from edge.mapping.survey_file import SurveyFile
from edge.mapping.survey_file.track import Segment

PREVIEW_SIDE = 2048
_BIGTIFF_TILES = 50_000  # near 4 GiB, if none compressed


def overview(file: SurveyFile, segment: Segment) -> Raster:
    """The mosaic, halved until it fits the preview's size, and cut to what was seen."""
    span, halvings = _tile_span(file.tile_keys(0, segment.number))[1].max() * TILE, 0
    while span > PREVIEW_SIDE << halvings:
        halvings += 1
    level = min(halvings, ZOOM_LEVELS - 1)
    keys, side = file.tile_keys(level, segment.number), max(TILE >> halvings - level, 1)
    first, counts = _tile_span(keys)
    image = np.zeros(counts * side, np.uint8)
    for key in keys:
        row, column = (key[1:] - first) * side
        image[row : row + side, column : column + side] = shrunk(file.tile(level, key), side)
    left, top, width, height = cv2.boundingRect(image) if image.any() else (0, 0, 1, 1)
    grid = Grid.in_mosaic(first * side + (top, left), segment.metres_per_px * 2**level * TILE / side)
    return grid.holding(image[top : top + height, left : left + width])


def write_tiff(file: SurveyFile, segment: Segment, path: Path, scale_assumed: bool) -> None:
    keys = set(file.tile_keys(0, segment.number))
    first, counts = _tile_span(list(keys))
    blank = zlib.compress(bytes(TILE * TILE))

    def tiles() -> Iterator[bytes]:
        spans = (range(start, start + count) for start, count in zip(first, counts, strict=True))
        for key in (TileKey(segment.number, *at) for at in product(*spans)):
            yield zlib.compress(file.tile(0, key).tobytes(), 1) if key in keys else blank

    grid = Grid.in_mosaic(first * TILE, segment.metres_per_px)
    placing = {"format": 1, "metres_per_px": grid.metres_per_px, "x_top": grid.top, "y_left": grid.left}
    tifffile.imwrite(
        path,
        tiles(),
        shape=tuple((counts * TILE).tolist()),
        dtype=np.uint8,
        tile=(TILE, TILE),
        compression="zlib",
        photometric="minisblack",
        bigtiff=len(keys) > _BIGTIFF_TILES,
        resolution=(0.01 / grid.metres_per_px,) * 2,
        resolutionunit="centimeter",
        description=json.dumps(placing | {"scale_assumed": scale_assumed}),
        metadata=None,
    )


def _tile_span(keys: list[TileKey]) -> tuple[np.ndarray, np.ndarray]:
    """The top left tile's row and column, and the number of tiles down and across."""
    places = np.array([key[1:] for key in keys] or [(0, 0)])
    return places.min(axis=0), np.ptp(places, axis=0) + 1
