"""A subscriber's copy of the vehicle's map."""

import numpy as np
from msgspec.structs import replace

from edge.core.raster import Grid, Raster
from edge.core.results import Contact
from edge.core.tiles import TILE, TileKey, decoded
from edge.messages.messages import Chip, ContactUpdate, CoverageTile, Result, Tile, Track


class Replica:
    """Gathers messages into the map. It starts afresh whenever `run` does."""

    def __init__(self) -> None:
        self.run: str | None = None
        self.restarts = 0
        self.tiles: dict[TileKey, Tile] = {}
        self.coverage: dict[TileKey, CoverageTile] = {}
        self.contacts: dict[int, Contact] = {}
        self.track: dict[int, Track] = {}
        self._chips: dict[int, bytes] = {}

    def update(self, message: Result) -> Result | None:
        """Returns the message as a subscriber wants it: a contact and its chip as one."""
        if message.run != self.run:
            self.restarts += self.run is not None
            self.run, self.tiles, self.contacts, self.track, self._chips = message.run, {}, {}, {}, {}
            self.coverage = {}
        if isinstance(message, Tile | CoverageTile):
            key = TileKey(message.segment, message.row, message.column)
            kept: dict = self.tiles if isinstance(message, Tile) else self.coverage
            if message.blank:
                kept.pop(key, None)
            else:
                kept[key] = message
        elif isinstance(message, Track):
            self.track[message.part] = message
        elif isinstance(message, Chip):
            self._chips[message.contact] = message.png
            if not (known := self.contacts.get(message.contact)):
                return None
            return self.update(ContactUpdate(**message.stamp, contact=replace(known, chip=message.png)))
        elif isinstance(message, ContactUpdate):
            contact = message.contact
            for number in contact.absorbed:
                self.contacts.pop(number, None)
            self.contacts[contact.id] = contact = replace(
                contact, chip=contact.chip or self._chips.get(contact.id, b"")
            )
            if contact.removed:
                del self.contacts[contact.id]
            return replace(message, contact=contact)
        return message

    def picture(self, segment: int) -> Raster:
        """A segment's whole mosaic. Raises KeyError if none of it has come."""
        tiles = {key[1:]: tile for key, tile in self.tiles.items() if key.segment == segment}
        if not tiles:
            raise KeyError(f"no tile of segment {segment} has come")
        first = np.min(list(tiles), axis=0)
        image = np.zeros((np.ptp(list(tiles), axis=0) + 1) * TILE, np.uint8)
        for place, tile in tiles.items():
            top, left = (place - first) * TILE
            image[top : top + TILE, left : left + TILE] = decoded(tile.png)
        return Grid.in_mosaic(first * TILE, tile.metres_per_px).holding(image)
