"""One life of the map's process: starting it, giving it orders, and noticing that it has died or hung."""

import signal
import subprocess
import time
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import zmq

from edge.live.map_messages import Answer, Failure, MapStatus, Order
from edge.messages.messages import Result
from edge.util.children import python_command
from edge.util.stopping import STOP_SIGNALS

_RETRY_MS = 10


class MapProcess:
    """A child process that runs a `MapServer`, and the socket to it."""

    def __init__(self, private: Path, context: zmq.Context) -> None:
        """Only this user may reach into the `private` folder, as what passes through it is unpickled."""
        self.failure: str | None = None
        self.orders: deque[Future] = deque()  # the outcomes of those that it has yet to answer
        self._heard = time.monotonic()
        self._path = private / f"map-{uuid.uuid4().hex[:8]}"
        command = python_command(
            "from edge.live.map_server import serve; serve(sys.argv[1])", f"ipc://{self._path}"
        )
        # Terminals and systemd signal every process. This one inherits the block, and ends when we say so.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        self.socket = context.socket(zmq.PAIR)
        self.socket.hwm, self.socket.linger, self.socket.reconnect_ivl = 0, 0, _RETRY_MS
        self.socket.connect(f"ipc://{self._path}")

    def order(self, order: Order) -> Future:
        if not self.orders:
            self._heard = time.monotonic()
        self.orders.append(outcome := Future[Any]())
        self.socket.send_pyobj(order)
        return outcome

    def news(self, patience: float) -> Iterator[MapStatus | Result]:
        """All that it has said by now. Silence over an order for `patience` seconds is a `failure`."""
        ended = self._process.poll() is not None  # asked first, so that its last messages are still read
        while not self.failure and self.socket.poll(0):
            message = self.socket.recv_pyobj()
            self._heard = time.monotonic()
            if isinstance(message, Answer):
                self.orders.popleft().set_result(message.value)
            elif isinstance(message, Failure):
                self.failure = message.cause
            else:
                yield message
        if ended:
            self.failure = self.failure or "its process has ended"
        elif self.orders and time.monotonic() - self._heard > patience:
            self.failure = self.failure or f"it gave no answer for {patience:g} s"

    def kill(self, patience: float) -> None:
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # one that is stuck in a disk's driver may take any time
            self._process.communicate(timeout=patience)
        self.socket.close()
        self._path.unlink(missing_ok=True)
