"""Opening sockets, safely by default, with errors that name the endpoint."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import zmq
from zmq.auth.thread import ThreadAuthenticator

from edge.messages.controls import MAX_REQUEST_BYTES
from edge.stream.keys import Key
from edge.util.errors import UserError

_LOCAL = re.compile(r"ipc://.+|tcp://(localhost|127(\.\d+){3}):\d+")
_DOMAIN = "aris-edge"
_LINGER_MS = 1000  # time for the last messages to leave


def is_local(endpoint: str) -> bool:
    return bool(_LOCAL.fullmatch(endpoint))


def publisher(
    endpoint: str, open_to_network: bool, kind: int = zmq.PUB, key: Key | None = None
) -> AbstractContextManager[zmq.Socket]:
    """A bound socket to publish on. On this machine it is plain, so that any program aboard can subscribe."""
    return bound(endpoint, open_to_network, kind, None if is_local(endpoint) else key)


@contextmanager
def bound(endpoint: str, open_to_network: bool, kind: int, key: Key | None) -> Iterator[zmq.Socket]:
    endpoint = _checked(endpoint).replace("tcp://localhost:", "tcp://127.0.0.1:")
    if not (key or open_to_network or is_local(endpoint)):
        raise UserError(
            f"anyone on the network could read {endpoint}: give --key, with a file from `aris-edge keys`, "
            "or to allow that, --open-to-network"
        )
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        if key:  # without an authenticator, CURVE would let in any key
            guard = ThreadAuthenticator(context)
            guard.start()
            stack.callback(guard.stop)
            guard.configure_curve_callback(_DOMAIN, key)
        socket = stack.enter_context(context.socket(kind))
        socket.linger, socket.maxmsgsize = _LINGER_MS, MAX_REQUEST_BYTES
        if key:
            socket.curve_secretkey, socket.curve_server = key.secret.encode(), True
            socket.zap_domain, socket.zap_enforce_domain = _DOMAIN.encode(), True
        with _naming(f"cannot publish on {endpoint}"):
            socket.bind(endpoint)
        yield socket


@contextmanager
def subscriber(
    endpoint: str, topics: tuple[bytes, ...] = (b"",), key: Key | None = None
) -> Iterator[zmq.Socket]:
    # No MAXMSGSIZE here: libzmq answers one oversized message by hanging up for good.
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.heartbeat_ivl, socket.heartbeat_timeout = 1000, 5000  # or a pulled cable goes unnoticed
        for topic in topics:
            socket.subscribe(topic)
        connect(socket, endpoint, None if is_local(endpoint) else key)
        yield socket


def connect(socket: zmq.Socket, endpoint: str, key: Key | None) -> None:
    socket.linger = 0
    if key:
        socket.curve_secretkey, socket.curve_serverkey = key.secret.encode(), key.peer.encode()
        socket.curve_publickey = zmq.curve_public(key.secret.encode())
    with _naming(f"cannot connect to {endpoint}"):
        socket.connect(_checked(endpoint))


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
