"""What the operator has said of a contact, and what stands when several contacts prove to be one."""

from typing import NamedTuple

from msgspec.structs import replace

from edge.core.results import VERDICTS, Contact, Verdict


class Edit(NamedTuple):
    """What the operator has said of one contact, or None. An empty label removes the detector's."""

    label: str | None = None
    verdict: Verdict | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.verdict, self.label and f'labelled "{self.label}"']))


def combined(edits: list[Edit]) -> Edit:
    """Every label is kept. A contact is often rejected only as the duplicate of a confirmed one."""
    labels = [edit.label for edit in edits if edit.label is not None]
    verdicts = [edit.verdict for edit in edits if edit.verdict]
    return Edit(
        label="; ".join(dict.fromkeys(filter(None, labels))) if labels else None,
        verdict=min(verdicts, key=VERDICTS.index, default=None),
    )


def merged(kept: Contact, duplicate: Contact) -> Edit:
    """What stands when the operator merges two. A duplicate's rejection says nothing of the object."""
    label = combined([Edit(kept.label), Edit(duplicate.label)]).label
    return Edit(label, "confirmed" if duplicate.verdict == "confirmed" else kept.verdict)


def edited(contact: Contact, edits: list[Edit]) -> Contact:
    """The contact under the edits of all that it has absorbed, with their conflict if they disagree."""
    label, verdict = combined(edits)
    opposed = {"confirmed", "rejected"} <= {edit.verdict for edit in edits}
    named_apart = len({edit.label for edit in edits if edit.label}) > 1
    said = "; another was ".join(dict.fromkeys(filter(None, map(str, edits))))
    return replace(
        contact,
        label=contact.label if label is None else label or None,
        verdict=verdict or contact.verdict,
        conflict=f"Of the contacts merged here, one was {said}" if opposed or named_apart else None,
    )
