"""Stopping between frames when asked to, so that the results so far are whole and get written."""

import os
import signal
import time
from contextlib import ExitStack

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP  # Ctrl-C, systemd, and a closed terminal


class Stop(ExitStack):
    """Turns the signals to stop into a flag, `requested`, while it is entered.

    It is no Event, since an Event's lock could deadlock a handler.
    """

    requested = False

    def __enter__(self) -> "Stop":
        self._terminals = [stream for stream in (1, 2) if os.isatty(stream)]
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self.callback(signal.signal, number, signal.signal(number, self._request))
        return self

    def sleep_until(self, deadline: float) -> None:
        while not self.requested and (remaining := deadline - time.monotonic()) > 0:
            time.sleep(min(remaining, 0.1))

    def _request(self, number: int, _: object) -> None:
        self.requested = True
        if number == signal.SIGHUP:  # writing to a closed terminal would fail before the results are written
            for stream in self._terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
