"""Reading polar pictures as frames: a row for each range and a column for each beam, with none resampled."""

import logging
import math

import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import MAX_BEARING, Frame, Geometry
from edge.core.pixels import PolarTransform
from edge.sources.fan_outline import find_fan
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
# It is the step that is assumed, and not the far range, since a sonar adds rows as its range grows.
ASSUMED_METRES_PER_ROW = 0.01


class PolarReader:
    """Makes frames of polar pictures of one size."""

    def __init__(self, shape: tuple[int, ...], settings: PictureSettings) -> None:
        assert settings.polar_fov_deg
        (rows, beams), near, far = shape, settings.near_range, settings.far_range
        given = (far - near) / max(rows - 1, 1) if far else settings.metres_per_px
        step = given or ASSUMED_METRES_PER_ROW
        self._pixels = PolarTransform(
            near,
            step,
            math.radians(settings.polar_fov_deg),
            beams,
            rows,
            even_in_sine=settings.polar_spacing == "sine",
            near_at_bottom=settings.polar_near == "bottom",
            mirrored=settings.polar_port == "right",
        )
        bearings = np.sort(self._pixels.bearings(np.arange(beams) + 0.5)).clip(-MAX_BEARING, MAX_BEARING)
        self._geometry = Geometry(near, step, rows, tuple(bearings.tolist()), not given)

    def __call__(self, picture: np.ndarray, index: int, time: float, source: str | None) -> Frame:
        pixels = self._pixels
        samples = picture[:: -1 if pixels.near_at_bottom else 1, :: 1 if pixels.mirrored else -1].copy()
        return Frame(index, time, samples, self._geometry, source=source, pixels=pixels)


class PolarReaders:
    """Chooses each polar picture's reader, by its size."""

    def __init__(self, settings: PictureSettings) -> None:
        self._settings = settings
        self._readers: dict[tuple[int, ...], PolarReader] = {}

    def copy(self) -> "PolarReaders":
        """A reader depends on nothing but the size, so they can be shared."""
        return self

    def for_picture(self, picture: np.ndarray, name: str) -> PolarReader:
        if picture.shape not in self._readers:
            try:
                self._readers[picture.shape] = PolarReader(picture.shape, self._settings)
            except ValueError as reason:
                raise UserError(
                    f"{name} is no polar picture with a row per range and a column per beam: {reason}"
                ) from None
            if len(self._readers) == 1 and _shows_a_fan(picture):
                _log.warning("%s looks like a fan: if it is, leave out --polar-fov-deg", printable(name))
        return self._readers[picture.shape]


def _shows_a_fan(picture: np.ndarray) -> bool:
    try:
        find_fan(picture)
    except ValueError:
        return False
    return True
