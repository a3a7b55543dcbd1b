"""What a frame's source knows of where on Earth the sonar is."""

from typing import NamedTuple


class Navigation(NamedTuple):
    """A frame's position and headings, in degrees. Each is None where it is not known."""

    latitude: float | None = None
    longitude: float | None = None
    heading: float | None = None  # the vehicle's
    compass: float | None = None  # the sonar's own, magnetic

    @property
    def is_possible(self) -> bool:
        in_range = all(abs(each or 0) <= most for each, most in zip(self, (90, 180, 360, 360), strict=True))
        return in_range and (self.latitude is None) == (self.longitude is None)


NO_NAVIGATION = Navigation()
