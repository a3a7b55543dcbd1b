"""The gateway's own subscription to the live sonar's status, which does not depend on `run`."""

import math
import time
from contextlib import ExitStack, suppress

from edge.messages.messages import SonarStatus, decode
from edge.stream.keys import Key
from edge.stream.sockets import subscriber
from edge.util.errors import UserError

_TOPIC = b"sonar"
_SILENCE = 2.0  # seconds


class SonarListener:
    """Keeps the latest status that `sonar` has published, for as long as it is fresh."""

    def __init__(self, endpoint: str, key: Key | None) -> None:
        self._endpoint, self._key, self._resources = endpoint, key, ExitStack()
        self.socket = self._resources.enter_context(subscriber(endpoint, (_TOPIC,), key))
        self._status: SonarStatus | None = None
        self._heard = -math.inf

    @property
    def status(self) -> SonarStatus | None:
        return self._status if time.monotonic() - self._heard < _SILENCE else None

    def listen_to(self, endpoint: str) -> None:
        """Change to where `run` gets its frames, as only that sonar is this vehicle's."""
        if endpoint == self._endpoint:
            return
        with suppress(UserError), ExitStack() as resources:
            socket = resources.enter_context(subscriber(endpoint, (_TOPIC,), self._key))
            self.close()
            self.socket, self._endpoint, self._status = socket, endpoint, None
            self._resources = resources.pop_all()

    def hear(self, parts: list[bytes]) -> None:
        with suppress(ValueError):
            status = decode(parts, {_TOPIC: SonarStatus})
            assert isinstance(status, SonarStatus)
            self._status, self._heard = status, time.monotonic()

    def close(self) -> None:
        self._resources.close()
