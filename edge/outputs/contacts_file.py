"""`contacts.csv`, the chips that it points to, and `contacts.geojson`."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from edge.core.results import Contact

if TYPE_CHECKING:
    from edge.outputs.earth import OnEarth

CHIPS = "contacts"
_COLUMNS = ("id", "segment", "x", "y", "size", "confidence", "sightings", "first_time", "last_time")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_contacts(contacts: list[Contact], folder: Path) -> None:
    for contact in contacts:
        (folder / CHIPS).mkdir(exist_ok=True)
        (folder / CHIPS / f"{contact.id}.png").write_bytes(contact.chip)
    (folder / "contacts.csv").write_bytes(contacts_csv(contacts))


def contacts_csv(contacts: Iterable[Contact]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*_COLUMNS, "label", "chip", "verdict", "conflict"])
    for contact in contacts:
        values, label = (getattr(contact, name) for name in _COLUMNS), contact.label or ""
        numbers = (f"{value:.3f}" if isinstance(value, float) else value for value in values)
        # A label comes from a model's file or an operator, and a spreadsheet must show it, not run it.
        shown = "'" * label.lstrip(" ").startswith(_FORMULA_STARTS) + label
        writer.writerow([*numbers, shown, f"{CHIPS}/{contact.id}.png", contact.verdict, contact.conflict])
    return text.getvalue().encode()


def write_geojson(contacts: list[Contact], places: "dict[int, OnEarth]", folder: Path) -> None:
    """`places` is by segment. A contact in any other has no geometry."""
    features = []
    for contact in contacts:
        point = None
        if place := places.get(contact.segment):
            degrees = place.longitude_latitude(contact.x, contact.y)
            point = {"type": "Point", "coordinates": [round(each, 8) for each in degrees]}
        facts = {name: getattr(contact, name) for name in (*_COLUMNS, "label", "verdict", "conflict")}
        properties = facts | {"chip": f"{CHIPS}/{contact.id}.png"}
        features.append({"type": "Feature", "id": contact.id, "geometry": point, "properties": properties})
    collection = {"type": "FeatureCollection", "format": 1, "features": features}
    (folder / "contacts.geojson").write_bytes(msgspec.json.encode(collection) + b"\n")
