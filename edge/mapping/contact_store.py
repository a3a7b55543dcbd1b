"""Keeping contacts in the survey file, under all that the operator says of them."""

import math
from functools import partial
from itertools import count

import cv2
from msgspec.structs import replace

from edge.core.pose import Pose
from edge.core.results import CHIP_PX, Contact, contact_uncertainty
from edge.core.tiles import TILE, png, square_at
from edge.mapping.edits import Edit, combined, edited, merged
from edge.mapping.patch import Patch
from edge.mapping.survey_file import SurveyFile
from edge.messages.controls import (
    AddContact,
    ContactControl,
    DeleteContact,
    EditContact,
    MergeContacts,
    MoveContact,
    RestoreContact,
)
from edge.util.errors import UserError

_ADDED_SIZE = 0.1  # in far ranges
_FURTHEST = 100  # in far ranges from the nearest patch. Beyond that a place can only be a mistake.


class ContactStore:
    """Stores contacts with the operator's edits applied, and obeys the controls that change them."""

    def __init__(self, file: SurveyFile) -> None:
        self._file = file
        taken = (number for each in file.stored_contacts() for number in (each.id, *each.absorbed))
        self.numbers = count(max(taken, default=0) + 1)

    def put(self, contact: Contact) -> None:
        """It gets the latitude and longitude that its segment's placement gives it."""
        latitude = longitude = None
        if placement := self._file.placement(contact.segment):
            latitude, longitude, _ = (round(each, 8) for each in placement @ Pose(contact.x, contact.y))
        # A duplicate that has since absorbed a reviewed contact stands for that one, and must be shown.
        if self._file.edits_of(contact.absorbed):
            self._file.delete_removal(contact.id)
        removed = self._file.is_removed(contact.id)
        contact = replace(contact, latitude=latitude, longitude=longitude, removed=removed)
        self._file.put_contact(edited(contact, self._file.edits(contact)))

    def adopt(self, contact: Contact, edits: list[Edit]) -> None:
        """Put a contact with edits from another survey. Each gets an id, as if its contact were absorbed."""
        absorbed = tuple(next(self.numbers) for _ in edits[1:])
        for number, edit in zip((contact.id, *absorbed), edits, strict=False):
            self._file.put_edit(number, edit)
        self.put(replace(contact, absorbed=contact.absorbed + absorbed))

    def obey(self, control: ContactControl) -> str | None:
        """Returns why it cannot, or None once the change is on the disk."""
        try:
            self._change(control)
        except UserError as refusal:
            return str(refusal)
        self._file.commit()
        return None

    def remove(self, contact: Contact, merged_into: int | None) -> None:
        self._edit(contact, Edit())
        self._file.put_removal(contact.id, merged_into)
        self.put(contact)

    def follow(self, patch: Patch) -> None:
        """Move the added contacts that lie on a patch along with it."""
        for number, (x, y, _) in self._file.added_on(patch).items():
            (contact,) = self._file.stored_contacts(number)
            moved = replace(contact, segment=patch.segment, x=round(x, 3), y=round(y, 3))
            self.put(replace(moved, uncertainty=contact_uncertainty(patch.uncertainty, contact.size)))

    def _change(self, control: ContactControl) -> None:
        match control:
            case AddContact():
                self._add(control)
            case EditContact():
                self._edit(self._contact(control.contact), Edit(control.label, control.verdict))
            case MoveContact():
                self._put_added(self._added(control.contact, "moved"), control.x, control.y)
            case DeleteContact():
                self.remove(self._added(control.contact, "deleted"), None)
            case MergeContacts():
                self._merge(self._contact(control.contact), self._contact(control.into))
            case RestoreContact():
                self._restore(control.contact)

    def _contact(self, number: int) -> Contact:
        if not (found := self._file.stored_contacts(number)):
            raise UserError(f"there is no contact {number}. It may have been merged with another")
        if found[0].removed:
            into = self._file.merged_into(number)
            raise UserError(f"contact {number} has been {f'merged into {into}' if into else 'deleted'}")
        return found[0]

    def _added(self, number: int, verb: str) -> Contact:
        if (contact := self._contact(number)).sightings:
            raise UserError(f"the sonar found contact {number}, so it can be rejected, but not {verb}")
        return contact

    def _edit(self, contact: Contact, edit: Edit) -> None:
        label, verdict = combined(self._file.edits(contact))
        for number in contact.absorbed:  # the operator has now seen them as one, which settles any conflict
            self._file.delete_edit(number)
        label = label if edit.label is None else edit.label
        self._file.put_edit(contact.id, Edit(label, edit.verdict or verdict))
        self.put(contact)

    def _merge(self, duplicate: Contact, kept: Contact) -> None:
        if duplicate.id == kept.id:
            raise UserError("a contact cannot be merged with itself")
        self._edit(kept, merged(kept, duplicate))
        self.remove(duplicate, kept.id)

    def _restore(self, number: int) -> None:
        if not ((found := self._file.stored_contacts(number)) and found[0].removed):
            raise UserError(f"contact {number} is not among those that were deleted or merged")
        self._file.delete_removal(number)
        self.put(found[0])

    def _add(self, add: AddContact) -> None:
        patch = self._patch_at(add.segment, add.x, add.y)
        time = self._file.first_time(patch.number)
        contact = Contact(
            id=next(self.numbers),
            segment=add.segment,
            x=add.x,
            y=add.y,
            size=round(_ADDED_SIZE * patch.far, 3),
            confidence=1.0,
            sightings=0,
            first_time=time,
            last_time=time,
            label=add.label or None,
            chip=b"",
            absorbed=(),
            verdict="confirmed",
        )
        self._put_added(contact, add.x, add.y)

    def _put_added(self, contact: Contact, x: float, y: float) -> None:
        """At that place, with the picture and the uncertainty that the map has there."""
        patch = self._patch_at(contact.segment, x, y)
        contact = replace(contact, x=round(float(x), 3), y=round(float(y), 3), dive=patch.dive)
        chip, span = self._chip(contact)
        uncertainty = contact_uncertainty(patch.uncertainty, contact.size)
        self._file.put_added(contact, patch)
        self.put(replace(contact, chip=chip, chip_span=span, uncertainty=uncertainty))

    def _patch_at(self, segment: int, x: float, y: float) -> Patch:
        own = (patch for patch in self._file.patches() if patch.segment == segment)
        patch = min(own, key=lambda patch: math.dist(patch.centre, (x, y)), default=None)
        if patch is None or math.dist(patch.centre, (x, y)) > _FURTHEST * patch.far:
            raise UserError(f"that place is not on the map of segment {segment}")
        return patch

    def _chip(self, contact: Contact) -> tuple[bytes, float]:
        """Cut from the mosaic, with its side in metres."""
        scale = self._file.scales()[contact.segment]
        side = min(max(round(2 * contact.size / scale), 8), 2 * TILE)
        place = -contact.x / scale, -contact.y / scale
        square = square_at(partial(self._file.tile, 0), contact.segment, *place, side)
        return png(cv2.resize(square, (CHIP_PX, CHIP_PX))), round(side * scale, 3)
