"""Unwrapping fan pictures into polar frames."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import cv2
import numpy as np

from edge.core.config import PictureSettings
from edge.core.frame import MAX_BEAMS, Frame, Geometry
from edge.core.pixels import PixelTransform
from edge.sources.fan_outline import FanOutline, find_fan
from edge.sources.fan_search import FoundFan, search_fan
from edge.sources.overlays import fixed_overlay, interior, is_lettered, lettering
from edge.util.errors import UserError
from edge.util.terminal import printable

_log = logging.getLogger(__name__)
ASSUMED_METRES_PER_PX = 0.00375
_FEWEST_BEAMS = 128
_FINEST_BEAM = math.radians(30) / 128  # an ARIS 3000's spacing
_MAX_ROWS = 1024
_SAME_FAN_PX = 8.0
_SAME_APEX = 0.03  # of the far radius, for a fan whose edges are partly dark
_OPENS = "upward", "to the left", "downward", "to the right"


class Unwrapper:
    """Resamples pictures of one size, with one fan, into polar frames."""

    def __init__(self, fan: FanOutline, shape: tuple[int, ...], settings: PictureSettings) -> None:
        self.fan = fan
        given = settings.far_range / fan.far if settings.far_range else settings.metres_per_px
        scale = given or ASSUMED_METRES_PER_PX
        self._pixels = PixelTransform(*fan[:2], scale, shape[1], shape[0], quarter_turns=fan.quarter_turns)
        # Stay a pixel inside the outline, or the surround would darken the outer samples.
        near, far = fan.near + 1, fan.far - 1
        rows = round(far - near) + 1
        step = (far - near) / (_MAX_ROWS - 1) if rows > _MAX_ROWS else 1.0
        radii = near + step * np.arange(min(rows, _MAX_ROWS))[:, None]
        beams = _beam_count(fan)
        bearings = ((np.arange(beams) + 0.5) / beams - 0.5) * fan.field_of_view
        self._geometry = Geometry(near * scale, step * scale, len(radii), tuple(bearings.tolist()), not given)
        limit = np.maximum(fan.field_of_view / 2 - 1 / radii, 0)
        self._columns, self._rows = fan.pixels(radii, np.clip(bearings, -limit, limit))
        across, down = (np.abs(self._columns / shape[1] - 0.5), np.abs(self._rows / shape[0] - 0.5))
        if np.mean(np.maximum(across, down) <= 0.5) < 0.5:
            raise ValueError(f"most of the fan lies outside its {shape[1]} × {shape[0]} pixels")
        self._averaging = 2 * int(step / 2) + 1
        self._overlay: np.ndarray | None = None  # the samples that are drawn over in every picture
        self._is_lettered = False

    def find_overlay(self, pictures: Sequence[np.ndarray]) -> None:
        """From now on, fill in whatever is drawn over the fan in these examples."""
        overlay = self._samples_under(fixed_overlay(pictures, self.fan))
        inside = interior(self.fan, pictures[0].shape)
        self._is_lettered = all(is_lettered(each * inside) for each in pictures[:4])
        self._overlay = overlay if overlay.any() or self._is_lettered else None

    def __call__(self, picture: np.ndarray, index: int, time: float, source: str | None) -> Frame:
        samples = self._resampled(picture)
        if (hidden := self._overlay) is not None:
            if self._is_lettered:
                hidden = hidden | self._samples_under(lettering(picture))
            samples = cv2.inpaint(samples, hidden, 2, cv2.INPAINT_NS)
        return Frame(index, time, samples, self._geometry, source=source, pixels=self._pixels)

    def _resampled(self, picture: np.ndarray) -> np.ndarray:
        if self._averaging > 1:
            picture = cv2.blur(picture, (self._averaging, self._averaging))
        return cv2.remap(picture, self._columns, self._rows, cv2.INTER_LINEAR)

    def _samples_under(self, mask: np.ndarray) -> np.ndarray:
        return (self._resampled(mask * np.uint8(255)) > 32).view(np.uint8)


def _beam_count(fan: FanOutline) -> int:
    """Beams as fine as any sonar's, unless the picture has too few pixels across the fan at mid-range."""
    beams = fan.field_of_view * min(1 / _FINEST_BEAM, (fan.near + fan.far) / 2)
    return min(max(round(beams / 64) * 64, _FEWEST_BEAMS), MAX_BEAMS)


