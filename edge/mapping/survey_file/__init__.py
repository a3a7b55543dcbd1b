"""The survey file, and all the SQL that reads or writes it.

It loads no kernel, so that the gateway can read a survey too.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import msgpack

from edge.core.results import Contact
from edge.mapping.survey_file.contacts import ContactTables
from edge.mapping.survey_file.coverage import CoverageTables
from edge.mapping.survey_file.graph import GraphTables
from edge.mapping.survey_file.track import CONTINUES, TrackTables

NAME = "survey.sqlite"
# By topic, with the columns named as that topic's message names its fields.
_CHANGES = {
    "contacts": "contact FROM contacts WHERE",
    "chips": "id AS contact, png FROM chips WHERE",
    "track": f"patch AS part, segment, points, {CONTINUES} FROM tracks WHERE",
    "coverage": 'segment, row, "column", metres_per_px, png FROM coverage WHERE',
    "mosaic": 'segment, row, "column", metres_per_px, png FROM tiles WHERE level = 0 AND',
}


class SurveyFile(GraphTables, TrackTables, CoverageTables, ContactTables):
    """Opens `survey.sqlite` with all its tables, and tells a reader what has changed in them."""

    @property
    def revision(self) -> int:
        """It rises whenever a contact, a tile or the track changes."""
        return self._one("SELECT coalesce(sum(seq), 0) FROM sqlite_sequence")

    def changes(self, topic: str, after: int, most: int = -1) -> Iterator[tuple[int, dict[str, Any]]]:
        """What has changed since a revision, the oldest first: each row's revision, and its fields."""
        query = f"SELECT revision, {_CHANGES[topic]} revision > ? ORDER BY revision LIMIT ?"
        for row in map(dict, self._run(query, after, most)):
            if topic == "contacts":
                row["contact"] = msgpack.decode(row["contact"], type=Contact)
            elif topic == "track":
                row.update(points=msgpack.decode(row["points"]), continues=bool(row["continues"]))
            yield row.pop("revision"), row
