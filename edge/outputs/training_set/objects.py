"""The objects of a reviewed survey: its contacts, with those that were merged taken as one."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from edge.core.results import Contact
from edge.mapping.survey_file import NAME, SurveyFile

UNLABELLED = "object"  # the class of a contact that has no label


@dataclass(eq=False)
class ReviewedObject:
    """One object, and what the review says of it."""

    id: str  # the survey's number in the set, and the contact's in the survey
    contacts: list[Contact]  # the one that was kept, and then its duplicates

    @property
    def verdict(self) -> str:
        return self.contacts[0].verdict

    @property
    def category(self) -> str:
        return (self.contacts[0].label or "").strip() or UNLABELLED


def read_objects(folder: Path, survey: int) -> list[ReviewedObject]:
    """A deleted contact is left out, along with any that was merged into it."""
    with closing(SurveyFile(folder / NAME)) as file:
        stored = file.stored_contacts()
        merges = {each.id: file.merged_into(each.id) for each in stored if each.removed}
    owners = {number: each.id for each in stored for number in (*each.absorbed, each.id)}
    objects = {each.id: ReviewedObject(f"{survey}-{each.id}", [each]) for each in stored if not each.removed}
    for duplicate in (each for each in stored if each.removed):
        number, unused = duplicate.id, dict(merges)
        while into := unused.pop(number, None):
            number = owners.get(into, into)
        if number in objects:
            objects[number].contacts.append(duplicate)
    return list(objects.values())