class Unwrappers:
    """Chooses each picture's unwrapper. Pictures whose fans agree share one, so the geometry holds still."""

    def __init__(
        self, settings: PictureSettings, examples: Callable[[], Sequence[np.ndarray]] = list
    ) -> None:
        """`examples` gives some of the input's pictures, always the same, to show what is drawn over them."""
        self._settings, self._examples = settings, examples
        self._latest: dict[tuple[int, ...], Unwrapper] = {}

    def copy(self) -> "Unwrappers":
        """One that knows the same fans, and goes on by itself."""
        other = Unwrappers(self._settings, self._examples)
        other._latest = dict(self._latest)
        return other

    def for_picture(self, picture: np.ndarray, name: str) -> Unwrapper:
        known = self._latest.get(picture.shape)
        if known and (self._settings.fan_apex_px or _shows(picture, known.fan)):
            return known
        try:
            unwrapper = self._given(picture.shape) or self._found(picture, name, known)
        except ValueError as reason:
            if known:  # too dark to show its edges, among pictures that did
                return known
            raise UserError(
                f"{name} has no usable sonar fan: {reason}. "
                "If it is polar, with a row for each range, give --polar-fov-deg. "
                "If it is a fan, give --fan-apex-px, --fan-radii-px and --fan-fov-deg"
            ) from None
        if unwrapper is not known:
            alike = [each for each in self._examples() if each.shape == picture.shape]
            unwrapper.find_overlay(alike or [picture])
            if (turns := unwrapper.fan.quarter_turns) and not self._latest:
                _log.warning(
                    "the fan in %s opens %s, and is taken as seen from above. "
                    "If the picture is a mirror image, set upside_down under [mounting]",
                    *(printable(name), _OPENS[turns]),
                )
            self._latest[picture.shape] = unwrapper
        return unwrapper

    def _found(self, picture: np.ndarray, name: str, known: Unwrapper | None) -> Unwrapper:
        found = search_fan(picture)
        if known and _could_be(found, known.fan):
            return known
        if found.may_reach_further and self._settings.far_range:
            fan = found.outline
            raise UserError(
                f"{name} is black beyond {fan.far:.0f} pixels from the apex, so it is not clear where "
                f"--far-range lies. Give --metres-per-px instead, or --fan-apex-px {fan.apex_column:.1f} "
                f"{fan.apex_row:.1f} --fan-fov-deg {math.degrees(fan.field_of_view):.1f} "
                f"--fan-radii-px {fan.near:.0f} FAR, with the radius of that range as FAR"
            )
        return Unwrapper(found.outline, picture.shape, self._settings)

    def _given(self, shape: tuple[int, ...]) -> Unwrapper | None:
        """The fan of the settings. It opens upward, or else the way that keeps it in the picture."""
        given = self._settings
        if not (given.fan_apex_px and given.fan_radii_px and given.fan_fov_deg):
            return None
        fan = FanOutline(*given.fan_apex_px, *given.fan_radii_px, math.radians(given.fan_fov_deg))
        with suppress(ValueError):
            return Unwrapper(fan, shape, given)
        left, up = fan.apex_column - shape[1] / 2, fan.apex_row - shape[0] / 2
        return Unwrapper(fan._replace(quarter_turns=int(np.argmax([up, left, -up, -left]))), shape, given)


def _shows(picture: np.ndarray, fan: FanOutline) -> bool:
    """A quick test of whether the picture has that very fan."""
    upright = np.ascontiguousarray(np.rot90(picture, -fan.quarter_turns))
    try:
        return _is_same(find_fan(upright).turned(fan.quarter_turns, upright.shape), fan)
    except ValueError:
        return False


def _is_same(fan: FanOutline, other: FanOutline) -> bool:
    return bool(np.abs(fan.corners() - other.corners()).max() <= _SAME_FAN_PX)


def _could_be(found: FoundFan, known: FanOutline) -> bool:
    """Whether it is the known fan, or what shows of that where its ends are dark."""
    fan = found.outline
    if _is_same(fan, known):
        return True
    slack = _SAME_APEX * known.far
    is_aligned = math.dist(fan[:2], known[:2]) < slack and abs(fan.field_of_view - known.field_of_view) < 0.03
    is_longer = fan.far > known.far + slack
    if not found.has_whole_sides:  # too weak a find to displace a fan, unless it shows more of the same one
        return not (is_aligned and is_longer)
    near_fits = found.is_near_faint or abs(fan.near - known.near) < slack
    far_fits = not is_longer if found.is_far_faint else abs(fan.far - known.far) < slack
    return is_aligned and near_fits and far_fits and (found.is_near_faint or found.is_far_faint)
