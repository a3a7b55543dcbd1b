"""A thin, slow cable between two ports on loopback. It buffers without limit, as a bad modem does."""

import math
import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

_SEGMENT, _HEADERS = 1448, 52  # bytes of one TCP segment, and of its IP and TCP headers


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def free_endpoint() -> str:
    return f"tcp://127.0.0.1:{free_port()}"


class ThinLink:
    """A relay that limits the rate and adds delay. Clients connect to `endpoint`, and share the rate."""

    def __init__(self, far_endpoint: str, bits_a_second: float = math.inf, delay: float = 0.0) -> None:
        self.bits_a_second, self._delay = bits_a_second, delay
        self.cut = False  # while it is, everything is lost without a word, as when a plug is pulled
        self._far = ("127.0.0.1", int(far_endpoint.rpartition(":")[2]))
        self._free_at = [0.0, 0.0]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.endpoint = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        for each in self._sockets:
            _hang_up(each)
            each.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.socket()
                self._sockets += [near, far]
                if self.cut or far.connect_ex(self._far):
                    _hang_up(near)
                    continue
                for way, (source, sink) in enumerate(((near, far), (far, near))):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    cable: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
                    threading.Thread(target=self._take, args=(source, cable, way), daemon=True).start()
                    threading.Thread(target=self._give, args=(cable, sink), daemon=True).start()

    def _take(self, source: socket.socket, cable: SimpleQueue, way: int) -> None:
        severed = False
        with suppress(OSError):
            while data := source.recv(_SEGMENT):
                if not (severed := severed or self.cut):
                    sending = 8 * (len(data) + _HEADERS) / self.bits_a_second
                    self._free_at[way] = max(self._free_at[way], time.monotonic()) + sending
                    cable.put((self._free_at[way] + self._delay, data))
        cable.put((0.0, b""))

    def _give(self, cable: SimpleQueue, sink: socket.socket) -> None:
        with suppress(OSError):
            for due, data in iter(cable.get, (0.0, b"")):
                time.sleep(max(due - time.monotonic(), 0))
                sink.sendall(data)
        _hang_up(sink)


def _hang_up(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
