"""A stack under test, in processes of its own, with this process as its sonar and its subscriber."""

import time
from dataclasses import replace

import zmq

from bench.harness.clip import Clip
from bench.harness.figures import STOCK
from bench.harness.latency_log import TOPICS, LatencyLog
from bench.harness.private import private_config
from edge.client import Client
from edge.commands.launcher import Launcher
from edge.core.config import Settings
from edge.messages.messages import encode
from edge.stream.frames import frame_message
from edge.stream.sockets import publisher

_POLL_SLACK = 0.0015  # a poll counts whole milliseconds, so the last stretch is slept
_REST = 0.6  # seconds, in which the map draws what is left


class StackUnderTest(Launcher):
    """Starts aris-edge or the stock stack, sends it a clip on schedule, and logs its answers."""

    def __init__(self, name: str, clip: Clip, settings: Settings) -> None:
        super().__init__()
        self.name = name
        self._clip = clip
        self._frames = enumerate(clip.back_and_forth())
        self._config = private_config(self, settings)
        self._socket = self.enter_context(publisher(self.frames, False, zmq.XPUB))
        self.client = self.enter_context(Client(self.results, TOPICS))
        self.log = LatencyLog(self, self.client)

    def boot(self) -> float:
        """Returns the seconds from its start to its first proposals."""
        program = "bench.peers.stock_loop" if self.name == STOCK else "edge"
        start = time.monotonic()
        self.start("run", "--config", self._config, "--out", self.folder / "out", program=program)
        while self.running() and not self._socket.poll(20):
            pass
        while not self.log.status:  # a subscriber that is not yet connected would miss the answer
            self.log.listen(time.monotonic() + 0.005)
            self.running()
        self.feed(1, self._clip.rate)
        seconds = time.monotonic() - start
        self.rest()
        self.log.clear()
        return round(seconds, 2)

    def feed(self, frames: int, rate: float) -> None:
        """Each leaves on schedule, whatever has become of the last. It returns once the last is answered."""
        start = time.monotonic() + _POLL_SLACK
        for due in (start + at / rate for at in range(frames)):
            self.log.listen(due - 2 * _POLL_SLACK)
            index, frame = next(self._frames)
            frame = replace(frame, index=index, time=index / self._clip.rate)
            unix_due = time.time() + due - time.monotonic()
            parts = encode(frame_message(frame, "bench", index, unix_due, self._clip.name))
            self.log.listen(due - _POLL_SLACK)
            time.sleep(max(due - time.monotonic(), 0))
            self._socket.send_multipart(parts)
            self.log.note(frame.time, due)
        self.log.await_answers()

    def rest(self) -> None:
        """Until it has nothing left to do, so that it costs the other stack nothing."""
        while self.log.status and self.log.status.backlog > 1:
            self.log.await_status()
        self.log.listen(time.monotonic() + _REST)
