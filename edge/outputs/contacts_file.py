"""`contacts.csv`, the chips that it points to, and `contacts.geojson`."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from edge.core.results import Contact
from edge.outputs.geojson import write_features
from edge.util.utc import utc

CHIPS = "contacts"
_COLUMNS = (
    *("id", "segment", "x", "y", "size", "confidence", "sightings", "first_time", "last_time"),
    *("label", "chip", "verdict", "conflict", "latitude", "longitude", "uncertainty", "depth", "dive"),
    *("length", "width", "height", "first_utc", "last_utc"),
)
_DECIMALS = {"latitude": 8, "longitude": 8, "uncertainty": 2, "depth": 2}  # and 3 for any other
_FROM_SIGHTINGS = "size", "confidence", "first_time", "last_time", "first_utc", "last_utc"
_MEASURES = "length", "width", "height"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def contact_values(contact: Contact) -> dict[str, Any]:
    """By column. What was not measured is None, such as the size and the times of an added contact."""
    values = asdict(contact) | {"first_utc": utc(contact.first_time), "last_utc": utc(contact.last_time)}
    values["chip"] = f"{CHIPS}/{contact.id}.png"
    unmeasured = () if contact.sightings else _FROM_SIGHTINGS + _MEASURES
    return {name: None if name in unmeasured else values[name] for name in _COLUMNS}


def write_contacts(contacts: list[Contact], folder: Path) -> None:
    for contact in contacts:
        (folder / CHIPS).mkdir(exist_ok=True)
        (folder / CHIPS / f"{contact.id}.png").write_bytes(contact.chip)
    (folder / "contacts.csv").write_bytes(contacts_csv(contacts))


def contacts_csv(contacts: Iterable[Contact]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(_COLUMNS)
    writer.writerows((_cell(*each) for each in contact_values(contact).items()) for contact in contacts)
    table = text.getvalue()
    # Excel takes a file for UTF-8 only by its byte-order mark, which trips programs that expect none.
    return table.encode("ascii" if table.isascii() else "utf-8-sig")


def write_geojson(contacts: list[Contact], folder: Path) -> None:
    """A contact that is not on the Earth has no geometry."""
    features = []
    for contact in contacts:
        properties = contact_values(contact) | {"absorbed": contact.absorbed}
        position = [properties.pop("longitude"), properties.pop("latitude")]
        point = None if contact.latitude is None else {"type": "Point", "coordinates": position}
        features.append({"id": contact.id, "geometry": point, "properties": properties})
    write_features(features, folder / "contacts.geojson")


def _cell(name: str, value: object) -> object:
    if isinstance(value, float):
        return f"{value:.{_DECIMALS.get(name, 3)}f}"
    # A label comes from a model's file or an operator, and a spreadsheet must show it, not run it.
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
