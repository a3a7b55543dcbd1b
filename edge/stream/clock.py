"""The vehicle's clock as a subscriber reckons it. The subscriber's own time of day plays no part."""

import time
from collections import deque

_MEMORY = 60.0  # seconds, over which two crystals part by only a few milliseconds


class VehicleClock:
    """Estimates the vehicle's time from the messages that arrive, so that their ages can be told."""

    def __init__(self) -> None:
        self._lags: deque[tuple[float, float]] = deque()  # rising, so that the first is the least
        self._ahead = 0.0

    def observe(self, steady: float, unix: float, trip: float) -> float:
        """Take in a message's timing, and return how much longer it took than the quickest trip.

        It left at these times of the vehicle's two clocks, and the quickest trip takes `trip`.
        """
        now = time.monotonic()
        while self._lags and self._lags[-1][1] >= now - steady:
            self._lags.pop()
        self._lags.append((now, now - steady))
        while self._lags[0][0] < now - _MEMORY:
            self._lags.popleft()
        self._ahead = unix - steady - self._lags[0][1] + trip
        return now - steady - self._lags[0][1]

    def forget(self) -> None:
        """Drop the lags seen so far, as the vehicle's steady clock starts again when it boots."""
        self._lags.clear()

    def since(self, unix: float) -> float | None:
        return max(time.monotonic() + self._ahead - unix, 0.0) if self._ahead else None
