"""Unwrapping fan pictures into polar frames."""

import math

import cv2
import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import MAX_BEAMS, Frame, Geometry
from edge.core.pixels import PixelTransform
from edge.sources.fan_outline import FanOutline, find_fan
from edge.util.errors import UserError

ASSUMED_METRES_PER_PX = 0.00375
MAX_PICTURE_SIDE = 16384
_FEWEST_BEAMS = 128
_FINEST_BEAM = math.radians(30) / 128  # an ARIS 3000's spacing
_MAX_ROWS = 1024
_SAME_FAN_PX = 8.0


class Unwrapper:
    """Resamples pictures of one size, with one fan, into polar frames."""

    def __init__(self, fan: FanOutline, shape: tuple[int, ...], settings: PictureSettings) -> None:
        self.fan = fan
        given = settings.far_range / fan.far if settings.far_range else settings.metres_per_px
        scale = given or ASSUMED_METRES_PER_PX
        self._pixels = PixelTransform(fan.apex_column, fan.apex_row, scale, shape[1], shape[0])
        # Stay a pixel inside the outline, or the surround would darken the outer samples.
        near, far = fan.near + 1, fan.far - 1
        rows = round(far - near) + 1
        step = (far - near) / (_MAX_ROWS - 1) if rows > _MAX_ROWS else 1.0
        radii = near + step * np.arange(min(rows, _MAX_ROWS))[:, None]
        beams = _beam_count(fan)
        bearings = ((np.arange(beams) + 0.5) / beams - 0.5) * fan.field_of_view
        self._geometry = Geometry(near * scale, step * scale, len(radii), tuple(bearings.tolist()), not given)
        limit = np.maximum(fan.field_of_view / 2 - 1 / radii, 0)
        angles = np.clip(bearings, -limit, limit)
        self._columns = (fan.apex_column - radii * np.sin(angles)).astype(np.float32)
        self._rows = (fan.apex_row - radii * np.cos(angles)).astype(np.float32)
        across, down = (np.abs(self._columns / shape[1] - 0.5), np.abs(self._rows / shape[0] - 0.5))
        if np.mean(np.maximum(across, down) <= 0.5) < 0.5:
            raise ValueError(f"most of the fan lies outside its {shape[1]} × {shape[0]} pixels")
        self._averaging = 2 * int(step / 2) + 1

    def __call__(self, picture: np.ndarray, index: int, time: float, source: str | None) -> Frame:
        if self._averaging > 1:
            picture = cv2.blur(picture, (self._averaging, self._averaging))
        samples = cv2.remap(picture, self._columns, self._rows, cv2.INTER_LINEAR)
        return Frame(index, time, samples, self._geometry, source=source, pixels=self._pixels)


def _beam_count(fan: FanOutline) -> int:
    """Beams as fine as any sonar's, unless the picture has too few pixels across the fan at mid-range."""
    beams = fan.field_of_view * min(1 / _FINEST_BEAM, (fan.near + fan.far) / 2)
    return min(max(round(beams / 64) * 64, _FEWEST_BEAMS), MAX_BEAMS)


class Unwrappers:
    """Chooses each picture's unwrapper. Pictures whose fans agree share one, so the geometry holds still."""

    def __init__(self, settings: PictureSettings) -> None:
        self._settings = settings
        self._latest: dict[tuple[int, ...], Unwrapper] = {}

    def for_picture(self, picture: np.ndarray, name: str) -> Unwrapper:
        if max(picture.shape) > MAX_PICTURE_SIDE:
            raise UserError(f"{name} is over the limit of {MAX_PICTURE_SIDE} pixels a side")
        known = self._latest.get(picture.shape)
        try:
            fan = self._given_fan() or find_fan(picture)
            if known is None or np.abs(known.fan.corners() - fan.corners()).max() > _SAME_FAN_PX:
                known = self._latest[picture.shape] = Unwrapper(fan, picture.shape, self._settings)
        except ValueError as reason:
            if known:  # too dark to show its edges, among pictures that did
                return known
            raise UserError(
                f"{name} has no usable sonar fan: {reason}. "
                "If it is polar, with a row for each range, give --polar-fov-deg. "
                "If it is a fan, give --fan-apex-px, --fan-radii-px and --fan-fov-deg"
            ) from None
        return known

    def _given_fan(self) -> FanOutline | None:
        given = self._settings
        if not (given.fan_apex_px and given.fan_radii_px and given.fan_fov_deg):
            return None
        return FanOutline(*given.fan_apex_px, *given.fan_radii_px, math.radians(given.fan_fov_deg))
