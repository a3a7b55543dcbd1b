"""The loop's end of the map, whose process runs at low priority, so that no map work can delay a frame.

A process that dies or hangs is started again, and is given the frames that it had not saved.
"""

import logging
import math
import time
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path

import zmq

from edge.core.results import Proposal, RunInfo, TrackedFrames
from edge.engines import done_now
from edge.live.map_messages import AddFrames, Close, MapStatus, Open, Opened, Order, Start
from edge.live.map_process import MapProcess
from edge.live.unsaved import UnsavedFrame, UnsavedFrames, without_samples
from edge.messages.controls import SetProposals
from edge.messages.messages import Result, Stamp
from edge.util.errors import UserError
from edge.util.timing import Timings

_log = logging.getLogger(__name__)
_BEHIND = 45  # waiting frames at which their samples are shed
# Seconds of silence that count as a hang. They double with each in a row, in case the map is only starved.
_PATIENCE, _MOST_PATIENCE, _START_PATIENCE = 5.0, 20.0, 40.0
_HEALTHY = 30.0  # seconds of work, after which earlier failures no longer count as in a row
_LONGEST_PAUSE = 30.0  # seconds between starts, for a cause that lasts, such as a full disk
_LAST_TRIES = 2  # starts, once the run is ending
_POLL = 0.1


