"""When each frame was due, and when a subscriber heard of it. Frames are known by the sonar's time."""

import time
from collections import defaultdict

import numpy as np

from bench.harness.figures import Latencies, Trial
from edge.client import Client, Nearby, Proposals, Status, Tile
from edge.commands.launcher import Launcher
from edge.util.errors import UserError

TOPICS = ("proposals", "nearby", "mosaic", "status")
_TOPIC_OF = {Proposals: "proposals", Nearby: "nearby", Tile: "mosaic"}
_TIMEOUT = 10.0  # seconds for a frame's answer, after the last has been sent


class LatencyLog:
    """Records when frames are sent and answered, and sums that up as a `Trial`."""

    def __init__(self, launcher: Launcher, client: Client) -> None:
        self._launcher, self._client = launcher, client
        self.status: Status | None = None
        self._latest = -np.inf  # the latest frame with proposals
        self.clear()

    def clear(self) -> None:
        self._sent: list[tuple[float, float]] = []
        self._heard: dict[str, dict[float, float]] = defaultdict(dict)
        self._stages: dict[str, list[float]] = defaultdict(list)
        self._unplaced: list[float] = []
        self._shed_before = self.status.shed if self.status else 0

    def note(self, sonar_time: float, due: float) -> None:
        """`due` is on the monotonic clock. The frame's own time may be a little after `sonar_time`."""
        self._sent.append((sonar_time, due))

    def listen(self, until: float) -> None:
        while (remaining := until - time.monotonic()) > 0:
            message, now = self._client.receive(min(remaining, 0.2)), time.monotonic()
            if message is None:
                self._launcher.running()  # it raises if a process has failed
            elif isinstance(message, Status):
                self.status = message
            elif message.time is not None:
                self._heard[_TOPIC_OF[type(message)]][message.time] = now  # of several tiles, the last
            if isinstance(message, Proposals):
                self._latest = message.result.time
                self._unplaced += [self._latest] * (message.result.pose is None)
                for stage, milliseconds in message.stages_ms.items():
                    self._stages[stage].append(milliseconds)

    def await_status(self) -> Status:
        """One that leaves from now on."""
        asked = time.time()
        while not (self.status and self.status.sent >= asked):
            self.listen(time.monotonic() + 0.01)
            self._launcher.running()
        return self.status

    def await_answers(self) -> None:
        deadline, last = time.monotonic() + _TIMEOUT, self._sent[-1][0]
        while self._latest < last and time.monotonic() < deadline:
            self.listen(time.monotonic() + 0.005)

    def trial(self, rate: float, count: int | None = None) -> Trial:
        """Of the first `count` frames, by default all."""
        if not (self.status and self._heard["proposals"]):
            raise UserError(f"no frame was answered in {_TIMEOUT:g} s")
        times, dues = np.transpose(self._sent)
        counted = np.arange(len(times))[:count]
        placed = np.setdiff1d(counted, _places(times, self._unplaced))
        latency = {}
        for topic, heard in self._heard.items():
            frames = counted if topic == "proposals" else placed
            delays = waits(frames, dues, _places(times, list(heard)), np.array(list(heard.values())))
            # A tile that does not change is not sent, so silence at the end is no miss there.
            delays = delays[np.isfinite(delays)] if topic == "mosaic" else delays
            if len(delays):
                latency[topic] = Latencies.of(np.where(np.isfinite(delays), delays, _TIMEOUT))
        dropped = np.setdiff1d(counted, _places(times, list(self._heard["proposals"]))).tolist()
        return Trial(
            backend=self.status.backend,
            precisions=self.status.precisions,
            rate=round(rate, 2),
            sent=len(counted),
            dropped=len(dropped),
            dropped_at=dropped,
            unplaced=len(counted) - len(placed),
            shed=self.status.shed - self._shed_before,
            latency={topic: latency[topic] for topic in TOPICS if topic in latency},
            stages_ms={stage: round(float(np.mean(each)), 2) for stage, each in self._stages.items()},
            fault=self.status.fault,
        )


def waits(frames: np.ndarray, dues: np.ndarray, answered: np.ndarray, arrivals: np.ndarray) -> np.ndarray:
    """From each of `frames` being due to the answer to it, or else to a later frame. `answered` is sorted."""
    return np.append(arrivals, np.inf)[np.searchsorted(answered, frames)] - dues[frames]


def _places(times: np.ndarray, of: list[float]) -> np.ndarray:
    return np.searchsorted(times, of, "right") - 1
