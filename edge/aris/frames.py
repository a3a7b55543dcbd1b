"""Making a frame from an ARIS header and its samples, with all that the header says of it."""

import math
from dataclasses import replace

import numpy as np

from edge.aris.gaps import gaps_of
from edge.aris.header import HEADER_SIZE, read_fields
from edge.core.frame import Frame, Geometry
from edge.core.navigation import Navigation


def headed_frame(index: int, header: bytes, samples: np.ndarray, geometry: Geometry) -> Frame:
    """A field that nothing feeds is 0 or NaN."""
    fields = read_fields(header)
    altitude, tilt_deg = float(fields["Altitude"]), -float(fields["SonarTilt"])
    altitude = altitude if 0 < altitude < 1e4 else 0.0
    tilt = math.radians(tilt_deg if 0 < tilt_deg <= 90 else 0)
    time = int(fields["FrameTime"]) / 1e6
    return with_gaps_and_navigation(Frame(index, time, samples, geometry, altitude, header, tilt=tilt))


def with_gaps_and_navigation(frame: Frame) -> Frame:
    """From its header, if it has a whole one."""
    if frame.header is None or len(frame.header) < HEADER_SIZE:
        return frame
    return replace(frame, gaps=tuple(gaps_of(frame.header)), navigation=_navigation(frame.header))


def _navigation(header: bytes) -> Navigation:
    names = ["Latitude", "Longitude", "Heading", "CompassHeading"]
    latitude, longitude, *angles = read_fields(header)[names].item()
    heading, compass = (angle if 0 < abs(angle) <= 360 else None for angle in angles)
    if (latitude or longitude) and abs(latitude) < 90 and abs(longitude) <= 180:
        return Navigation(latitude, longitude, heading, compass)
    return Navigation(None, None, heading, compass)
