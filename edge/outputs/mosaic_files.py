"""A mosaic as a small preview and as a full-size TIFF. Neither is ever whole in memory at full size."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import tifffile

from edge.stages.mosaic import Mosaic
from edge.stages.tiles import TILE

PREVIEW_SIDE = 2048
_BIGTIFF_TILES = 50_000  # near 4 GiB, if none compressed


@dataclass(frozen=True)
class Preview:
    image: np.ndarray
    top: float  # x at the upper edge
    left: float  # y at the left edge
    metres_per_px: float


def preview(mosaic: Mosaic) -> Preview:
    """The mosaic, halved until it fits the preview's size, and cut to what was seen."""
    first, counts = _tile_span(mosaic)
    side = TILE
    while side > 1 and side * counts.max() > PREVIEW_SIDE:
        side //= 2
    image = np.zeros(counts * side, np.uint8)
    for key in mosaic.tiles:
        row, column = (key - first) * side
        small = cv2.resize(mosaic.picture(key), (side, side), interpolation=cv2.INTER_AREA)
        image[row : row + side, column : column + side] = small
    left, top, width, height = cv2.boundingRect(image) if image.any() else (0, 0, 1, 1)
    pitch = mosaic.metres_per_px * TILE / side
    x, y = (-(first * side + (top, left)) * pitch).tolist()
    return Preview(image[top : top + height, left : left + width], x, y, pitch)


def png(image: np.ndarray) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def write_tiff(mosaic: Mosaic, path: Path, scale_assumed: bool) -> None:
    first, counts = _tile_span(mosaic)
    blank = zlib.compress(bytes(TILE * TILE))

    def tiles() -> Iterator[bytes]:
        for key in product(
            *(range(start, start + count) for start, count in zip(first, counts, strict=True))
        ):
            yield zlib.compress(mosaic.picture(key).tobytes(), 1) if key in mosaic.tiles else blank

    top, left = (-first * TILE * mosaic.metres_per_px).tolist()
    placing = {"format": 1, "metres_per_px": mosaic.metres_per_px, "x_top": top, "y_left": left}
    tifffile.imwrite(
        path,
        tiles(),
        shape=tuple((counts * TILE).tolist()),
        dtype=np.uint8,
        tile=(TILE, TILE),
        compression="zlib",
        photometric="minisblack",
        bigtiff=len(mosaic.tiles) > _BIGTIFF_TILES,
        resolution=(0.01 / mosaic.metres_per_px,) * 2,
        resolutionunit="centimeter",
        description=json.dumps(placing | {"scale_assumed": scale_assumed}),
        metadata=None,
    )


def _tile_span(mosaic: Mosaic) -> tuple[np.ndarray, np.ndarray]:
    """The top left tile's key, and the number of tiles down and across."""
    keys = np.array(list(mosaic.tiles) or [(0, 0)])
    return keys.min(axis=0), np.ptp(keys, axis=0) + 1
