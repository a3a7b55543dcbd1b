"""The loop's end of the map's process, which runs at low priority, so that no map work can delay a frame."""

import logging
import multiprocessing
import multiprocessing.resource_tracker
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zmq

from edge.errors import UserError
from edge.outputs.account import Account
from edge.results import UNCORRECTED, Placed, Placing, Proposal
from edge.stream.controls import AddContact, EditContact, NewMosaic
from edge.stream.messages import Result, Stamp
from edge.timing import Timings

_BEHIND, _HUNG = 45, 2000  # waiting frames at which their samples are shed, and at which it is given up
_STOPS = {signal.SIGINT, signal.SIGTERM}
_RETRY_MS = 10


class Standing(NamedTuple):
    """Of the map, as its process last told."""

    placing: Placing = UNCORRECTED
    contacts: int = 0
    joined: tuple[tuple[int, int], ...] = ()


class Answer(NamedTuple):
    """To the oldest order that has had none."""

    value: Any


class Failure(NamedTuple):
    cause: str


class Charting:
    def __init__(self, private: Path) -> None:
        """Only this user may reach into the `private` folder, as what passes through it is unpickled."""
        self.fault: str | None = None
        self.shed = 0  # frames that were put on the track, but not into the mosaic or contacts
        self.standing, self.timings = Standing(), Timings()
        self._orders: deque[Future] = deque()
        self._stretch, endpoint = -1, f"ipc://{private}/map"
        self._process = multiprocessing.get_context("spawn").Process(target=_serve, args=(endpoint,))
        # Ctrl-C and systemd signal every process. This one inherits the block, and ends when we say so.
        multiprocessing.resource_tracker.ensure_running()  # starting that would lift the block
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        self._process.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        self.socket = zmq.Context().socket(zmq.PAIR)
        self.socket.hwm, self.socket.linger, self.socket.reconnect_ivl = 0, 0, _RETRY_MS
        self.socket.connect(endpoint)

    @property
    def backlog(self) -> int:
        return len(self._orders)

    @property
    def behind(self) -> bool:
        return self.backlog > _BEHIND

    def open(self, path: Path, account: Account) -> int:
        """Make the survey, or carry on with it. Returns the number that its next segment must have."""
        self.path, opened = path.absolute(), self._order("open", path, account)
        list(self._until(opened))
        if self.fault:
            raise UserError(self.fault)
        if isinstance(outcome := opened.result(), Exception):
            raise outcome
        return outcome

    def report(self, stamp: Stamp) -> None:
        """Start telling what changes."""
        self._order("report", stamp)

    def add(self, placed: Placed, proposals: list[Proposal], stamp: Stamp, nearby: bool = False) -> None:
        """With `nearby`, the mosaic about the frame comes back at once."""
        if not placed:
            return
        if self.behind and placed[-1][1].segment == self._stretch:
            placed = [(replace(frame, samples=np.empty(0, np.uint8)), fix) for frame, fix in placed]
            self.shed += not self.fault
        self._stretch = placed[-1][1].segment
        self._order("add", placed, proposals, stamp, nearby)
        if self.backlog > _HUNG:
            self._fail("it has stopped answering")

    def set_threshold(self, threshold: float) -> None:
        self._order("set_threshold", threshold)

    def obey(self, control: NewMosaic | AddContact | EditContact) -> Future[str | None]:
        """The outcome is why it could not, if so."""
        return self._order("obey", control)

    def news(self) -> Iterator[Result]:
        """What has changed on the map by now. It never waits."""
        ended = not self._process.is_alive()  # asked first, so that its last words are still heard
        while not self.fault and self.socket.poll(0):
            word = self.socket.recv_pyobj()
            if isinstance(word, Answer):
                self._orders.popleft().set_result(word.value)
            elif isinstance(word, Standing):
                self.standing = word
            elif isinstance(word, Failure):
                self._fail(word.cause)
            else:
                yield word
        if ended and not self.fault:
            self._fail("its process has ended")

    def last_news(self) -> Iterator[Result]:
        """Finish the map and close its file."""
        yield from self._until(closed := self._order("close"))
        if not self.fault:
            self.timings = closed.result()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self.socket.context.destroy()

    def _order(self, name: str, *arguments: object) -> Future:
        outcome: Future = Future()
        if self.fault:
            outcome.set_result(self.fault)
        else:
            self._orders.append(outcome)
            self.socket.send_pyobj((name, arguments))
        return outcome

    def _until(self, outcome: Future) -> Iterator[Result]:
        while not outcome.done():
            self.socket.poll(100)
            yield from self.news()

    def _fail(self, cause: str) -> None:
        self.fault = f"the mosaic and contacts have stopped: {cause}"
        logging.warning("warning: %s", self.fault)
        self._process.kill()
        while self._orders:
            self._orders.popleft().set_result(self.fault)
        while self.socket.poll(0):  # or they would keep waking the loop
            self.socket.recv()


def _serve(endpoint: str) -> None:
    from edge.stream.chartroom import serve  # only that process needs the map's libraries

    serve(endpoint)
