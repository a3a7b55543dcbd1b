"""Opening sockets, with errors that name the endpoint."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import zmq

from edge.errors import UserError

_LOCAL = re.compile(r"ipc://.+|tcp://127(\.\d+){3}:\d+")
_LINGER_MS = 1000  # time for the last messages to leave


@contextmanager
def publisher(endpoint: str, open_to_network: bool, kind: int = zmq.PUB) -> Iterator[zmq.Socket]:
    endpoint = _checked(endpoint).replace("tcp://localhost:", "tcp://127.0.0.1:")
    if not (open_to_network or _LOCAL.fullmatch(endpoint)):
        raise UserError(f"anyone on the network could read {endpoint}: to allow that, give --open-to-network")
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.linger = _LINGER_MS
        socket.maxmsgsize = 1024  # subscribers send only topic names
        with _naming(f"cannot publish on {endpoint}"):
            socket.bind(endpoint)
        yield socket


@contextmanager
def subscriber(endpoint: str, topics: tuple[bytes, ...] = (b"",)) -> Iterator[zmq.Socket]:
    # No MAXMSGSIZE here: libzmq answers one oversized message by hanging up for good.
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.linger = 0
        socket.heartbeat_ivl, socket.heartbeat_timeout = 1000, 5000  # or a pulled cable goes unnoticed
        for topic in topics:
            socket.subscribe(topic)
        with _naming(f"cannot connect to {endpoint}"):
            socket.connect(_checked(endpoint))
        yield socket


def _checked(endpoint: str) -> str:
    # libzmq would take port 70000 as 4464.
    address = re.fullmatch(r"ipc://.+|tcp://.+:([0-9]+)", endpoint)
    if not address or not 0 < int(address[1] or 1) < 65536:
        raise UserError(f"'{endpoint}' is not an endpoint like tcp://127.0.0.1:5601 or ipc:///run/aris")
    return endpoint


@contextmanager
def _naming(failure: str) -> Iterator[None]:
    try:
        yield
    except zmq.ZMQError as error:
        raise UserError(f"{failure}: {zmq.strerror(error.errno or 0)}") from None
