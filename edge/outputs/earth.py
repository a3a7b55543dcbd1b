"""Placing a segment on the Earth, from the settings or from its frames' navigation."""

import math
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from pyproj import Geod, Proj

from edge.core.config import Settings
from edge.core.pose import Pose
from edge.mapping.survey_file import Waypoint

# Positions alone give the heading once they spread this far, in metres, and fit the track this well.
_LEAST_SPREAD, _MOST_MISFIT = 10.0, 0.3


class OnEarth(NamedTuple):
    """Where a segment lies on a UTM grid, as easting and northing."""

    epsg: int
    pose: Pose
    scale: float  # of the grid there, for a true metre
    basis: str  # where the position and heading came from

    @property
    def matrix(self) -> np.ndarray:
        """From the segment's (x, y, 1)."""
        return self.pose.matrix() * (self.scale, self.scale, 1)

    def longitude_latitude(self, x: float, y: float) -> tuple[float, float]:
        easting, northing, _ = (self.matrix @ (x, y, 1)).tolist()
        return _projection(self.epsg)(easting, northing, inverse=True)


def on_earth(track: list[Waypoint], is_first: bool, settings: Settings) -> OnEarth | None:
    """None without both a position and a heading. The settings speak only of the first segment's start."""
    start, mounting = settings.georeference, settings.mounting
    vehicle = Pose(mounting.forward, mounting.port, math.radians(mounting.yaw_deg)).inverse()
    fixes: list[tuple]
    if is_first and start.latitude_deg is not None:
        fixes, source = [(track[0].pose, start.latitude_deg, start.longitude_deg)], "the settings"
    else:  # a position is repeated until the next arrives, and is true only at first
        known = (each for each in track if each.navigation.latitude is not None)
        repeats = groupby(known, lambda each: each.navigation[:2])
        fixes, source = [(next(same).pose, *position) for position, same in repeats], "the headers"
    if not fixes:
        return None
    poses, latitudes, longitudes = zip(*fixes, strict=True)
    longitude, latitude = (sorted(each)[len(each) // 2] for each in (longitudes, latitudes))
    epsg = (32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60
    north, scale = _north_and_scale(epsg, longitude, latitude)
    theirs = np.column_stack(_projection(epsg)(longitudes, latitudes))
    sound = np.isfinite(theirs).all(axis=1)
    ours, theirs = scale * np.array([(pose @ vehicle)[:2] for pose in poses])[sound], theirs[sound]
    headings = [(each.pose @ vehicle, deg) for each in track if (deg := each.navigation.heading)]
    compass = [(each.pose, deg + start.declination_deg) for each in track if (deg := each.navigation.compass)]
    if is_first and start.heading_deg is not None:
        yaw, basis = north - _mean_bearing([(track[0].pose @ vehicle, start.heading_deg)]), "the settings"
    elif (fitted := _fitted_yaw(ours, theirs)) is not None:
        yaw, basis = fitted, "the track through those positions"
    elif headings or compass:
        yaw = north - _mean_bearing(headings or compass)
        basis = "the headers" if headings else "the sonar's magnetic compass"
    else:
        return None
    easting, northing = np.median(theirs - Pose(yaw=yaw).apply(ours), axis=0).tolist()
    return OnEarth(epsg, Pose(easting, northing, yaw), scale, f"position from {source}, heading from {basis}")


def _north_and_scale(epsg: int, longitude: float, latitude: float) -> tuple[float, float]:
    """The yaw and length on the grid of a metre to true north."""
    project, ahead = _projection(epsg), Geod(ellps="WGS84").fwd(longitude, latitude, 0, 1)[:2]
    east, north = np.subtract(project(*ahead), project(longitude, latitude))
    return math.atan2(north, east), math.hypot(east, north)


def _mean_bearing(headings: list[tuple[Pose, float]]) -> float:
    """Of the segment's x axis, clockwise from north, from poses and their headings in degrees."""
    bearings = [math.radians(degrees) + pose.yaw for pose, degrees in headings]
    return math.atan2(np.sin(bearings).sum(), np.cos(bearings).sum())


def _fitted_yaw(ours: np.ndarray, theirs: np.ndarray) -> float | None:
    """What turns our track onto the positions, if they bear that out."""
    products = (ours - ours.mean(axis=0)).T @ (theirs - np.median(theirs, axis=0))
    yaw = math.atan2(products[0, 1] - products[1, 0], products.trace())
    spread, misfit = (
        math.sqrt(each.var(axis=0).sum()) for each in (ours, theirs - Pose(yaw=yaw).apply(ours))
    )
    return yaw if spread > _LEAST_SPREAD and misfit < _MOST_MISFIT * spread else None


@cache
def _projection(epsg: int) -> Proj:
    return Proj(f"EPSG:{epsg}")
