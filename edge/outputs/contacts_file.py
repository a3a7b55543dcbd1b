"""`contacts.csv`."""

import csv
from pathlib import Path

from edge.stages.contacts import Contact

COLUMNS = ("id", "segment", "x", "y", "size", "confidence", "sightings", "first_time", "last_time")


def contact_rows(contacts: list[Contact]) -> list[list[str]]:
    return [
        [
            str(number),
            str(contact.segment),
            *(f"{value:.3f}" for value in (contact.x, contact.y, contact.size, contact.confidence)),
            str(contact.sightings),
            f"{contact.first_time:.3f}",
            f"{contact.last_time:.3f}",
        ]
        for number, contact in enumerate(contacts, start=1)
    ]


def write_contacts(contacts: list[Contact], path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *contact_rows(contacts)])
