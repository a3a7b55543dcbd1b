"""Making a frame from an ARIS header and its samples, with all that the header says of it."""

import math
from typing import Any

import numpy as np

from edge.aris.gaps import gaps_of
from edge.aris.header import HEADER_SIZE, read_fields
from edge.core.frame import Frame, Geometry
from edge.core.navigation import LIMITS, NO_NAVIGATION, Navigation

# The header's field for each of `Navigation`'s
_FIELDS = [
    *("Latitude", "Longitude", "Heading", "CompassHeading", "GpsTimeAge", "Depth", "Pitch", "Roll"),
    *("CompassPitch", "CompassRoll", "SonarPan", "SonarTilt", "SonarRoll"),
]


def headed_frame(index: int, header: bytes, samples: np.ndarray, geometry: Geometry) -> Frame:
    """A frame with what its header says. A field that nothing feeds is 0 or NaN."""
    fields = read_fields(header)
    altitude, tilt_deg = float(fields["Altitude"]), -float(fields["SonarTilt"])
    altitude = altitude if 0 < altitude < 1e4 else 0.0
    tilt = math.radians(tilt_deg if 0 < tilt_deg <= 90 else 0)
    time = frame_time(header)
    return Frame(index, time, samples, geometry, altitude, header, tilt=tilt, **gaps_and_navigation(header))


def frame_time(header: bytes) -> float:
    return int(read_fields(header)["FrameTime"]) / 1e6


def gaps_and_navigation(header: bytes | None) -> dict[str, Any]:
    """Those two fields of a `Frame`, from a header. Without a whole one, they are empty."""
    navigation = _navigation(header) if header and len(header) >= HEADER_SIZE else NO_NAVIGATION
    return {"gaps": tuple(gaps_of(header)), "navigation": navigation}


def _navigation(header: bytes) -> Navigation:
    values = read_fields(header)[_FIELDS].item()
    fed = Navigation._make(
        value if 0 < abs(value) <= most else None for value, most in zip(values, LIMITS, strict=True)
    )._replace(fix_age=values[4] / 1e6 or None)
    latitude, longitude = values[:2]
    if (latitude or longitude) and abs(latitude) < 90 and abs(longitude) <= 180:
        return fed._replace(latitude=latitude, longitude=longitude)
    return fed._replace(latitude=None, longitude=None)
