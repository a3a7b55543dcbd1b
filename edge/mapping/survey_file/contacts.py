"""The survey file's contacts, and the operator's review of them."""

from msgspec import msgpack
from msgspec.structs import replace

from edge.core.pose import Pose
from edge.core.results import Contact
from edge.mapping.edits import Edit
from edge.mapping.patch import Patch
from edge.mapping.survey_file.database import Database


class ContactTables(Database):
    """Reads and writes the contacts, their chips, and all that the operator said of them."""

    def put_contact(self, contact: Contact) -> None:
        """It replaces those that it has absorbed."""
        for number in contact.absorbed:
            self._run("DELETE FROM contacts WHERE id = ?", number)
            self._run("DELETE FROM chips WHERE id = ?", number)
        self._put("contacts", id=contact.id, contact=msgpack.encode(replace(contact, chip=b"")))
        if self._one("SELECT png FROM chips WHERE id = ?", contact.id) != contact.chip:
            self._put("chips", id=contact.id, png=contact.chip)

    def contacts(self, number: int | None = None) -> list[Contact]:
        """All that the operator has not removed, or any of those with that id."""
        return [each for each in self.stored_contacts(number) if not each.removed]

    def stored_contacts(self, number: int | None = None) -> list[Contact]:
        """With the removed ones, which are kept so that they can be restored."""
        query = "SELECT contact, png FROM contacts JOIN chips USING(id)"
        rows = (
            self._run(f"{query} ORDER BY id")
            if number is None
            else self._run(f"{query} WHERE id = ?", number)
        )
        return [replace(msgpack.decode(row["contact"], type=Contact), chip=row["png"]) for row in rows]

    def contact_count(self) -> int:
        return self._one("SELECT count(*) FROM contacts WHERE id NOT IN (SELECT id FROM removed)")

    def put_edit(self, number: int, edit: Edit) -> None:
        self._put("edits", id=number, **edit._asdict())

    def edits(self, contact: Contact) -> list[Edit]:
        """Its own, and those of the contacts that it has absorbed."""
        return self.edits_of((contact.id, *contact.absorbed))

    def edits_of(self, numbers: tuple[int, ...]) -> list[Edit]:
        query = "SELECT label, verdict FROM edits WHERE id = ?"
        return [Edit(**row) for number in numbers for row in self._run(query, number)]

    def delete_edit(self, number: int) -> None:
        self._run("DELETE FROM edits WHERE id = ?", number)

    def put_removal(self, number: int, merged_into: int | None) -> None:
        self._put("removed", id=number, merged_into=merged_into)

    def delete_removal(self, number: int) -> None:
        self._run("DELETE FROM removed WHERE id = ?", number)

    def is_removed(self, number: int) -> bool:
        return bool(self._run("SELECT 1 FROM removed WHERE id = ?", number))

    def merged_into(self, number: int) -> int | None:
        return self._one("SELECT merged_into FROM removed WHERE id = ?", number)

    def put_added(self, contact: Contact, patch: Patch) -> None:
        """Fix a contact that the operator added to a patch of its segment."""
        x, y, _ = patch.pose.inverse() @ Pose(contact.x, contact.y)
        self._put("added", id=contact.id, patch=patch.number, x=x, y=y)

    def added_on(self, patch: Patch) -> dict[int, Pose]:
        """By id: where the contacts that are fixed to it now lie in its segment."""
        rows = self._run("SELECT id, x, y FROM added WHERE patch = ?", patch.number)
        return {row["id"]: patch.pose @ Pose(row["x"], row["y"]) for row in rows}

    @property
    def reviewed(self) -> bool:
        """Whether it holds any of the operator's verdicts, labels or added contacts."""
        return bool(self._one("SELECT EXISTS(SELECT 1 FROM edits) OR EXISTS(SELECT 1 FROM added)"))
