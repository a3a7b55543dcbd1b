"""A client's plain subscription to `run`, for programs aboard."""

from contextlib import ExitStack

from edge.messages.messages import RESULT_TOPICS, Result, Status, decode
from edge.stream.clock import VehicleClock
from edge.stream.keys import Key
from edge.stream.sockets import subscriber


class Subscription:
    """Receives the chosen topics straight from `run`, and sets the vehicle's clock by each status."""

    def __init__(self, endpoint: str, topics: list[str], key: Key | None, clock: VehicleClock) -> None:
        self._resources, self._clock, self._run = ExitStack(), clock, ""
        self._socket = self._resources.enter_context(subscriber(endpoint, (), key))
        self._topics: set[str] = set()
        self.subscribe(topics)

    def receive(self, timeout: float) -> list[Result]:
        """The next message, if one comes in time. Raises ValueError for one that makes no sense."""
        if not self._socket.poll(round(timeout * 1000)):
            return []
        message = decode(self._socket.recv_multipart(), RESULT_TOPICS)
        assert isinstance(message, Result)
        if isinstance(message, Status):
            if message.run != self._run:
                self._clock.forget()
            self._run = message.run
            self._clock.observe(message.steady, message.sent, trip=0.0)
        return [message]

    def subscribe(self, topics: list[str]) -> None:
        for topic in self._topics ^ set(topics):
            (self._socket.subscribe if topic in topics else self._socket.unsubscribe)(topic)
        self._topics = set(topics)

    def close(self) -> None:
        self._resources.close()
