"""Which frames had a place in view, from the survey alone."""

import math

import msgspec
import numpy as np

from edge.core.frame import MAX_BEARING, Window
from edge.core.ground import Ground
from edge.outputs.survey_frames.mosaic_check import pixels_of
from edge.outputs.survey_frames.track import PlayedTrack

_REACH = 2.0  # in a patch's far ranges. The window can grow within a patch, but by less.
_STEPS = 321  # in range and in bearing, at which a patch is asked whether it was painted
_FRAMES_ASKED = 5
_SAME_SCALE = 1.05
_USUAL_WINDOW = Window(0.0, 0.0, -math.radians(14), math.radians(14))  # an ARIS's, for a blank patch


class Pass(msgspec.Struct, frozen=True):
    """An unbroken run of frames that had a place in view."""

    first: int
    last: int
    best: int  # which has the place nearest to the middle of its fan
    time: float  # of that frame
    dive: int


class Sight:
    """Finds a place in the frames' fans."""

    def __init__(self, track: PlayedTrack) -> None:
        self._track = track
        self._estimates: dict[tuple[int, float, int], Window] = {}

    def passes(self, segment: int, place: np.ndarray) -> list[Pass]:
        track = self._track
        numbers, places = track.near(segment, place, _REACH)
        grounds = Ground(*(np.nan_to_num(track.rows[name][numbers]) for name in Ground._fields))
        off_centre = _off_centre(places, grounds, self._windows(numbers))
        numbers, off_centre = numbers[off_centre < np.inf], off_centre[off_centre < np.inf]
        if not len(numbers):
            return []
        breaks = np.flatnonzero((np.diff(numbers) > 1) | (np.diff(track.dives[numbers]) != 0)) + 1
        ranked = []
        for run, own in zip(np.split(numbers, breaks), np.split(off_centre, breaks), strict=True):
            best = int(run[own.argmin()])
            found = Pass(int(run[0]), int(run[-1]), best, float(track.times[best]), int(track.dives[best]))
            ranked.append((own.min(), found))
        return [found for _, found in sorted(ranked, key=lambda each: each[0])]

    def spot(
        self, number: int, place: np.ndarray, ground: Ground | None = None, window: Window | None = None
    ) -> tuple[float, float] | None:
        """`ground` and `window` are the frame's own, where its recording is at hand."""
        ground = ground or self._track.ground(number) or Ground()
        ahead = self._track.pose(number).pose.inverse().apply(place)
        if _off_centre(ahead, ground, np.array(window or self._windows(np.array([number]))[0])) == np.inf:
            return None
        slant, bearing = ground.looks(ahead)
        return round(float(slant * np.cos(bearing)), 4), round(float(slant * np.sin(bearing)), 4)

    def _windows(self, numbers: np.ndarray) -> np.ndarray:
        """A row for each frame: as the survey kept it, or else as its patch suggests."""
        windows = self._track.windows(numbers)
        unknown = numbers[is_unknown := np.isnan(windows[:, 0])]
        _, firsts, owners = np.unique(self._track.rows["patch"][unknown], True, True)
        windows[is_unknown] = np.reshape([self._estimate(each) for each in unknown[firsts]], (-1, 4))[owners]
        return windows

    def _estimate(self, number: int) -> Window:
        """Patches of one dive, far range and scale are taken to share a window."""
        patch = self._track.patch(number)
        key = patch.dive, round(patch.far, 1), round(math.log(patch.grid.metres_per_px, _SAME_SCALE))
        if key not in self._estimates and patch.textured and (window := self._painted_window(number)):
            self._estimates[key] = window
        return self._estimates.get(key, _USUAL_WINDOW)._replace(far=patch.far)

    def _painted_window(self, number: int) -> Window | None:
        """The largest that lies on what was painted of a frame's patch, from wherever the sonar was in it."""
        track, patch = self._track, self._track.patch(number)
        ranges, bearings = np.linspace(0, patch.far, _STEPS), np.linspace(-MAX_BEARING, MAX_BEARING, _STEPS)
        # A line along the axis, and an arc across the fan near its far end
        looks = np.array([ranges, np.full(_STEPS, 0.9 * patch.far)]), np.array([0 * bearings, bearings])
        painted = np.zeros((2, _STEPS), bool)
        if image := track.patch_image(number):
            own = np.flatnonzero(track.rows["patch"] == patch.number)
            asked = own[np.linspace(0, len(own) - 1, _FRAMES_ASKED).astype(int)]
            places = [
                track.pose_in_patch(at).apply((track.ground(at) or Ground()).places(*looks)) for at in asked
            ]
            painted = np.all([pixels_of(image.log_weight, patch.grid, each) for each in places], axis=0)
        along, across = painted
        if not (along.any() and across.sum() > 1):
            return None
        half = float(np.ptp(bearings[across]) + bearings[1] - bearings[0]) / 2
        return Window(float(ranges[along][0]), patch.far, -half, half)


def _off_centre(places: np.ndarray, ground: Ground, windows: np.ndarray) -> np.ndarray:
    """How far places are from their fans' middles, in half widths and lengths. Infinite if out of view."""
    ranges, bearings = ground.looks(places)
    near, far, starboard, port = windows.T
    near = np.maximum(near, ground.altitude)  # nearer ranges are the water column
    along, across = (
        (2 * ranges - near - far) / (far - near),
        (2 * bearings - starboard - port) / (port - starboard),
    )
    in_view = (np.abs(along) <= 1) & (np.abs(across) <= 1) & (places[..., 0] > 0)
    return np.where(in_view, np.hypot(along, across), np.inf)
