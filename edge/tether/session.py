"""One client of the gateway: what it still lacks, and which of that to send next."""

import math
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator

import msgspec

from edge.messages.messages import TOPICS, Delivery
from edge.tether.congestion import CongestionWindow
from edge.tether.packets import MOST_AWAITED, VERSION, Hello, Packet, PacketItem

Changes = Callable[[str, int, int], list[PacketItem]]  # of a topic, after a revision, at most so many

_IDLE = 0.5  # seconds without a packet, after which an empty one shows that the link is alive
_STALE = 0.25  # seconds, after which a frame's proposals give way to newer ones
_BACKLOG = 16
_CONTACTS_A_PACKET, _THIN_CONTACTS = 8, 3
_PICTURE_SHARE = 1 / 3  # of the bulk, while there is map to send too
_COVERAGE_SHARE = 1 / 10  # of each other piece of the map, which coverage may then send ahead of the mosaic
_MAP_TOPICS = [topic.decode() for topic, declared in TOPICS.items() if declared.delivery is Delivery.MAP]


class Session:
    """Queues what one client lacks, and packs it into packets, the most urgent first."""

    def __init__(self, hello: Hello, client: bytes, changes: Changes) -> None:
        self.topics, self.client = set(hello.topics), client
        self.window, self.heard = CongestionWindow(), time.monotonic()
        self._run, self._revisions, self._changes = hello.run, dict(hello.revisions), changes
        self._compressor = zlib.compressobj(3)
        self._urgent: dict[str, PacketItem] = {}
        self._answers: deque[PacketItem] = deque(maxlen=MOST_AWAITED)
        self._frames: deque[tuple[float, PacketItem]] = deque(maxlen=_BACKLOG)
        self._pictures: dict[str, PacketItem] = {}
        self._behind: set[str] = set()  # topics of the map that may have changed
        self._bulk, self._offset = b"", 0
        self._picture_debt = self._coverage_room = self._spoke = self._framed = 0.0

    def follow(self, run: str) -> None:
        """Note that the map of this run may have changed."""
        if run != self._run:
            self._run, self._revisions, self._bulk, self._pictures = run, {}, b"", {}
            self._frames.clear()
        self._behind = {*self.topics, *["chips"] * ("contacts" in self.topics)}

    def offer(self, item: PacketItem) -> None:
        delivery = TOPICS[item.topic.encode()].delivery
        if delivery is Delivery.ANSWER:
            self._answers.append(item)
        elif item.topic not in self.topics:
            return
        elif delivery is Delivery.EACH:
            self._framed = time.monotonic()
            self._frames.append((self._framed, item))
        else:
            (self._urgent if delivery is Delivery.NEWEST else self._pictures)[item.topic] = item

    def packets(self) -> Iterator[bytes]:
        """The packets to send now, as many as the link has room for."""
        while self.window.has_room_for_urgent:
            now, thin = time.monotonic(), self.window.is_thin
            pressing = self._urgent or self._answers or now - self._spoke > 2 * _IDLE
            if thin and now - self._framed < _IDLE and not pressing:
                return  # all else waits to share a packet with the next status
            items, piece = self._urgent_items(thin), b""
            if self.window.has_room:
                self._bulk = self._bulk or self._next_bulk()
                piece = b"" if items else self._bulk[self._offset : self._offset + self.window.piece]
            if not (items or piece or now - self._spoke > _IDLE):
                return
            trip = round(self.window.quickest / 2, 3) if math.isfinite(self.window.quickest) else 0.0
            packet = Packet(
                version=VERSION,
                steady=now,
                unix=time.time(),
                trip=trip,
                items=items,
                piece=piece,
                offset=self._offset,
                size=len(self._bulk),
            )
            self._offset += len(piece)
            if self._offset >= len(self._bulk):
                self._bulk, self._offset = b"", 0
            packed = self._compressor.compress(msgspec.msgpack.encode(packet))
            packed += self._compressor.flush(zlib.Z_SYNC_FLUSH)
            self.window.sent(len(packed), now)
            self._spoke = now
            yield packed

    def _urgent_items(self, thin: bool) -> list[PacketItem]:
        # If the oldest has had to wait, the link cannot carry them all, and only the newest matters.
        stale = self._frames and time.monotonic() - self._frames[0][0] > _STALE
        most_frames = 1 if thin or stale else _BACKLOG
        frames = [item for _, item in self._frames][-most_frames:]
        contacts = self._map_items("contacts", _THIN_CONTACTS if thin else _CONTACTS_A_PACKET)
        items = [*self._answers, *self._urgent.values(), *contacts, *frames]
        for waiting in (self._answers, self._urgent, self._frames):
            waiting.clear()
        return items

    def _next_bulk(self) -> bytes:
        self._offset = 0
        if not (self._pictures and self._picture_debt <= 0):
            for topic in sorted(_MAP_TOPICS, key=lambda each: each == "coverage" and self._coverage_room < 0):
                if items := self._map_items(topic, 1):
                    size = len(items[0].body)
                    self._picture_debt = max(self._picture_debt - size * _PICTURE_SHARE, 0)
                    left = self._coverage_room - size
                    self._coverage_room = left if topic == "coverage" else size * _COVERAGE_SHARE
                    return msgspec.msgpack.encode(items[0])
        if not self._pictures:
            return b""
        picture = self._pictures.pop(next(iter(self._pictures)))
        self._picture_debt = len(picture.body) * (1 - _PICTURE_SHARE)
        return msgspec.msgpack.encode(picture)

    def _map_items(self, topic: str, most: int) -> list[PacketItem]:
        """The oldest change first. A tile in view keeps changing, and so waits until the rest are done."""
        items = self._changes(topic, self._revisions.get(topic, 0), most) if topic in self._behind else []
        if items:
            self._revisions[topic] = items[-1].revision
        else:
            self._behind.discard(topic)
        return items
