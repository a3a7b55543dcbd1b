"""Converting between a range and bearing from the sonar and a place on a level seabed below it."""

import math
from typing import NamedTuple

import numpy as np

from edge.core.frame import Frame

_MOST_ALTITUDE = 0.8  # of the far range. Above it, too little seabed is in range to be what is seen.


class Ground(NamedTuple):
    """The level seabed under a sonar, for converting between ranges and bearings and places on it.

    A beam is a plane through the sonar's own vertical axis, so a tilted fan spreads wider on the seabed. With
    no altitude, the seabed is taken to be the fan's own plane.
    """

    altitude: float = 0.0
    tilt: float = 0.0  # downward

    @classmethod
    def under(cls, frame: Frame) -> "Ground":
        altitude, geometry = frame.altitude, frame.geometry
        if not 0 < altitude < _MOST_ALTITUDE * geometry.range_end:
            return cls()
        near = max(geometry.range_start, altitude)
        steepest, aim, flattest = (
            math.asin(altitude / slant)
            for slant in (near, (near + geometry.range_end) / 2, geometry.range_end)
        )
        # A tilt that would miss the seabed in range is unknown or wrong. Pilots aim at the window's middle.
        return cls(altitude, frame.tilt if flattest <= frame.tilt <= steepest else aim)

    def places(self, ranges: np.ndarray | float, bearings: np.ndarray | float) -> np.ndarray:
        """Where these ranges and bearings meet the seabed, with (x, y) on the last axis.

        A range that cannot reach the seabed gives the nearest place.
        """
        slope = np.tan(bearings)
        rise, offset = slope * math.cos(self.tilt), slope * self.altitude * math.sin(self.tilt)
        room = (1 + rise**2) * (np.square(ranges) - self.altitude**2) - offset**2
        x = np.maximum(np.sqrt(np.maximum(room, 0)) - rise * offset, 0) / (1 + rise**2)
        return np.stack([x, rise * x + offset], axis=-1)

    def looks(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `places`: ranges and bearings."""
        x, y = places[..., 0], places[..., 1]
        ahead = x * math.cos(self.tilt) + self.altitude * math.sin(self.tilt)
        return np.sqrt(x**2 + y**2 + self.altitude**2), np.arctan2(y, ahead)
