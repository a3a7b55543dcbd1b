"""A client's end of the link to a gateway. When the link falls silent or behind, it makes a new one."""

import time
import uuid
import zlib

import msgspec
import zmq

from edge.messages.controls import Request
from edge.messages.messages import (
    MAX_MESSAGE_BYTES,
    RESULT_TOPICS,
    Acknowledgement,
    Result,
    SonarReport,
    decode,
)
from edge.stream.clock import VehicleClock
from edge.stream.keys import Key
from edge.stream.sockets import connect
from edge.tether.packets import MOST_AWAITED, VERSION, Hello, Packet, PacketItem, Receipt, Upward

_SILENCE, _FIRST_SILENCE = 2.0, 5.0  # seconds. A slow link needs a while for the handshake.
_MOST_LAG = 3.0  # seconds by which a packet may be late. Hanging up is the only way to empty TCP's buffers.
_LINGER_MS = 500  # for a request that has not yet left


class GatewayConnection:
    """Receives the chosen topics from a gateway and sends it requests, connecting anew whenever it must."""

    _packets: int  # on this connection

    def __init__(self, endpoint: str, topics: list[str], key: Key | None, clock: VehicleClock) -> None:
        self._endpoint, self._topics, self._key, self._clock = endpoint, topics, key, clock
        self._run = ""
        self._revisions: dict[str, int] = {}
        self._client, self._tended = uuid.uuid4().hex, time.monotonic()
        self._awaited: list[int] = []  # the numbers of requests. Their answers outlast a connection.
        self._context = zmq.Context()
        self._dial()

    def receive(self, timeout: float) -> list[Result]:
        """The messages that the next packet completes. Raises ValueError for one that makes no sense."""
        idle = time.monotonic() - self._tended
        has_come, self._tended = self._socket.poll(round(min(timeout, 0.25) * 1000)), time.monotonic()
        if not has_come:
            if time.monotonic() > self._deadline:
                self._redial()
            return []
        try:
            return self._unpacked(self._socket.recv(), idle)
        except (ValueError, zlib.error, msgspec.DecodeError, RecursionError) as error:
            self._redial()  # the rest of the stream depends on this packet
            raise ValueError(str(error)) from None

    def subscribe(self, topics: list[str]) -> None:
        self._topics = topics
        self._say(Hello(VERSION, topics, self._run, self._revisions, self._client, self._awaited))

    def send(self, request: Request) -> None:
        if time.monotonic() - self._tended > _SILENCE:  # the gateway may have given up on an idle client
            self._redial()
        self._awaited, self._tended = [*self._awaited, request.number][-MOST_AWAITED:], time.monotonic()
        self._say(request)

    def close(self) -> None:
        self._context.destroy(0)

    def _unpacked(self, packed: bytes, idle: float) -> list[Result]:
        """The packet may have lain unread for `idle` seconds."""
        packet = msgspec.msgpack.decode(self._inflater.decompress(packed, MAX_MESSAGE_BYTES), type=Packet)
        if not self._packets:
            self._clock.forget()
        self._packets, items = self._packets + 1, packet.items
        self._say(Receipt(self._packets))
        lag = self._clock.observe(packet.steady, packet.unix, packet.trip)
        self._deadline = time.monotonic() + _SILENCE + 4 * packet.trip
        if packet.piece:
            self._bulk[packet.offset :] = packet.piece
            if len(self._bulk) > MAX_MESSAGE_BYTES:
                raise ValueError(f"a message is over {MAX_MESSAGE_BYTES} bytes")
            if len(self._bulk) == packet.size:
                items = [*items, msgspec.msgpack.decode(self._bulk, type=PacketItem)]
        messages = [self._opened(item) for item in items if item.topic.encode() in RESULT_TOPICS]
        if max(lag, idle) > _MOST_LAG:  # the first packet of a connection shows no lag
            self._redial()
        return [message for message in messages if self._is_news(message)]

    def _is_news(self, message: Result) -> bool:
        if not isinstance(message, Acknowledgement):
            return True
        if is_awaited := message.number in self._awaited:
            self._awaited.remove(message.number)
        return is_awaited

    def _opened(self, item: PacketItem) -> Result:
        message = decode([item.topic.encode(), item.body], RESULT_TOPICS)
        assert isinstance(message, Result)
        if message.run != self._run and not isinstance(message, Acknowledgement | SonarReport):
            self._run, self._revisions = message.run, {}
        if item.revision:
            self._revisions[item.topic] = item.revision
        return message

    def _redial(self) -> None:
        self._socket.close(_LINGER_MS if self._awaited else 0)
        self._dial()

    def _dial(self) -> None:
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._inflater, self._bulk, self._packets = zlib.decompressobj(), bytearray(), 0
        self._deadline = time.monotonic() + _FIRST_SILENCE
        connect(self._socket, self._endpoint, self._key)
        self.subscribe(self._topics)

    def _say(self, said: Upward) -> None:
        if self._socket.poll(0, zmq.POLLOUT):  # if not, the link is dead, and will be made anew
            self._socket.send(msgspec.msgpack.encode(said))
