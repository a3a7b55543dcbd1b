"""Writing a cloud-optimised TIFF of 8-bit levels, in which 0 is no data.

Libraries that write this layout go through every tile of the bounding box. A survey may have seen a
thousandth of that, so here only the tiles that hold something are ever made.
"""

import math
import struct
import zlib
from collections.abc import Callable, Collection
from itertools import product
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from edge.core.tiles import shrunk

Tags = dict[int, np.ndarray]  # by number. Text is an array of bytes.
TilePlace = tuple[int, int]  # a row and a column of tiles

_TYPES = {"uint8": 2, "uint16": 3, "uint32": 4, "float64": 12, "uint64": 16}
_MOST_BLANKS = 4096  # tiles that are written out, for readers other than GDAL that know no sparse files
_CLASSIC_BYTES = 4_000_000_000
_GDAL_LAYOUT = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
_GDAL_HEADER = b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%b" % (len(_GDAL_LAYOUT), _GDAL_LAYOUT)


class _Level(NamedTuple):
    size: np.ndarray  # rows and columns of pixels
    counts: np.ndarray  # and of tiles
    spooled: dict[TilePlace, tuple[int, int]]  # where each tile's bytes are, and how many


class _Format(NamedTuple):
    signature: bytes
    offset: str  # the `struct` code of an offset,
    entries: str  # and of a directory's number of entries


_CLASSIC, _BIG = _Format(b"II*\0", "I", "H"), _Format(b"II+\0\x08\0\0\0", "Q", "Q")


def text_tag(text: str) -> np.ndarray:
    return np.frombuffer(f"{text}\0".encode(), np.uint8)


def write_cloud_tiff(
    path: Path,
    shape: tuple[int, int],
    side: int,
    places: Collection[TilePlace],
    tile_at: Callable[[TilePlace], np.ndarray],
    tags: Tags,
) -> None:
    """`tile_at` is called once for each of the `places`. The shape grows until every overview halves it."""
    depth = max(math.ceil(math.log2(max(shape) / side)), 1)
    sizes = [-(-np.array(shape) >> depth) << depth - level for level in range(depth + 1)]
    levels = [_Level(size, -(-size // side), {}) for size in sizes]
    wanted = [{(row >> level, column >> level) for row, column in places} for level in range(depth + 1)]
    with TemporaryFile(dir=path.parent) as spool:

        def spooled(tile: np.ndarray) -> tuple[int, int]:
            return spool.tell(), spool.write(zlib.compress(np.diff(tile, prepend=np.uint8(0)).tobytes(), 1))

        def made(level: int, place: TilePlace) -> np.ndarray:
            """Depth first, so that only one tile of each level is in memory."""
            tile, half = np.zeros((side, side), np.uint8) if level else tile_at(place), side // 2
            for down, across in product((0, 1), repeat=2) if level else ():
                if (below := (2 * place[0] + down, 2 * place[1] + across)) in wanted[level - 1]:
                    tile.reshape(2, half, 2, half)[down, :, across] = shrunk(made(level - 1, below), half)
            if tile.any():
                levels[level].spooled[place] = spooled(tile)
            return tile

        made(depth, (0, 0))
        if levels[0].counts.prod() - len(levels[0].spooled) <= _MOST_BLANKS:
            blank = spooled(np.zeros((side, side), np.uint8))
            for level in levels:
                for place in product(*map(range, level.counts)):
                    level.spooled.setdefault((place[0], place[1]), blank)
        with path.open("wb") as file:
            _assemble(file, spool, levels, side, tags)


def _assemble(file: IO[bytes], spool: IO[bytes], levels: list[_Level], side: int, tags: Tags) -> None:
    """The directories come first, then their values, then the tiles from the smallest overview on."""
    most = sum(8 * level.counts.prod() + sum(8 + n for _, n in level.spooled.values()) for level in levels)
    form = _CLASSIC if most < _CLASSIC_BYTES else _BIG
    offsets = [np.zeros(level.counts, form.offset) for level in levels]
    lengths = [np.zeros(level.counts, np.uint32) for level in levels]
    directories = [
        _image_tags(level.size, side, bool(at)) | {324: offsets[at], 325: lengths[at]} | ({} if at else tags)
        for at, level in enumerate(levels)
    ]
    _write_directories(file, form, directories)  # to make room for them
    for at, level in reversed(list(enumerate(levels))):
        for place, (start, length) in sorted(level.spooled.items()):
            spool.seek(start)
            data = spool.read(length)
            offsets[at][place], lengths[at][place] = file.tell() + 4, length
            file.write(struct.pack("<I", length) + data + data[-4:])
    file.seek(0)
    _write_directories(file, form, directories)


def _image_tags(size: np.ndarray, side: int, is_overview: bool) -> Tags:
    longs = {254: is_overview, 256: size[1], 257: size[0], 322: side, 323: side}
    # One sample of 8 bits, with 0 as black, deflated as differences along each row
    shorts = {258: 8, 259: 8, 262: 1, 277: 1, 284: 1, 317: 2}
    return (
        {tag: np.array([value], np.uint32) for tag, value in longs.items()}
        | {tag: np.array([value], np.uint16) for tag, value in shorts.items()}
        | {42113: text_tag("0")}  # GDAL's value for no data
    )


def _write_directories(file: IO[bytes], form: _Format, directories: list[Tags]) -> None:
    width, pointer = struct.calcsize(form.offset), f"<{form.offset}"
    sizes = [struct.calcsize(form.entries) + len(tags) * (4 + 2 * width) + width for tags in directories]
    first = len(form.signature) + width + len(_GDAL_HEADER) + len(_GDAL_HEADER) % 2
    file.write((form.signature + struct.pack(pointer, first) + _GDAL_HEADER).ljust(first, b"\0"))
    outside, end = [], first + sum(sizes)
    for at, tags in enumerate(directories, 1):
        file.write(struct.pack(f"<{form.entries}", len(tags)))
        for tag, values in sorted(tags.items()):
            data = values.tobytes()
            if len(data) > width:
                outside.append(data + bytes(len(data) % 2))
                data, end = struct.pack(pointer, end), end + len(outside[-1])
            entry = struct.pack(f"<HH{form.offset}", tag, _TYPES[values.dtype.name], values.size)
            file.write(entry + data.ljust(width, b"\0"))
        file.write(struct.pack(pointer, first + sum(sizes[:at]) if at < len(sizes) else 0))
    file.writelines(outside)
