"""Making a frame from an ARIS header and its samples, with all that the header says of it."""

import math
from typing import Any

import numpy as np

from edge.aris.gaps import gaps_of
from edge.aris.header import HEADER_SIZE, read_fields
from edge.core.frame import Frame, Geometry
from edge.core.navigation import NO_NAVIGATION, Navigation


def headed_frame(index: int, header: bytes, samples: np.ndarray, geometry: Geometry) -> Frame:
    """A frame with what its header says. A field that nothing feeds is 0 or NaN."""
    fields = read_fields(header)
    altitude, tilt_deg = float(fields["Altitude"]), -float(fields["SonarTilt"])
    altitude = altitude if 0 < altitude < 1e4 else 0.0
    tilt = math.radians(tilt_deg if 0 < tilt_deg <= 90 else 0)
    time = int(fields["FrameTime"]) / 1e6
    return Frame(index, time, samples, geometry, altitude, header, tilt=tilt, **gaps_and_navigation(header))


def gaps_and_navigation(header: bytes | None) -> dict[str, Any]:
    """Those two fields of a `Frame`, from a header. Without a whole one, they are empty."""
    navigation = _navigation(header) if header and len(header) >= HEADER_SIZE else NO_NAVIGATION
    return {"gaps": tuple(gaps_of(header)), "navigation": navigation}


def _navigation(header: bytes) -> Navigation:
    names = ["Latitude", "Longitude", "Heading", "CompassHeading"]
    latitude, longitude, *angles = read_fields(header)[names].item()
    heading, compass = (angle if 0 < abs(angle) <= 360 else None for angle in angles)
    if (latitude or longitude) and abs(latitude) < 90 and abs(longitude) <= 180:
        return Navigation(latitude, longitude, heading, compass)
    return Navigation(None, None, heading, compass)
