"""What a frame's source knows of where on Earth the sonar is."""

from typing import NamedTuple


class Navigation(NamedTuple):
    """A frame's position and headings, in degrees. Each is None where it is not known."""

    latitude: float | None = None
    longitude: float | None = None
    heading: float | None = None  # the vehicle's
    compass: float | None = None  # the sonar's own, magnetic


NO_NAVIGATION = Navigation()