class MapClient:
    """Gives the map its frames and orders, brings back its news, and keeps its process alive."""

    path: Path

    def __init__(self, private: Path) -> None:
        """`private` is a folder that only this user may reach into."""
        self.fault: str | None = None  # while the map is not being kept
        self.failures: list[str] = []  # the cause of each
        self.shed = 0  # frames that were put on the track, but not into the mosaic or contacts
        self.status = MapStatus()
        self.timings = Timings()
        self._private = private
        self._context = zmq.Context()
        self._process: MapProcess | None = MapProcess(private, self._context)
        self._reopening: Future[Opened | Exception] | None = None
        self._unsaved = UnsavedFrames(0)
        self._stretch, self._replayed = -1, 0
        self._in_a_row = self._fruitless = 0  # failures, and those of them before which nothing was saved
        self._since = self._next_start = 0.0

    @property
    def sockets(self) -> list[zmq.Socket]:
        """Where news comes."""
        return [self._process.socket] if self._process else []

    @property
    def backlog(self) -> int:
        return len(self._unsaved.frames if self.fault or not self._process else self._process.orders)

    @property
    def behind(self) -> bool:
        return not self.fault and self.backlog > _BEHIND + self._replayed

    @property
    def lost(self) -> int:
        """Frames that are not even on the track, as the map was down for too long, or failed on them."""
        return self._unsaved.lost + len(self._unsaved.frames) * bool(self.fault)

    def open(self, path: Path, info: RunInfo) -> Opened:
        """Make the survey, or carry on with it."""
        self.path = path.absolute()
        self._info = info
        process = self._process = self._process or MapProcess(self._private, self._context)
        outcome = process.order(Open(self.path, info))
        while not (outcome.done() or process.failure):  # a first start compiles kernels, for however long
            zmq.select(self.sockets, [], [], _POLL)
            list(process.news(math.inf))
        if not outcome.done():
            self._end_process()
            raise UserError(f"cannot start the map: {process.failure}")
        if isinstance(opened := outcome.result(), Exception):
            raise opened
        self._unsaved = UnsavedFrames(opened.poses)
        self._adjusted = opened.adjusted
        return opened

    def start(self, stamp: Stamp) -> None:
        """Start telling what changes."""
        self._stamp = stamp
        self.order(Start(stamp, self._unsaved.last_saved, self.status.joined))

    def add(self, new: TrackedFrames, proposals: list[Proposal], stamp: Stamp, nearby: bool = False) -> None:
        """With `nearby`, the mosaic about the frame comes back at once."""
        if new and (frames := self._unsaved.add(new, proposals, stamp)) and not self.fault:
            self._send(frames, nearby, shed=self.behind and frames[-1].tracked.segment == self._stretch)

    def adjust(self, control: SetProposals) -> Future:
        """Keep what the operator has set, in the survey. The outcome comes once that is over, either way."""
        self._adjusted = control.over(self._adjusted)
        return self.order(self._adjusted)

    def order(self, order: Order) -> Future:
        """The outcome is the map's answer, or else its fault."""
        return done_now(lambda: self.fault) if self.fault or not self._process else self._process.order(order)

    def news(self) -> Iterator[Result]:
        """What has changed on the map by now. Call it often, as it also restarts the map. It never waits."""
        if not self._process and time.monotonic() >= self._next_start:
            self._restart()
        if not (process := self._process):
            return
        patience = min(_PATIENCE * 2**self._in_a_row, _MOST_PATIENCE)
        for message in process.news(_START_PATIENCE if self._reopening else patience):
            if isinstance(message, MapStatus):
                self.status = message
                self._note_saved(message.saved_poses)
            else:
                yield message
        self._replayed = min(self._replayed, len(process.orders))
        if process.failure:
            self._fail(process.failure)
        elif self._reopening and self._reopening.done():
            self._carry_on(self._reopening.result())

    def last_news(self) -> Iterator[Result]:
        """Finish the map and close its file. If that cannot be done, `fault` says why."""
        closed, most_failures = None, len(self.failures) + _LAST_TRIES
        while len(self.failures) <= most_failures:
            if self.fault:
                closed, self._next_start = None, 0.0
            closed = closed or (None if self.fault else self.order(Close()))
            yield from self.news()
            if closed and closed.done() and isinstance(closed.result(), Timings):
                self.timings = closed.result()
                self.fault = None
                return
            if self.sockets:
                zmq.select(self.sockets, [], [], _POLL)

    def close(self) -> None:
        self._end_process(patience=_PATIENCE)
        self._context.destroy()

    def _send(self, frames: list[UnsavedFrame], nearby: bool = False, shed: bool = False) -> None:
        sent = [(without_samples(each.frame) if shed else each.frame, each.tracked) for each in frames]
        for each, (frame, _) in zip(frames, sent, strict=True):
            # A frame that one process went without may be painted by the next.
            self.shed += (not frame.samples.size) - each.shed
            each.shed = not frame.samples.size
        last, self._stretch = frames[-1], frames[-1].tracked.segment
        self.order(AddFrames(sent, last.proposals, last.stamp, nearby))

    def _note_saved(self, poses: int) -> None:
        before = len(self._unsaved.frames)
        self._unsaved.note_saved(poses)
        if len(self._unsaved.frames) < before:
            self._fruitless = 0
        if time.monotonic() - self._since > _HEALTHY:
            self._in_a_row = 0

    def _fail(self, cause: str) -> None:
        self.fault = f"the mosaic and contacts have stopped: {cause}"
        _log.warning("%s", self.fault)
        self.failures.append(cause)
        self._end_process()
        self._next_start = time.monotonic() + min(2**self._in_a_row - 1, _LONGEST_PAUSE)
        self._in_a_row = min(self._in_a_row + 1, 8)
        self._fruitless += not self._reopening
        self._reopening = None

    def _end_process(self, patience: float = 0.0) -> None:
        if process := self._process:
            process.kill(patience)
            for outcome in process.orders:
                outcome.set_result(self.fault)
        self._process = None

    def _restart(self) -> None:
        try:
            self._process = MapProcess(self._private, self._context)
        except OSError as error:  # as when memory has run out
            return self._fail(f"its process cannot be started: {error.strerror}")
        self._reopening = self._process.order(Open(self.path, self._info))

    def _carry_on(self, opened: Opened | Exception) -> None:
        """Bring a new process to where the last one was."""
        if isinstance(opened, Exception):
            return self._fail(str(opened))
        self._note_saved(opened.poses)
        if self._fruitless > 2:  # one of these frames may be what it dies of
            self._unsaved.give_up()
        self.fault = None
        self._reopening = None
        self._since = time.monotonic()
        _log.info("the mosaic and contacts carry on")
        self.start(self._stamp)
        self.order(self._adjusted)
        self._stretch = -1
        self._replayed = len(self._unsaved.frames)
        for frame in self._unsaved.frames:
            self._send([frame])
