"""Subscribing to `aris-edge run`, and giving it navigation.

This is the public Python interface: it loads no kernel and no engine.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import msgspec

from edge.core.config import StreamSettings
from edge.core.readings import Reading
from edge.core.results import Contact, FrameResult, Proposal, TrackedPose
from edge.messages.controls import (
    AddContact,
    Control,
    DeleteContact,
    EditContact,
    MergeContacts,
    MoveContact,
    NewMosaic,
    Request,
    RestoreContact,
    SetProposals,
    SetSonar,
)
from edge.messages.messages import (
    SUBSCRIBABLE,
    Acknowledgement,
    ContactUpdate,
    CoverageTile,
    HeatMap,
    NavigationStatus,
    Nearby,
    Preview,
    Proposals,
    RawPreview,
    Result,
    SonarReport,
    Status,
    Tile,
    Track,
)
from edge.messages.navigation import decode_reading, encode_reading
from edge.messages.replica import Replica
from edge.stream.clock import VehicleClock
from edge.stream.keys import read_key
from edge.stream.sockets import publisher
from edge.stream.subscription import Subscription
from edge.tether.connection import GatewayConnection

__all__ = [
    "Acknowledgement",
    "AddContact",
    "Client",
    "Contact",
    "ContactUpdate",
    "CoverageTile",
    "DeleteContact",
    "EditContact",
    "FrameResult",
    "HeatMap",
    "MergeContacts",
    "MoveContact",
    "NavigationPublisher",
    "NavigationStatus",
    "Nearby",
    "NewMosaic",
    "Preview",
    "Proposal",
    "Proposals",
    "RawPreview",
    "Reading",
    "RestoreContact",
    "SetProposals",
    "SetSonar",
    "SonarReport",
    "Status",
    "Tile",
    "Track",
    "TrackedPose",
]


class Client:
    """A subscriber to the results of `run`, aboard or through a gateway.

    Iterating yields the messages of the chosen topics without end, across restarts and cuts.

    With `gateway`, the endpoint is a gateway's. Messages then come at the link's pace, the whole map comes
    however late the client is, and controls can be sent. `key` is a file from `aris-edge keys`.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        topics: Iterable[str] = ("proposals", "mosaic", "status"),
        *,
        gateway: bool = False,
        key: Path | str | None = None,
    ) -> None:
        self.map = Replica()
        self.malformed = 0
        self._topics, self._clock, self._numbers = _checked(topics), VehicleClock(), count(1)
        self._waiting: deque[Result] = deque()
        endpoint = endpoint or (StreamSettings().gateway if gateway else StreamSettings().publish)
        connection = GatewayConnection if gateway else Subscription
        self._source = connection(endpoint, [*self._topics, "status"], read_key(key), self._clock)

    def receive(self, timeout: float) -> Result | None:
        """The next message, or None if none comes in `timeout` seconds. Malformed ones are only counted."""
        deadline = time.monotonic() + timeout
        while not self._waiting:
            self._take_in(deadline)
            if time.monotonic() >= deadline:
                break
        return self._waiting.popleft() if self._waiting else None

    def age(self, message: Result) -> float | None:
        """Seconds since its frame reached the vehicle, or since a status left. None until a status comes."""
        moment = message.sent if isinstance(message, Status) else message.arrival
        return None if moment is None else self._clock.since(moment)

    def subscribe(self, topics: Iterable[str]) -> None:
        """Change the topics."""
        self._topics = _checked(topics)
        self._source.subscribe([*self._topics, "status"])  # it tells the time, and of restarts

    def send(self, control: Control) -> int:
        """Send a control without waiting. Its `Acknowledgement` will carry the number that is returned."""
        if not isinstance(self._source, GatewayConnection):
            raise ValueError("controls go through a gateway: give gateway=True")
        try:
            checked = msgspec.convert(msgspec.to_builtins(control), type(control))
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None
        request = Request(next(self._numbers), self.map.run or "", checked)
        self._source.send(request)
        return request.number

    def command(self, control: Control, timeout: float = 5.0) -> Acknowledgement:
        """Send a control, and wait for the answer. After a TimeoutError it may yet have been obeyed."""
        deadline, number = time.monotonic() + timeout, None
        needs_run_id = isinstance(self._source, GatewayConnection) and not isinstance(control, SetSonar)
        while time.monotonic() < deadline:
            if number is None and (self.map.run or not needs_run_id):
                number = self.send(control)
            self._take_in(deadline)
            for message in self._waiting:
                if isinstance(message, Acknowledgement) and message.number == number:
                    self._waiting.remove(message)
                    return message
        raise TimeoutError(f"no answer from the vehicle in {timeout:g} s")

    def __iter__(self) -> Iterator[Result]:
        while True:
            if message := self.receive(1.0):
                yield message

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take_in(self, deadline: float) -> None:
        try:
            for message in self._source.receive(max(deadline - time.monotonic(), 0)):
                of_no_run = isinstance(message, Acknowledgement | SonarReport)
                kept = message if of_no_run else self.map.update(message)
                if kept and (not isinstance(kept, Status) or "status" in self._topics):
                    self._waiting.append(kept)
        except ValueError:
            self.malformed += 1


class NavigationPublisher:
    """Gives a vehicle's navigation to `run` and `sonar`, which connect to it.

    Readings that are sent before they have connected are lost. Beyond loopback it needs a `key`.
    """

    def __init__(self, endpoint: str | None = None, *, key: Path | str | None = None) -> None:
        self._resources = ExitStack()
        bound = publisher(endpoint or StreamSettings().navigation, open_to_network=False, key=read_key(key))
        self._socket = self._resources.enter_context(bound)

    def send(self, reading: Reading) -> None:
        """Send a reading without waiting. Raises ValueError for one that `run` would ignore."""
        parts = encode_reading(reading)
        decode_reading(parts)
        self._socket.send_multipart(parts)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> "NavigationPublisher":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _checked(topics: Iterable[str]) -> list[str]:
    wanted = list(topics)
    if not set(wanted) <= set(SUBSCRIBABLE):
        raise ValueError(f"topics must be a list drawn from {list(SUBSCRIBABLE)}")
    return wanted
