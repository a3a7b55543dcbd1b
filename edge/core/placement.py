"""Where a frame of reference lies on the Earth."""

import math
from typing import Any, NamedTuple

import numpy as np
from pyproj import Geod

from edge.core.pose import Pose

_WGS84 = Geod(ellps="WGS84")


class Placement(NamedTuple):
    """The origin of a level frame of reference, and the heading of its x axis, all in degrees.

    Distances and directions from the origin are true, so no map projection comes into it.
    """

    latitude: float
    longitude: float
    heading: float  # clockwise from true north

    def __matmul__(self, pose: Pose) -> "Placement":
        """The placement of a pose that is given in this frame."""
        bearing = math.degrees(math.atan2(pose.y, pose.x))
        longitude, latitude, back = _WGS84.fwd(
            self.longitude, self.latitude, self.heading - bearing, math.hypot(pose.x, pose.y)
        )
        return Placement(latitude, longitude, (back + 180 + bearing - math.degrees(pose.yaw)) % 360)

    def places(self, latitudes: Any, longitudes: Any) -> Any:
        """Positions on the Earth, in this frame, as x + iy."""
        origin = np.full_like(longitudes, self.longitude), np.full_like(latitudes, self.latitude)
        azimuths, _, distances = _WGS84.inv(*origin, longitudes, latitudes)
        return distances * np.exp(1j * np.radians(self.heading - np.asarray(azimuths)))

    def positions(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latitudes and longitudes of rows of (x, y) in this frame."""
        x, y = places.T
        origin = np.full(len(x), self.longitude), np.full(len(x), self.latitude)
        azimuths = self.heading - np.degrees(np.arctan2(y, x))
        longitudes, latitudes, _ = _WGS84.fwd(*origin, azimuths, np.hypot(x, y))
        return latitudes, longitudes

    def pose_of(self, other: "Placement") -> Pose:
        """The inverse of `@`."""
        azimuth, back, distance = _WGS84.inv(self.longitude, self.latitude, other.longitude, other.latitude)
        bearing, yaw = math.radians(self.heading - azimuth), math.radians(back + 180 - other.heading)
        return Pose(yaw=bearing) @ Pose(distance, 0.0, yaw)
