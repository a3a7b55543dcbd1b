"""The roll of contacts in the survey file: those that were found, and all that the operator says of them."""

import math
from itertools import count

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

from edge.core.pose import Pose
from edge.core.results import Contact
from edge.core.tiles import TILE, TileKey, png
from edge.mapping.contacts.sightings import CHIP_PX
from edge.mapping.edits import Edit, combined, edited
from edge.mapping.patch import Patch
from edge.mapping.survey_file import SurveyFile
from edge.messages.controls import AddContact, EditContact

_ADDED_SIZE = 0.1  # in far ranges
_FURTHEST = 100  # in far ranges from the nearest patch. Beyond that a place can only be a mistake.


class ContactStore:
    def __init__(self, file: SurveyFile) -> None:
        self._file = file
        self.numbers = count(1 + max((max((each.id, *each.absorbed)) for each in self.listed()), default=0))
        self._changed: dict[int, Contact] = {}

    def __len__(self) -> int:
        return self._file.one("SELECT count(*) FROM contacts")

    def listed(self) -> list[Contact]:
        rows = self._file.run("SELECT contact, png FROM contacts JOIN chips USING(id) ORDER BY id")
        return [replace(msgspec.msgpack.decode(stored, type=Contact), chip=chip) for stored, chip in rows]

    def changes(self) -> list[Contact]:
        """Those that have been put since the last call."""
        changed, self._changed = list(self._changed.values()), {}
        return changed

    def edits(self, contact: Contact) -> list[Edit]:
        """Its own, and those of the contacts that it has absorbed."""
        query = "SELECT label, verdict FROM edits WHERE id = ?"
        numbers = contact.id, *contact.absorbed
        return [Edit(*row) for number in numbers for row in self._file.run(query, number).fetchall()]

    def adopt(self, contact: Contact, edits: list[Edit]) -> None:
        """Put a contact with edits from another survey. Each gets an id, as if its contact were absorbed."""
        absorbed = tuple(next(self.numbers) for _ in edits[1:])
        for number, edit in zip((contact.id, *absorbed), edits, strict=False):
            self._file.put("edits", number, *edit)
        self.put(replace(contact, absorbed=contact.absorbed + absorbed))

    def pin(self, number: int, patch: Patch, x: float, y: float) -> None:
        """Have an added contact, which lies at that place in the patch's segment, move with the patch."""
        self._file.put("added", number, patch.number, *(patch.pose.inverse() @ Pose(x, y))[:2])

    def put(self, contact: Contact) -> None:
        """What the operator has said stands, of this contact and of those that it has absorbed."""
        file, contact = self._file, edited(contact, self.edits(contact))
        for number in contact.absorbed:
            self._changed.pop(number, None)
            file.run("DELETE FROM contacts WHERE id = ?", number)
            file.run("DELETE FROM chips WHERE id = ?", number)
        file.put("contacts", None, contact.id, msgspec.msgpack.encode(replace(contact, chip=b"")))
        if file.one("SELECT png FROM chips WHERE id = ?", contact.id) != contact.chip:
            file.put("chips", None, contact.id, contact.chip)
        self._changed[contact.id] = contact

    def obey(self, control: AddContact | EditContact) -> str | None:
        """Returns why it cannot, or None once the change is on the disk."""
        refusal = self._add(control) if isinstance(control, AddContact) else self._edit(control)
        self._file.commit()
        return refusal

    def follow(self, patch: Patch) -> None:
        """Move the added contacts that lie on a patch along with it."""
        for number, x, y in self._file.run(
            "SELECT id, x, y FROM added WHERE patch = ?", patch.number
        ).fetchall():
            place, contact = patch.pose @ Pose(x, y), self._get(number)
            assert contact
            self.put(replace(contact, segment=patch.segment, x=round(place.x, 3), y=round(place.y, 3)))

    def _edit(self, edit: EditContact) -> str | None:
        if not (contact := self._get(edit.contact)):
            return f"there is no contact {edit.contact}. It may have been merged with another"
        label, verdict = combined(self.edits(contact))
        for number in contact.absorbed:  # the operator has now seen them as one, which settles any conflict
            self._file.run("DELETE FROM edits WHERE id = ?", number)
        self._file.put(
            "edits", edit.contact, label if edit.label is None else edit.label, edit.verdict or verdict
        )
        self.put(contact)
        return None

    def _add(self, add: AddContact) -> str | None:
        def distance(patch: Patch) -> float:
            return math.dist((patch.pose @ patch.middle)[:2], (add.x, add.y))

        patch = min(
            (each for each in self._file.patches() if each.segment == add.segment), key=distance, default=None
        )
        if patch is None or distance(patch) > _FURTHEST * patch.far:
            return f"that place is not on the map of segment {add.segment}"
        number, size = next(self.numbers), round(_ADDED_SIZE * patch.far, 3)
        time = self._file.one("SELECT min(time) FROM poses WHERE patch = ?", patch.number)
        self.pin(number, patch, add.x, add.y)
        place = {"segment": add.segment, "x": round(add.x, 3), "y": round(add.y, 3), "size": size}
        unseen = {"confidence": 1.0, "sightings": 0, "first_time": time, "last_time": time, "absorbed": ()}
        facts = {
            "id": number,
            "label": add.label or None,
            "verdict": "confirmed",
            "chip": self._chip(add, size),
        }
        self.put(msgspec.convert(place | unseen | facts, Contact))
        return None

    def _chip(self, add: AddContact, size: float) -> bytes:
        """Cut from the mosaic."""
        pitch = self._file.one("SELECT metres_per_px FROM mosaics WHERE segment = ?", add.segment)
        place = -np.array([add.x, add.y]) / pitch
        top, left = first = (place // TILE).astype(int) - 1
        rows, columns = range(top, top + 3), range(left, left + 3)
        around = np.block(
            [[self._file.tile(0, TileKey(add.segment, row, at)) for at in columns] for row in rows]
        )
        side, (row, column) = (
            min(max(round(2 * size / pitch), 8), 2 * TILE),
            (place - first * TILE - 0.5).tolist(),
        )
        return png(cv2.resize(cv2.getRectSubPix(around, (side, side), (column, row)), (CHIP_PX, CHIP_PX)))

    def _get(self, number: int) -> Contact | None:
        query = "SELECT contact, png FROM contacts JOIN chips USING(id) WHERE id = ?"
        rows = self._file.run(query, number).fetchall()
        return replace(msgspec.msgpack.decode(rows[0][0], type=Contact), chip=rows[0][1]) if rows else None
