"""What a frame's header says of where on Earth the sonar is."""

from typing import NamedTuple

from edge.aris.header import HEADER_SIZE, read_fields


class Navigation(NamedTuple):
    """In degrees. None where nothing feeds the field, which leaves it 0."""

    latitude: float | None = None
    longitude: float | None = None
    heading: float | None = None  # the vehicle's
    compass: float | None = None  # the sonar's own, magnetic

    @classmethod
    def of(cls, header: bytes | None) -> "Navigation":
        if header is None or len(header) < HEADER_SIZE:
            return cls()
        fields = read_fields(header)
        latitude, longitude, *angles = (
            float(fields[name]) for name in ("Latitude", "Longitude", "Heading", "CompassHeading")
        )
        heading, compass = (angle if 0 < abs(angle) <= 360 else None for angle in angles)
        if (latitude or longitude) and abs(latitude) < 90 and abs(longitude) <= 180:
            return cls(latitude, longitude, heading, compass)
        return cls(None, None, heading, compass)
