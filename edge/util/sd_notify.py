"""Telling systemd of readiness and of progress. Elsewhere there is nobody to tell."""

import os
import socket
from contextlib import suppress


class SystemdNotifier:
    """Sends this service's state to systemd, if systemd started it."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def ready(self) -> None:
        self._tell("READY=1")

    def progress(self, status: str) -> None:
        """Feed the watchdog.

        Call it from the working thread itself, and only when that has finished a turn.
        """
        self._tell(f"WATCHDOG=1\nSTATUS={' '.join(status.split())}")

    def stopping(self) -> None:
        self._tell("STOPPING=1")

    def _tell(self, words: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
                sender.sendto(words.encode(), socket.MSG_DONTWAIT, self._address)
