"""Placing a segment on the Earth, from the settings or from its frames' headers."""

import cmath
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from pyproj import Geod, Proj

from edge.core.config import Settings
from edge.core.pose import Pose
from edge.mapping.survey_file import Waypoint

# Positions alone give the heading once they spread this far, in metres, and fit the track this well.
_LEAST_SPREAD, _MOST_MISFIT = 10.0, 0.3


class OnEarth(NamedTuple):
    """A place x + iy in the segment lies at `origin` + `turn` × that, as easting + i northing in UTM."""

    epsg: int
    origin: complex
    turn: complex
    basis: str  # where the position and heading came from

    def longitude_latitude(self, x: float, y: float) -> tuple[float, float]:
        place = self.origin + self.turn * complex(x, y)
        return _projection(self.epsg)(place.real, place.imag, inverse=True)


def on_earth(track: list[Waypoint], is_first: bool, settings: Settings) -> OnEarth | None:
    """None without both a position and a heading. The settings speak only of the first segment's start."""
    start, mounting = settings.georeference, settings.mounting
    vehicle = Pose(mounting.forward, mounting.port, math.radians(mounting.yaw_deg)).inverse()
    fixes: list[tuple]
    if is_first and start.latitude_deg is not None:
        fixes, source = [(track[0].pose, start.longitude_deg, start.latitude_deg)], "the settings"
    else:  # a position is repeated until the next arrives, and is true only at first
        known = [each for each in track if each.navigation.latitude is not None]
        fresh = (
            each
            for at, each in enumerate(known)
            if not at or each.navigation[:2] != known[at - 1].navigation[:2]
        )
        fixes = [(each.pose, each.navigation.longitude, each.navigation.latitude) for each in fresh]
        source = "the headers"
    if not fixes:
        return None
    poses, longitudes, latitudes = zip(*fixes, strict=True)
    longitude, latitude = (sorted(each)[len(each) // 2] for each in (longitudes, latitudes))
    epsg = (32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60
    project = _projection(epsg)
    ours = np.array([complex(*(pose @ vehicle)[:2]) for pose in poses])
    theirs = (1, 1j) @ np.array(project(longitudes, latitudes))
    # A metre to true north, on the grid, which is turned and scaled a little.
    north = complex(*project(*Geod(ellps="WGS84").fwd(longitude, latitude, 0, 1)[:2]))
    north -= complex(*project(longitude, latitude))
    sound = np.isfinite(theirs)
    ours, theirs = ours[sound], theirs[sound]

    def by_headings(poses_and_degrees: list[tuple[Pose, float]]) -> complex:
        return north * _unit(
            sum(cmath.exp(-1j * (math.radians(deg) + pose.yaw)) for pose, deg in poses_and_degrees)
        )

    fitted = abs(north) * _unit(np.vdot(ours - ours.mean(), theirs - _median(theirs)))
    headings = [(each.pose @ vehicle, deg) for each in track if (deg := each.navigation.heading)]
    compass = [(each.pose, deg + start.declination_deg) for each in track if (deg := each.navigation.compass)]
    if is_first and start.heading_deg is not None:
        turn, basis = by_headings([(track[0].pose @ vehicle, start.heading_deg)]), "the settings"
    elif ours.std() > _LEAST_SPREAD and (theirs - fitted * ours).std() < _MOST_MISFIT * ours.std():
        turn, basis = fitted, "the track through those positions"
    elif headings or compass:
        turn, basis = (
            by_headings(headings or compass),
            "the headers" if headings else "the sonar's magnetic compass",
        )
    else:
        return None
    return OnEarth(epsg, _median(theirs - turn * ours), turn, f"position from {source}, heading from {basis}")


def _median(places: np.ndarray) -> complex:
    return complex(np.median(places.real), np.median(places.imag))


def _unit(value: complex) -> complex:
    return cmath.exp(1j * cmath.phase(value))


@cache
def _projection(epsg: int) -> Proj:
    return Proj(f"EPSG:{epsg}")
