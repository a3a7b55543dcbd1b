"""What a gateway and a client say to each other. Each is one ZeroMQ message of one part."""

from typing import Annotated

import msgspec
from msgspec import Meta

from edge.messages.controls import Number, Request

VERSION = 1
MOST_AWAITED = 256
TopicName = Annotated[str, Meta(max_length=32)]


class Hello(msgspec.Struct, frozen=True, tag="hello"):
    """A client's first message, which says what it wants and has. Said again, it only changes the topics."""

    version: int
    topics: Annotated[list[TopicName], Meta(max_length=32)]
    run: Annotated[str, Meta(max_length=64)] = ""  # of which it has some of the map already
    revisions: Annotated[dict[TopicName, Number], Meta(max_length=32)] = {}  # the latest that it has
    client: Annotated[str, Meta(max_length=64)] = ""  # an id that it keeps from one connection to the next
    awaited: Annotated[list[Number], Meta(max_length=MOST_AWAITED)] = []  # its requests that lack an answer


class Receipt(msgspec.Struct, frozen=True, tag="receipt"):
    """A client's count of the packets that have arrived, which paces the gateway."""

    packets: Number  # so far on this connection


class PacketItem(msgspec.Struct, frozen=True, array_like=True):
    """One encoded message on its way to a client."""

    topic: str
    revision: int  # 0 for what is not part of the map
    body: bytes


class Packet(msgspec.Struct, frozen=True, kw_only=True):
    """What the gateway sends a client at one time: small items whole, and a piece of a large one.

    A connection's packets are one zlib stream, flushed after each.
    """

    version: int
    steady: float  # the vehicle's clocks as it left
    unix: float
    trip: float  # half the quickest round trip
    items: list[PacketItem] = []
    piece: bytes = b""  # of one large item, which urgent ones may overtake
    offset: int = 0  # of the piece in that. 0 starts a new one.
    size: int = 0


Upward = Hello | Receipt | Request
_DECODER = msgspec.msgpack.Decoder(Upward)


def upward(body: bytes) -> Upward | None:
    """Decode what a client has said. None for anything that makes no sense."""
    try:
        return _DECODER.decode(body)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
