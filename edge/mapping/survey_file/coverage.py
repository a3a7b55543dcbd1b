"""The survey file's coverage: each patch's looks, and the tiles that sum them."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from cachetools import LRUCache

from edge.core.raster import Grid, Raster
from edge.core.tiles import COVERAGE_TILE, TileKey, decoded, png
from edge.mapping.survey_file.tiles import TileTables


class CoverageTables(TileTables):
    """Reads and writes how often the ground was seen, beside the mosaic's tiles."""

    @cached_property
    def _looks(self) -> LRUCache[int, Raster | None]:
        return LRUCache(128)

    def put_looks(self, patch: int, looks: Raster) -> None:
        place = {"top": looks.top, "left": looks.left, "metres_per_px": looks.metres_per_px}
        self._put("looks", patch=patch, png=png(looks.image), **place)
        self._looks[patch] = looks

    def looks(self, patch: int) -> Raster | None:
        """In the patch's frame, with a coverage tile's values. Formats 1 to 3 kept none."""
        if patch not in self._looks:
            rows = self._run('SELECT top, "left", metres_per_px, png FROM looks WHERE patch = ?', patch)
            self._looks[patch] = Grid(*rows[0][:3]).holding(decoded(rows[0]["png"])) if rows else None
        return self._looks[patch]

    def covered_segments(self) -> dict[int, float]:
        """Those of which every patch has its looks, in order, each with its mean far range."""
        query = """SELECT segment, avg(far) AS far FROM patches LEFT JOIN looks ON patch = number
            GROUP BY segment HAVING count(patch) = count(*) ORDER BY segment"""
        return {row["segment"]: row["far"] for row in self._run(query)}

    def put_coverage(self, key: TileKey, metres_per_px: float, image: np.ndarray) -> bytes | None:
        return self._put_square("coverage", metres_per_px, image, **key._asdict())

    def coverage_keys(self) -> list[TileKey]:
        query = 'SELECT segment, row, "column" FROM coverage WHERE NOT blank'
        return [TileKey(**row) for row in self._run(query)]

    def coverage_tiles(self, segment: int) -> Iterator[Raster]:
        for row in self._run("SELECT * FROM coverage WHERE segment = ? AND NOT blank", segment):
            first = np.multiply((row["row"], row["column"]), COVERAGE_TILE)
            yield Grid.in_mosaic(first, row["metres_per_px"]).holding(decoded(row["png"]))
