"""The private socket on which `run` and `sonar` take the requests that a gateway passes on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import zmq

from edge.messages.controls import Request
from edge.messages.messages import Acknowledgement
from edge.stream.sockets import bound

_MOST_AT_ONCE = 8  # between two frames


class RequestSocket:
    """Takes requests and sends their answers, and never waits."""

    def __init__(self, socket: zmq.Socket, path: Path) -> None:
        self.socket, self.path = socket, path

    def waiting(self) -> Iterator[tuple[list[bytes], Request]]:
        """Each with the envelope for its answer."""
        for _ in range(_MOST_AT_ONCE):
            if not self.socket.poll(0):
                return
            *envelope, body = self.socket.recv_multipart()
            # The gateway has checked it, so an error is another program's mistake.
            with suppress(ValueError, msgspec.DecodeError, RecursionError):
                yield envelope, msgspec.msgpack.decode(body, type=Request)

    def answer(self, envelope: list[bytes], answer: Acknowledgement) -> None:
        self.socket.send_multipart([*envelope, msgspec.msgpack.encode(answer)])


@contextmanager
def request_socket() -> Iterator[RequestSocket]:
    """It lies in a folder that only this user can enter, so only this user's gateway can give orders."""
    with (
        TemporaryDirectory(prefix="aris-edge-") as private,
        bound(f"ipc://{private}/requests", False, zmq.ROUTER, None) as socket,
    ):
        yield RequestSocket(socket, Path(private, "requests"))
