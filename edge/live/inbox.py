"""Receiving frames. The newest wins: older ones are dropped and counted, never queued."""

import logging
import time
from typing import NamedTuple

import numpy as np
import zmq

from edge.core.frame import Frame
from edge.messages.messages import FRAME_TOPICS, End, SonarFrame, SonarStatus, decode
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
_MAX_DRAIN = 0.05  # seconds, so that a flood cannot keep the loop from its work


class Arrival(NamedTuple):
    frame: Frame
    due: float
    time: float


class Inbox:
    def __init__(self, socket: zmq.Socket) -> None:
        self.socket = socket
        self._latest: SonarFrame | None = None
        self.dropped = 0
        self.malformed = 0
        self.ended = False
        self._stream: str | None = None  # of the sender that was last heard
        self.sonar: SonarStatus | None = None
        self.sonar_heard = 0.0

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
            if message := self._receive():
                self.dropped += newest is not None
                newest = message
        if newest is None:
            return None
        # A copy, since numba would compile each kernel again for an array that is read-only.
        samples = np.frombuffer(newest.samples, np.uint8).reshape(newest.geometry.shape).copy()
        frame = Frame(
            newest.index,
            newest.time,
            samples,
            newest.geometry,
            newest.altitude,
            newest.header,
            newest.source,
            newest.pixels,
            newest.tilt,
        )
        return Arrival(frame, newest.due, arrived)

    def _receive(self) -> SonarFrame | None:
        try:
            message = decode(self.socket.recv_multipart(), FRAME_TOPICS)
        except ValueError as reason:
            self.malformed += 1
            if self.malformed == 1:
                _log.warning("ignored a message: %s. More are only counted", printable(str(reason)[:200]))
            return None
        if isinstance(message, SonarStatus):
            self.sonar, self.sonar_heard = message, time.monotonic()
            self._stream, self.ended = message.stream or self._stream, False
            return None
        if isinstance(message, End):
            self.ended |= message.stream == self._stream
            return None
        assert isinstance(message, SonarFrame)
        if self._latest and self._latest.stream == message.stream:
            self.dropped += max(message.sequence - self._latest.sequence - 1, 0)
        self._latest, self._stream, self.ended = message, message.stream, False
        return message
