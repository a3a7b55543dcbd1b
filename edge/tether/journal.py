"""A survey file as messages: whatever a subscriber has not yet had, in the order that it changed."""

from collections.abc import Iterator

import msgspec

from edge.core.results import Contact
from edge.mapping.database import Database
from edge.messages.messages import Chip, ContactUpdate, Result, Stamp, Tile, Track

_QUERIES = {
    b"contacts": "SELECT revision, contact FROM contacts WHERE",
    b"chips": "SELECT revision, id, png FROM chips WHERE",
    b"track": "SELECT revision, patch, segment, points FROM tracks WHERE",
    b"mosaic": 'SELECT revision, segment, row, "column", metres_per_px, png FROM tiles WHERE level = 0 AND',
}


def changes(
    survey: Database, topic: bytes, after: int, most: int, stamp: Stamp
) -> Iterator[tuple[int, Result]]:
    """Each with its revision. Contacts come without their chips, which have a topic of their own."""
    for revision, *row in survey.run(
        f"{_QUERIES[topic]} revision > ? ORDER BY revision LIMIT ?", after, most
    ).fetchall():
        yield revision, _message(survey, topic, row, stamp)


def _message(survey: Database, topic: bytes, row: list, stamp: Stamp) -> Result:
    if topic == b"contacts":
        return ContactUpdate(**stamp, contact=msgspec.msgpack.decode(row[0], type=Contact))
    if topic == b"chips":
        return Chip(**stamp, contact=row[0], png=row[1])
    if topic == b"track":
        points = msgspec.msgpack.decode(row[2])
        return Track(**stamp, part=row[0], segment=row[1], points=points, continues=survey.continues(row[0]))
    return Tile(**stamp, segment=row[0], row=row[1], column=row[2], metres_per_px=row[3], png=row[4])
