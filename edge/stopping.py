"""Stopping between frames on Ctrl-C or SIGTERM, so that the results so far are whole and get written."""

import signal
import time
from contextlib import ExitStack


class Stop(ExitStack):
    """While it is entered, those signals only set `requested`. An Event's lock could deadlock a handler."""

    requested = False

    def __enter__(self) -> "Stop":
        for number in (signal.SIGINT, signal.SIGTERM):
            self.callback(signal.signal, number, signal.signal(number, self._request))
        return self

    def sleep_until(self, deadline: float) -> None:
        while not self.requested and (remaining := deadline - time.monotonic()) > 0:
            time.sleep(min(remaining, 0.1))

    def _request(self, *_: object) -> None:
        self.requested = True
