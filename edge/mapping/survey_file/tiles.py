"""The survey file's mosaics."""

from typing import Any

import numpy as np

from edge.core.tiles import TileKey, decoded, png
from edge.mapping.survey_file.database import Database

_AT_TILE = 'level = ? AND segment = ? AND row = ? AND "column" = ? AND NOT blank'


class TileTables(Database):
    """Reads and writes the tiles, at every zoom level."""

    def scales(self) -> dict[int, float]:
        """The metres a pixel of each segment that there has ever been."""
        return {row["segment"]: row["metres_per_px"] for row in self._run("SELECT * FROM mosaics")}

    def put_tile(self, level: int, key: TileKey, metres_per_px: float, image: np.ndarray) -> bytes | None:
        return self._put_square("tiles", metres_per_px, image, level=level, **key._asdict())

    def tile(self, level: int, key: TileKey) -> np.ndarray:
        return decoded(self._one(f"SELECT png FROM tiles WHERE {_AT_TILE}", level, *key))

    def tile_keys(self, level: int, segment: int) -> list[TileKey]:
        query = 'SELECT segment, row, "column" FROM tiles WHERE level = ? AND segment = ? AND NOT blank'
        return [TileKey(**row) for row in self._run(query, level, segment)]

    def _put_square(self, table: str, metres_per_px: float, image: np.ndarray, **key: int) -> bytes | None:
        """Returns its PNG, or None if that is no news. A blank one is kept only to say that one has gone."""
        at = " AND ".join(f'"{name}" = ?' for name in key)
        stored = self._run(f"SELECT metres_per_px, png FROM {table} WHERE {at} AND NOT blank", *key.values())
        if not (stored or image.any()):
            return None
        values: dict[str, Any] = {"metres_per_px": metres_per_px, "png": png(image)}
        if stored and dict(stored[0]) == values:
            return None
        self._put(table, blank=not image.any(), **key, **values)
        return values["png"]
