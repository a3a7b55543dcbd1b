"""Receiving frames. The newest wins: older ones are dropped and counted, never queued."""

import logging
import time
from typing import NamedTuple

import zmq

from edge.core.frame import Frame
from edge.messages.messages import FRAME_TOPICS, End, SonarFrame, SonarStatus, decode
from edge.stream.frames import frame_of
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
_MAX_DRAIN = 0.05  # seconds, so that a flood cannot keep the loop from its work


class Arrival(NamedTuple):
    """A frame, with when it was due to be sent and when it came."""

    frame: Frame
    due: float
    time: float


class Inbox:
    """Gives the loop the newest frame, and counts the rest."""

    def __init__(self, socket: zmq.Socket) -> None:
        self.socket = socket
        self._latest: SonarFrame | None = None
        self.dropped = 0
        self.malformed = 0
        self.ended = False
        self._stream: str | None = None  # of the sender that was last heard
        self.sonar: SonarStatus | None = None
        self._sonar_heard = self._listened = 0.0

    @property
    def sonar_silence(self) -> float:
        """Seconds without the sonar's status, until this last listened. A busy loop hears nothing."""
        return self._listened - self._sonar_heard

    @property
    def origin(self) -> str | None:
        return self._latest.origin if self._latest else None

    @property
    def endpoint(self) -> str:
        return self.socket.get_string(zmq.LAST_ENDPOINT)

    @property
    def waiting(self) -> bool:
        return bool(self.socket.poll(0))

    def newest(self) -> Arrival | None:
        """It never waits."""
        arrived, deadline, newest = time.time(), time.monotonic() + _MAX_DRAIN, None
        while time.monotonic() < deadline and self.waiting:
            if received := self._receive(arrived):
                self.dropped += newest is not None
                newest = received
        self._listened = time.monotonic()
        return newest

    def _receive(self, arrived: float) -> Arrival | None:
        try:
            message = decode(self.socket.recv_multipart(), FRAME_TOPICS)
            frame = frame_of(message) if isinstance(message, SonarFrame) else None
        except ValueError as reason:
            self.malformed += 1
            if self.malformed == 1:
                _log.warning("ignored a message: %s. More are only counted", printable(str(reason)[:200]))
            return None
        if isinstance(message, SonarStatus):
            self.sonar = message
            self._sonar_heard = time.monotonic()
            self._stream, self.ended = message.stream or self._stream, False
            return None
        if isinstance(message, End):
            self.ended |= message.stream == self._stream
            return None
        assert frame and isinstance(message, SonarFrame)
        if self._latest and self._latest.stream == message.stream:
            self.dropped += max(message.sequence - self._latest.sequence - 1, 0)
        self._latest, self._stream, self.ended = message, message.stream, False
        return Arrival(frame, message.due, arrived)
