"""Converting between a range and bearing from the sonar and a place on a flat seabed below it."""

import math
from typing import NamedTuple

import numpy as np

from edge.core.frame import Frame

MOST_ALTITUDE = 0.8  # of the far range. Above it, too little seabed is in range to be what is seen.
BEAM_SIGMA = math.radians(7)  # of the echo's power, above and below the sonar's axis


class Ground(NamedTuple):
    """The flat seabed under a sonar, for converting between ranges and bearings and places on it.

    A beam is a plane through the sonar's own vertical axis, so a tilted fan spreads wider on the seabed. With
    no altitude, the seabed is taken to be the fan's own plane. Places are horizontal, whatever the slope.
    """

    altitude: float = 0.0  # vertical
    tilt: float = 0.0  # below the horizontal
    slope: float = 0.0  # at which the seabed rises ahead

    @classmethod
    def under(cls, frame: Frame) -> "Ground":
        altitude, geometry = frame.altitude, frame.geometry
        if not 0 < altitude < MOST_ALTITUDE * geometry.range_end:
            return cls()
        near = max(geometry.range_start, altitude)
        steepest, aim, flattest = (
            math.asin(altitude / slant)
            for slant in (near, (near + geometry.range_end) / 2, geometry.range_end)
        )
        # A tilt that would miss the seabed in range is unknown or wrong. Pilots aim at the window's middle.
        lights_it = frame.tilt and flattest - BEAM_SIGMA <= frame.tilt + frame.slope <= steepest + BEAM_SIGMA
        return cls(altitude, frame.tilt if lights_it else aim - frame.slope, frame.slope)

    @property
    def height(self) -> float:
        """The distance to the seabed's nearest point."""
        return self.altitude * math.cos(self.slope)

    @property
    def nadir(self) -> float:
        """That point's x."""
        return self.height * math.sin(self.slope)

    def places(self, ranges: np.ndarray | float, bearings: np.ndarray | float) -> np.ndarray:
        """Where these ranges and bearings meet the seabed, with (x, y) on the last axis.

        A range that cannot reach the seabed gives the nearest place.
        """
        tangent, grazing = np.tan(bearings), self.tilt + self.slope
        rise, offset = tangent * math.cos(grazing), tangent * self.height * math.sin(grazing)
        room = (1 + rise**2) * (np.square(ranges) - self.height**2) - offset**2
        along = np.maximum(np.sqrt(np.maximum(room, 0)) - rise * offset, 0) / (1 + rise**2)
        return np.stack([along * math.cos(self.slope) + self.nadir, rise * along + offset], axis=-1)

    def looks(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `places`: ranges and bearings. The fields may be arrays, with one for each place."""
        x, y = places[..., 0], places[..., 1]
        drop = self.altitude - x * np.tan(self.slope)
        ahead = x * np.cos(self.tilt) + drop * np.sin(self.tilt)
        return np.sqrt(x**2 + y**2 + drop**2), np.arctan2(y, ahead)


class GroundHistory(NamedTuple):
    """The seabed under a sonar at rising times."""

    times: tuple[float, ...]
    grounds: tuple[Ground, ...]

    def at(self, time: float) -> Ground:
        """Interpolated between the times, and held beyond them."""
        return Ground(*(float(np.interp(time, self.times, each)) for each in zip(*self.grounds, strict=True)))
