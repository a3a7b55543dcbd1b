"""One life of the map's process: starting it, giving it orders, and noticing that it has died or hung."""

import multiprocessing
import multiprocessing.resource_tracker
import signal
import time
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import zmq

from edge.util.stopping import STOP_SIGNALS

_RETRY_MS = 10


class Answer(NamedTuple):
    """To the oldest order that has had none."""

    value: Any


class Failure(NamedTuple):
    cause: str


class MapProcess:
    def __init__(self, private: Path, context: zmq.Context) -> None:
        """Only this user may reach into the `private` folder, as what passes through it is unpickled."""
        self.failure: str | None = None
        self.orders: deque[Future] = deque()  # the outcomes of those that it has yet to answer
        self._heard, endpoint = time.monotonic(), f"ipc://{private}/map-{uuid.uuid4().hex[:8]}"
        self._process = multiprocessing.get_context("spawn").Process(target=_serve, args=(endpoint,))
        # Terminals and systemd signal every process. This one inherits the block, and ends when we say so.
        multiprocessing.resource_tracker.ensure_running()  # starting that would lift the block
        before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        self._address, self.socket = endpoint, context.socket(zmq.PAIR)
        self.socket.hwm, self.socket.linger, self.socket.reconnect_ivl = 0, 0, _RETRY_MS
        self.socket.connect(endpoint)

    def order(self, name: str, *arguments: object) -> Future:
        if not self.orders:
            self._heard = time.monotonic()
        self.orders.append(outcome := Future[Any]())
        self.socket.send_pyobj((name, arguments))
        return outcome

    def news(self, patience: float) -> Iterator[Any]:
        """All that it has said by now. Silence over an order for `patience` seconds is a `failure`."""
        ended = not self._process.is_alive()  # asked first, so that its last words are still heard
        while not self.failure and self.socket.poll(0):
            word, self._heard = self.socket.recv_pyobj(), time.monotonic()
            if isinstance(word, Answer):
                self.orders.popleft().set_result(word.value)
            elif isinstance(word, Failure):
                self.failure = word.cause
            else:
                yield word
        if ended:
            self.failure = self.failure or "its process has ended"
        elif self.orders and time.monotonic() - self._heard > patience:
            self.failure = self.failure or f"it gave no answer for {patience:g} s"

    def kill(self, patience: float = 0.0) -> None:
        """One that is stuck in the disk's driver may take any time to end."""
        self._process.kill()
        self._process.join(patience)
        self.socket.close()
        Path(self._address.removeprefix("ipc://")).unlink(missing_ok=True)


def _serve(endpoint: str) -> None:
    from edge.live.map_server import serve  # only that process needs the map's libraries

    serve(endpoint)
