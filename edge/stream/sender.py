"""Publishing frames at the pace at which the sonar made them."""

import logging
import math
import time
import uuid
from collections.abc import Iterable

import zmq

from edge.core.config import StreamSettings
from edge.core.frame import ARIS_FRAME_RATE, Frame
from edge.messages.messages import End, encode
from edge.stream.frames import frame_message
from edge.stream.keys import read_key
from edge.stream.sockets import publisher
from edge.util.stopping import Stop

_log = logging.getLogger(__name__)
_CATCHING_UP = 0.2
MAX_PAUSE = 5.0  # a longer gap between frames is a stopped recorder or a stepped clock, and is not replayed


def send_frames(
    frames: Iterable[Frame],
    origin: str,
    settings: StreamSettings,
    stop: Stop,
    rate: float | None = None,
    live: bool = False,
) -> dict[str, str]:
    """Publish `frames` once someone subscribes, so that none is lost. Returns a summary.

    `live` frames come as they are made. They are only spread out, where their writer bunches them.
    """
    stream, sent, worst = uuid.uuid4().hex, 0, 0.0
    with publisher(settings.frames, settings.open_to_network, zmq.XPUB, read_key(settings.key)) as socket:
        _await_subscriber(socket, settings.frames, stop)
        due, step, previous = 0.0, 1 / (rate or ARIS_FRAME_RATE), 0.0
        for frame in frames:
            if sent and not rate and 0 < frame.time - previous <= MAX_PAUSE:
                step = frame.time - previous
            due, previous = due + step if sent else time.monotonic(), frame.time
            if live:
                due = max(due - _CATCHING_UP * step, time.monotonic())
            stop.sleep_until(due)
            if stop.requested:
                break
            lateness = time.monotonic() - due
            socket.send_multipart(encode(frame_message(frame, stream, sent, time.time() - lateness, origin)))
            sent, worst = sent + 1, max(worst, lateness)
        socket.send_multipart(encode(End(stream=stream)))
    return {"Frames": f"{sent} sent on {settings.frames}", "Pace": f"at most {worst * 1e3:.1f} ms late"}


def _await_subscriber(socket: zmq.Socket, endpoint: str, stop: Stop) -> None:
    """To frames. A gateway subscribes too, but only to the live sonar's status."""
    complaint = time.monotonic() + 1
    while not stop.requested:
        if socket.poll(100) and b"\1frame".startswith(socket.recv() or b"\0"):
            return
        if time.monotonic() > complaint:
            _log.info("waiting for `aris-edge run` to subscribe on %s", endpoint)
            complaint = math.inf
