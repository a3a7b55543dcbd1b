"""What an operator can ask of the vehicle. Each request is answered with an `Acknowledgement`."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import zmq
from msgspec import Meta

from edge.core.config import Frequency, Gain, Range
from edge.core.results import Verdict

MAX_REQUEST_BYTES = 4096
MOST_PROPOSALS = 100
_MOST_AT_ONCE = 8  # between two frames

Number = Annotated[int, Meta(ge=0, le=2**53)]
Label = Annotated[str, Meta(max_length=100)]
Metres = Annotated[float, Meta(ge=-1e7, le=1e7)]


class _Control(msgspec.Struct, frozen=True, kw_only=True, tag_field="control", forbid_unknown_fields=True):
    pass


class SetProposals(_Control, frozen=True, kw_only=True, tag="set_proposals"):
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_proposals: Annotated[int, Meta(ge=1, le=MOST_PROPOSALS)] | None = None

    def over(self, earlier: "SetProposals") -> "SetProposals":
        """Both in one."""
        return msgspec.structs.replace(earlier, **given_fields(self))


class NewMosaic(_Control, frozen=True, kw_only=True, tag="new_mosaic"):
    """Start a segment that is never joined to the earlier ones, which are kept."""


class AddContact(_Control, frozen=True, kw_only=True, tag="add_contact"):
    segment: Number
    x: Metres
    y: Metres
    label: Label = ""


class EditContact(_Control, frozen=True, kw_only=True, tag="edit_contact"):
    contact: Number
    label: Label | None = None  # an empty one removes it
    verdict: Verdict | None = None


class SetSonar(_Control, frozen=True, kw_only=True, tag="set_sonar"):
    window: tuple[Range, Range] | None = None
    gain_db: Gain | None = None
    frequency: Frequency | None = None
    in_control: bool | None = None  # False lets go of the sonar, as for a pilot


Control = SetSonar | SetProposals | NewMosaic | AddContact | EditContact


class Request(msgspec.Struct, frozen=True, tag="request"):
    number: Number  # comes back in the acknowledgement
    run: Annotated[
        str, Meta(max_length=64)
    ]  # that it is meant for. In another, the same ids mean other things.
    control: Control


def given_fields(control: Control) -> dict[str, Any]:
    return {name: value for name, value in msgspec.structs.asdict(control).items() if value is not None}


def waiting_requests(control_socket: zmq.Socket) -> Iterator[tuple[list[bytes], Request]]:
    """Those at a ROUTER socket, each with the parts to send back before its answer. It never waits."""
    for _ in range(_MOST_AT_ONCE):
        if not control_socket.poll(0):
            return
        *envelope, body = control_socket.recv_multipart()
        try:
            yield envelope, msgspec.msgpack.decode(body, type=Request)
        except (ValueError, msgspec.DecodeError, RecursionError):
            continue  # the gateway has checked it, so this is another program's mistake
