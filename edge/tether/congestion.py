"""Congestion control: how much may be under way to one client.

TCP would take all it is given, and buffer seconds of it. So the client signs for each packet, and the window
shrinks whenever round trips show a queue forming, as in LEDBAT.
"""

import math
from collections import deque

_QUEUE = 0.08  # seconds of queue that keep a link busy
_LEAST, _FIRST, _MOST = 200, 600, 1 << 19  # bytes
_RESERVE = 400
_OVERHEAD = 90  # bytes that CURVE, ZeroMQ, TCP and IP add to a packet
_SMALLEST_PIECE, _LARGEST_PIECE = 150, 1 << 15


class CongestionWindow:
    """Limits the bytes that are under way to one client, by the round trips of its receipts."""

    def __init__(self) -> None:
        self._size, self._under_way, self._signed = float(_FIRST), 0, 0
        self._sent: deque[tuple[float, int]] = deque()
        self._opening = True  # it doubles each round trip, until the first sign of a queue
        self.quickest = math.inf  # round trip

    @property
    def has_room(self) -> bool:
        return self._under_way < self._size

    @property
    def has_room_for_urgent(self) -> bool:
        """Whether an urgent packet may go, which can overfill the window.

        On the thinnest link one packet fills it, and a status must not wait a round trip.
        """
        return self._under_way < 1.25 * self._size + _RESERVE

    @property
    def is_thin(self) -> bool:
        """Whether the link is so slow that the packets' own overhead would fill it."""
        return self._size < 2 * _LEAST

    @property
    def piece(self) -> int:
        """The size for a piece of a large item: what takes the link about half the allowed queue to send."""
        share = _QUEUE / 2 / (min(self.quickest, 1) + _QUEUE)
        return min(max(round(self._size * share), _SMALLEST_PIECE), _LARGEST_PIECE)

    def sent(self, size: int, now: float) -> None:
        self._sent.append((now, size + _OVERHEAD))
        self._under_way += size + _OVERHEAD

    def signed(self, packets: int, now: float) -> None:
        while self._sent and self._signed < packets:
            (left, size), busy = self._sent.popleft(), self._under_way > self._size / 2
            self._under_way, self._signed = self._under_way - size, self._signed + 1
            self.quickest = min(self.quickest, now - left)
            spare = 1 - (now - left - self.quickest) / _QUEUE
            self._opening &= spare > 0
            # On a long link the same bytes of window make less of the queue's allowance.
            gain = 1.0 if self._opening else 0.6 * _QUEUE / (self.quickest + _QUEUE)
            if busy or spare < 0:
                self._size = min(max(self._size + size * max(gain * spare, -0.5), _LEAST), _MOST)
