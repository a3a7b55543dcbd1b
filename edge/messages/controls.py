"""What an operator can ask of the vehicle. Each request is answered with an `Acknowledgement`."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from edge.core.config import Frequency, Gain, Range
from edge.core.results import Verdict

MAX_REQUEST_BYTES = 4096
MOST_PROPOSALS = 100

Number = Annotated[int, Meta(ge=0, le=2**53)]
Label = Annotated[str, Meta(max_length=100)]
Metres = Annotated[float, Meta(ge=-1e7, le=1e7)]


class _Control(msgspec.Struct, frozen=True, kw_only=True, tag_field="control", forbid_unknown_fields=True):
    pass


class SetProposals(_Control, frozen=True, kw_only=True, tag="set_proposals"):
    """Change the score that a proposal must pass, or how many a frame may have."""

    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_proposals: Annotated[int, Meta(ge=1, le=MOST_PROPOSALS)] | None = None

    def over(self, earlier: "SetProposals") -> "SetProposals":
        """Both in one."""
        return msgspec.structs.replace(earlier, **given_fields(self))


class NewMosaic(_Control, frozen=True, kw_only=True, tag="new_mosaic"):
    """Start a segment that is never joined to the earlier ones, which are kept."""


class AddContact(_Control, frozen=True, kw_only=True, tag="add_contact"):
    """Mark a place on the map as a confirmed contact."""

    segment: Number
    x: Metres
    y: Metres
    label: Label = ""


class EditContact(_Control, frozen=True, kw_only=True, tag="edit_contact"):
    """Give a contact a label or a verdict."""

    contact: Number
    label: Label | None = None  # an empty one removes it
    verdict: Verdict | None = None


class MoveContact(_Control, frozen=True, kw_only=True, tag="move_contact"):
    """Move a contact that the operator added to another place in its segment."""

    contact: Number
    x: Metres
    y: Metres


class DeleteContact(_Control, frozen=True, kw_only=True, tag="delete_contact"):
    """Remove a contact that the operator added."""

    contact: Number


class MergeContacts(_Control, frozen=True, kw_only=True, tag="merge_contacts"):
    """Remove a contact as a duplicate. The one that it goes `into` gains its label and any confirmation."""

    contact: Number
    into: Number


class RestoreContact(_Control, frozen=True, kw_only=True, tag="restore_contact"):
    """Bring back a contact that was deleted, or merged into another."""

    contact: Number


class SetSonar(_Control, frozen=True, kw_only=True, tag="set_sonar"):
    """Change the live sonar's settings."""

    window: tuple[Range, Range] | None = None
    gain_db: Gain | None = None
    frequency: Frequency | None = None
    in_control: bool | None = None  # False lets go of the sonar, as for a pilot


ContactControl = AddContact | EditContact | MoveContact | DeleteContact | MergeContacts | RestoreContact
Control = SetSonar | SetProposals | NewMosaic | ContactControl


class Request(msgspec.Struct, frozen=True, tag="request"):
    """A control on its way to the vehicle."""

    number: Number  # comes back in the acknowledgement
    run: Annotated[str, Meta(max_length=64)]  # in any other, the same ids mean other things
    control: Control


def given_fields(control: Control) -> dict[str, Any]:
    return {name: value for name, value in msgspec.structs.asdict(control).items() if value is not None}
